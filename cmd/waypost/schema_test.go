package main

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"waypost/internal/config"
)

func TestCommittedSchemaIsCurrent(t *testing.T) {
	committed, err := os.ReadFile("../../docs/waypost.schema.json")
	require.NoError(t, err)
	current, err := config.Schema(types)
	require.NoError(t, err)
	require.True(t, bytes.Equal(committed, current), "the schema is out of date: run go generate ./cmd/waypost")
}

func TestSchemaTakesTheSamplesAndRefusesSlips(t *testing.T) {
	text, err := config.Schema(types)
	require.NoError(t, err)
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("urn:waypost", parsed))
	schema, err := compiler.Compile("urn:waypost")
	require.NoError(t, err)
	validate := func(stream string) (faults error) {
		for decoder := yaml.NewDecoder(strings.NewReader(stream)); ; {
			var document any
			err := decoder.Decode(&document)
			if errors.Is(err, io.EOF) {
				return faults
			}
			require.NoError(t, err)
			faults = errors.Join(faults, schema.Validate(document))
		}
	}

	samples, err := filepath.Glob("../../internal/config/testdata/mcpbridge-*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, samples)
	for _, sample := range samples {
		stream, err := os.ReadFile(sample)
		require.NoError(t, err)
		require.NoError(t, validate(string(stream)), sample)
	}
	require.NoError(t, validate("{kind: Waypost, spec: {dns: {ttl: 1m30s}}}"))
	for _, slip := range []string{
		"{kind: Waypost, spec: {dns: {ttl: 5}}}",
		"{kind: McpBridge, spec: {registries: [{type: statik}]}}",
		"{kind: McpBridge, spec: {registries: [{type: static, port: 70000}]}}",
		"{kind: McpBridge, spec: {registries: [{type: nacos2, nacosGroups: 7}]}}",
		"{kind: List, items: [{kind: McpBridge, spec: {registries: [{type: static, naame: a}]}}]}",
	} {
		require.Error(t, validate(slip), slip)
	}
}
