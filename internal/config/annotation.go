package config

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"go.yaml.in/yaml/v4"
)

// Annotation is the annotation of a bridge that carries the entry fields which
// Higress's CRD would prune.
const Annotation = "waypost.io/registries"

// maxAnnotationBytes is what Kubernetes allows for all annotations together.
const maxAnnotationBytes = 256 << 10

// annotation holds the partial entries of a bridge's annotation.
type annotation map[selector]*partialEntry

// selector picks entries by name and, unless typ is empty, by type.
type selector struct{ name, typ string }

type partialEntry struct {
	fields      mapping
	index, line int
	matched     atomic.Bool
}

func readAnnotation(node *yaml.Node) (annotation, *fault) {
	if isBlank(node) {
		return nil, nil
	}
	items, fault := annotationItems(node)
	if fault != nil {
		fault.message = "annotation " + Annotation + ": " + fault.message
		return nil, fault
	}
	partials := annotation{}
	for i, item := range items {
		fields := fieldsOf(item)
		key := selector{fields.text("name"), strings.ToLower(fields.text("type"))}
		switch {
		case fields.get("name") == nil && key.typ == "":
			return nil, faultAt(item, "annotation %s: each item needs the name of an entry", Annotation)
		case partials[key] != nil:
			return nil, faultAt(item, "annotation %s: %s is listed twice", Annotation, quote(key.name))
		}
		partials[key] = &partialEntry{fields: fields, index: i, line: item.Line}
	}
	return partials, nil
}

// fieldsFor returns what the annotation gives to an entry, or nil. The later of two items wins.
func (a annotation) fieldsFor(name, typ string) (fields mapping) {
	if len(a) == 0 {
		return nil
	}
	pair := []*partialEntry{a[selector{name: name}], a[selector{name, strings.ToLower(typ)}]}
	if pair[0] != nil && pair[1] != nil && pair[0].index > pair[1].index {
		slices.Reverse(pair)
	}
	for _, partial := range pair {
		if partial != nil {
			fields = partial.fields.over(fields)
			partial.matched.Store(true)
		}
	}
	return fields
}

func (a annotation) unmatched() []*partialEntry {
	all := slices.SortedFunc(maps.Values(a), func(x, y *partialEntry) int { return x.index - y.index })
	return slices.DeleteFunc(all, func(partial *partialEntry) bool { return partial.matched.Load() })
}

// annotationItems parses the annotation, with lines that count from the top of the file.
func annotationItems(value *yaml.Node) ([]*yaml.Node, *fault) {
	if value.Kind != yaml.ScalarNode {
		return nil, faultAt(value, "must be text; write | before the list")
	}
	if len(value.Value) > maxAnnotationBytes {
		return nil, faultAt(value, "larger than the limit of %d KiB", maxAnnotationBytes>>10)
	}
	outerLine := func(line int) int {
		if value.Style&yaml.LiteralStyle != 0 {
			return value.Line + line
		}
		return value.Line
	}
	roots, fault := parse(joinSurrogates([]byte(value.Value)), 1)
	if fault != nil {
		fault.line = outerLine(fault.line)
		return nil, fault
	}
	var items []*yaml.Node
	for _, root := range roots {
		eachNode(root, func(node *yaml.Node) { node.Line = outerLine(node.Line) })
		items = append(items, itemsOf(root)...)
	}
	return items, nil
}
