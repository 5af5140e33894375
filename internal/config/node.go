package config

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// pair is one field of a mapping, with its aliases resolved.
type pair struct{ key, value *yaml.Node }

func (p pair) name() string { return strings.TrimSpace(p.key.Value) }

func (p pair) is(name string) bool { return strings.EqualFold(p.name(), name) }

// mapping is the fields of a YAML mapping, in the order written.
type mapping []pair

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// eachNode visits a tree without following its aliases.
func eachNode(node *yaml.Node, visit func(*yaml.Node)) {
	visit(node)
	for _, child := range node.Content {
		eachNode(child, visit)
	}
}

func isNull(node *yaml.Node) bool {
	return node == nil || node.Kind == yaml.ScalarNode && node.Tag == "!!null"
}

// isBlank is true of what exporters and templates write for an unset field.
func isBlank(node *yaml.Node) bool {
	return isNull(node) || len(node.Content) == 0 && strings.TrimSpace(node.Value) == ""
}

func isMapping(node *yaml.Node) bool { return node != nil && node.Kind == yaml.MappingNode }

// fieldsOf lists a mapping's fields, then those that it merges in with <<.
// Anything but a mapping has none.
func fieldsOf(node *yaml.Node) mapping {
	if !isMapping(node) {
		return nil
	}
	fields := make(mapping, 0, len(node.Content)/2)
	var merged mapping
	for i := 0; i+1 < len(node.Content); i += 2 {
		field := pair{resolve(node.Content[i]), resolve(node.Content[i+1])}
		sources := []*yaml.Node(nil)
		if field.key.Tag == "!!merge" {
			sources = itemsOf(field.value)
		}
		if len(sources) == 0 || !isMapping(sources[0]) {
			fields = append(fields, field)
		}
		for _, source := range sources {
			merged = append(merged, fieldsOf(source)...)
		}
	}
	return fields.over(merged)
}

// over returns the fields, then the first of each name that only base has.
func (m mapping) over(base mapping) mapping {
	if len(base) == 0 {
		return m
	}
	m = slices.Clip(m)
	taken := make(map[string]bool, len(m))
	for _, field := range m {
		taken[strings.ToLower(field.name())] = true
	}
	for _, field := range base {
		if name := strings.ToLower(field.name()); !taken[name] {
			taken[name] = true
			m = append(m, field)
		}
	}
	return m
}

// find returns the field of that name in any letter case, or the zero pair.
func (m mapping) find(name string) pair {
	for _, field := range m {
		if field.is(name) {
			return field
		}
	}
	return pair{}
}

func (m mapping) get(name string) *yaml.Node { return m.find(name).value }

// text returns a field's single value, or "".
func (m mapping) text(name string) string {
	if value := m.get(name); !isNull(value) {
		return strings.TrimSpace(value.Value)
	}
	return ""
}

// itemsOf lists a sequence without its null items. A lone value is a list of one.
func itemsOf(node *yaml.Node) []*yaml.Node {
	if isNull(node) {
		return nil
	}
	if node.Kind != yaml.SequenceNode {
		return []*yaml.Node{node}
	}
	items := make([]*yaml.Node, 0, len(node.Content))
	for _, item := range node.Content {
		if item = resolve(item); !isNull(item) {
			items = append(items, item)
		}
	}
	return items
}

// lineOf follows a path such as "routes[3].match.host" as far as it is
// written, and returns the line reached.
func lineOf(fields mapping, path string, line int) int {
	var node *yaml.Node
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return strings.ContainsRune(`.[]"`, r) }) {
		if field := fields.find(step); field.key != nil {
			node, line = field.value, field.key.Line
		} else if index, err := strconv.Atoi(step); err == nil && index >= 0 && index < len(itemsOf(node)) {
			node = itemsOf(node)[index]
			line = node.Line
		} else {
			break
		}
		fields = fieldsOf(node)
	}
	return line
}
