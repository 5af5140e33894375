//go:build interop

// Package config_test runs the binary on config files, and across restarts.
package config_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"waypost/test/harness"
	"waypost/test/peers"
)

// bridge puts each entry on a line of its own, the first on line 4.
func bridge(entries ...string) string {
	return "kind: McpBridge\nspec:\n  registries:\n  - {" + strings.Join(entries, "}\n  - {") + "}\n"
}

func static(name string, port int) string {
	return fmt.Sprintf("type: static, name: %s, domain: '127.0.0.1:%d'", name, port)
}

func nacos(name string, port int) string {
	return fmt.Sprintf("type: nacos2, name: %s, domain: 127.0.0.1, port: %d", name, port)
}

func TestHigressSamplesPassCheck(t *testing.T) {
	t.Parallel()
	samples, err := filepath.Glob(filepath.Join(harness.Root(t), "internal/config/testdata/mcpbridge-*.yaml"))
	require.NoError(t, err)
	require.Len(t, samples, 4)
	var shown string
	for _, sample := range samples {
		for _, format := range []string{"--json=false", "--json"} {
			result := harness.Run(t, "check", "-c", sample, format)
			require.Zero(t, result.ExitCode, result.Stderr)
			shown += result.Stdout + result.Stderr
		}
	}
	require.Contains(t, shown, "vport has no effect")
	require.Contains(t, shown, "nacosSecretKey: <hidden>")
	require.NotRegexp(t, "example-(password|token|secret-key|access-key)", shown)
}

func TestCheckNamesFileLineAndCause(t *testing.T) {
	t.Parallel()
	path := peers.WriteFile(t, "bad.yaml", bridge(
		static("good", 1), "type: nacso2", nacos("a", 8848)+", nacosGroup: X", "type: static, name: b, domain: '127.0.0.1:99999'",
	))
	result := harness.Run(t, "check", "-c", path)
	require.Equal(t, 1, result.ExitCode)
	require.Contains(t, result.Stdout, "static/good ("+path+":4)")
	require.Contains(t, result.Stderr, path+`:5: unknown/: unknown type "nacso2"; did you mean "nacos2"?`)
	require.Contains(t, result.Stderr, path+`:6: nacos2/a: unknown field "nacosGroup"; did you mean "nacosGroups"?`)
	require.Contains(t, result.Stderr, path+`:7: static/b: domain: "127.0.0.1:99999"`)
	require.Contains(t, result.Stderr, "4 entries, 3 errors, 0 warnings")

	for _, nothing := range []string{peers.WriteFile(t, "empty.yaml", ""), t.TempDir(), path + ".absent"} {
		require.Equal(t, 1, harness.Run(t, "check", "-c", nothing).ExitCode, nothing)
	}
}

func TestCheckConnect(t *testing.T) {
	t.Parallel()
	registry := peers.StartNacos(t, peers.NacosOptions{})
	registry.Register(t, peers.NacosInstance{Service: "orders", IP: "127.0.0.7", Port: 80})
	path := peers.WriteFile(t, "a.yaml", bridge(
		nacos("full", registry.Port), nacos("mistyped", registry.Port)+", nacosNamespaceId: prdo",
		fmt.Sprintf("type: nacos, name: dead, domain: '%s'", peers.FreeAddr(t)),
	))
	offline := harness.Run(t, "check", "-c", path)
	require.Zero(t, offline.ExitCode)
	require.Regexp(t, ":6: warning: nacos/dead: shares .* with nacos2/full", offline.Stderr)

	result := harness.Run(t, "check", "-c", path, "--connect")
	require.Equal(t, 1, result.ExitCode)
	require.Contains(t, result.Stdout, "found: 1 service, 1 instance")
	require.Contains(t, result.Stderr, ":5: warning: nacos2/mistyped: no services")
	require.Regexp(t, ":6: nacos/dead: cannot read the registry: .*refused", result.Stderr)

	var report struct {
		Valid   bool
		Entries []struct{ Found *struct{ Instances int } }
	}
	require.NoError(t, json.Unmarshal([]byte(harness.Run(t, "check", "-c", path, "--connect", "--json").Stdout), &report))
	require.False(t, report.Valid)
	require.Equal(t, 1, report.Entries[0].Found.Instances)
	require.Nil(t, report.Entries[2].Found)
}
