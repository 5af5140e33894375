package config

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"waypost/internal/field"
	"waypost/internal/secret"
	"waypost/internal/tlsconfig"
)

// maxFaults keeps the report on one entry or section readable.
const maxFaults = 10

const refusedLocal = "a bridge from Kubernetes may not use what is on Waypost's machine; " +
	"use tls.ca, tls.secretName and authSecretName, or serve with --bridge-local-access"

var (
	urlsType = reflect.TypeFor[secret.URLs]()
	tlsType  = reflect.TypeFor[*tlsconfig.Client]()
)

// decoder fills config structs from YAML and collects the faults.
type decoder struct {
	faults []*fault
	// confined refuses the local fields, and leaves them unset so that nothing opens them.
	confined bool
}

func (d *decoder) full() bool { return len(d.faults) >= maxFaults }

func (d *decoder) fail(line int, path, message string) {
	if path != "" {
		message = path + ": " + message
	}
	if !d.full() {
		d.faults = append(d.faults, &fault{line, message})
	}
}

// reject records a validation error, each part at the line of its field.
func (d *decoder) reject(err error, fields mapping, line int, prefix string) {
	switch cause := err.(type) { //nolint:errorlint // walks the tree itself, to find every part
	case nil:
	case *field.Error:
		if !d.full() {
			d.fail(lineOf(fields, cause.Path, line), join(prefix, cause.Path), cause.Err.Error())
		}
	case interface{ Unwrap() []error }:
		for _, part := range cause.Unwrap() {
			d.reject(part, fields, line, prefix)
		}
	default:
		d.fail(line, prefix, err.Error())
	}
}

func join(path, name string) string {
	if path == "" || name == "" {
		return path + name
	}
	return path + "." + name
}

func (d *decoder) decode(node *yaml.Node, into reflect.Value, path string) {
	switch {
	case d.full():
	case into.Type() == tlsType && node.Kind == yaml.ScalarNode:
		d.decodeSwitch(node, into, path)
	case isNull(node), node.Kind == yaml.ScalarNode && node.Value == "":
	case into.Type() == urlsType && node.Kind == yaml.SequenceNode:
		var urls []secret.URLs
		d.decodeList(node, reflect.ValueOf(&urls).Elem(), path)
		texts := make([]string, len(urls))
		for i, url := range urls {
			texts[i] = url.Reveal()
		}
		into.SetString(strings.Join(texts, ","))
	case into.Kind() == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.decode(node, into.Elem(), path)
	case into.Kind() == reflect.Slice:
		d.decodeList(node, into, path)
	case into.Kind() != reflect.Struct && into.Kind() != reflect.Map:
		if err := setScalar(node, into); err != nil {
			d.fail(node.Line, path, err.Error())
		}
	case !isMapping(node):
		d.fail(node.Line, path, "expected fields, each written as name: value")
	case into.Kind() == reflect.Map:
		d.decodeMap(node, into, path)
	default:
		members := shapeOf(into.Type())
		for _, unknown := range d.decodeFields(fieldsOf(node), path, into) {
			d.refuse(unknown, members.names(), path)
		}
	}
}

func (d *decoder) refuse(unknown pair, known []string, path string) {
	if !d.full() {
		d.fail(unknown.key.Line, path, unknownField(unknown, known))
	}
}

// decodeSwitch reads tls: true. A bare "tls:" is refused, since to guess
// "off" would send credentials in the clear.
func (d *decoder) decodeSwitch(node *yaml.Node, into reflect.Value, path string) {
	if node.Value == "null" {
		return
	}
	if on, ok := parseBool(node.Value); !ok {
		d.fail(node.Line, path, "expected true, false or fields such as caFile")
	} else if on {
		into.Set(reflect.New(into.Type().Elem()))
	}
}

// decodeFields sets the fields that the struct has, and returns the rest.
func (d *decoder) decodeFields(fields mapping, path string, into reflect.Value) (unknown mapping) {
	members := shapeOf(into.Type())
	lines := make(map[*member]int, 8)
	for _, field := range fields {
		member := members.find(field.name())
		if member == nil {
			unknown = append(unknown, field)
		} else if first, twice := lines[member]; twice {
			d.fail(field.key.Line, join(path, member.name), fmt.Sprintf("is already set at line %d", first))
		} else if member.local && d.confined && !isBlank(field.value) {
			d.fail(field.key.Line, join(path, member.name), refusedLocal)
		} else {
			lines[member] = field.key.Line
			d.decode(field.value, into.FieldByIndex(member.index), join(path, member.name))
		}
	}
	return unknown
}

func (d *decoder) decodeList(node *yaml.Node, into reflect.Value, path string) {
	items := itemsOf(node)
	if node.Kind == yaml.ScalarNode {
		items = nil
		for _, text := range splitList(node.Value) {
			items = append(items, &yaml.Node{Kind: yaml.ScalarNode, Value: text, Line: node.Line})
		}
	}
	for i, item := range items {
		if item.Kind == yaml.ScalarNode && isBlank(item) {
			continue
		}
		value := reflect.New(into.Type().Elem()).Elem()
		d.decode(item, value, path+"["+strconv.Itoa(i)+"]")
		into.Set(reflect.Append(into, value))
	}
}

func (d *decoder) decodeMap(node *yaml.Node, into reflect.Value, path string) {
	for _, field := range fieldsOf(node) {
		if into.IsNil() {
			into.Set(reflect.MakeMap(into.Type()))
		}
		key, value := reflect.New(into.Type().Key()).Elem(), reflect.New(into.Type().Elem()).Elem()
		if err := setScalar(field.key, key); err != nil {
			d.fail(field.key.Line, path, err.Error())
			continue
		}
		// {version:v2} is one key with no value, and the key may hold a secret.
		if isNull(field.value) && strings.ContainsAny(field.name(), ": ") {
			d.fail(field.key.Line, path, "a key has no value; put a space after its colon")
			continue
		}
		if into.MapIndex(key).IsValid() {
			d.fail(field.key.Line, join(path, field.name()), "is already set")
		}
		d.decode(field.value, value, join(path, field.name()))
		into.SetMapIndex(key, value)
	}
}

// splitList splits at commas, full-width ones too, that are outside a
// pattern's braces. It trims the items and drops empty ones.
func splitList(text string) []string {
	items := make([]string, 0, min(strings.Count(text, ",")+1, 64))
	start, depth := 0, 0
	add := func(end int) {
		if item := strings.TrimSpace(text[start:end]); item != "" {
			items = append(items, item)
		}
	}
	for i, r := range text {
		switch {
		case r == '{':
			depth++
		case r == '}' && depth > 0:
			depth--
		case (r == ',' || r == '，') && depth == 0:
			add(i)
			start = i + len(string(r))
		}
	}
	add(len(text))
	return items
}
