package config

import (
	"strings"

	"go.yaml.in/yaml/v4"
)

// Annotation is the annotation of a bridge that carries the entry fields which
// Higress's CRD would prune.
const Annotation = "waypost.io/registries"

// maxAnnotationBytes is what Kubernetes allows for all annotations together.
const maxAnnotationBytes = 256 << 10

// annotate matches the annotation's partial entries to the bridge's own.
func (m *manifest) annotate(b *bridge, annotation *yaml.Node) *fault {
	if isBlank(annotation) {
		return nil
	}
	items, fault := annotationItems(annotation)
	if fault != nil {
		fault.message = "annotation " + Annotation + ": " + fault.message
		return fault
	}
	type identity struct{ name, typ string }
	matches := map[identity][]*yaml.Node{}
	for _, entry := range b.entries {
		fields := fieldsOf(entry)
		anyType := identity{name: fields.text("name")}
		matches[anyType] = append(matches[anyType], entry)
		if exact := (identity{anyType.name, typeName(fields)}); exact != anyType {
			matches[exact] = append(matches[exact], entry)
		}
	}
	b.extra = map[*yaml.Node]mapping{}
	seen := map[identity]bool{}
	for _, item := range items {
		fields := fieldsOf(item)
		wanted := identity{fields.text("name"), typeName(fields)}
		switch {
		case fields.get("name") == nil && wanted.typ == "":
			return faultAt(item, "annotation %s: each item needs the name of an entry", Annotation)
		case seen[wanted]:
			return faultAt(item, "annotation %s: %s is listed twice", Annotation, quote(wanted.name))
		case len(matches[wanted]) == 0:
			// Only a warning, or an entry deleted in Higress's console would go on serving.
			m.warn(item.Line, "annotation %s: no entry matches %s", Annotation, quote(wanted.name))
		}
		seen[wanted] = true
		for _, entry := range matches[wanted] {
			b.extra[entry] = fields.over(b.extra[entry])
		}
	}
	return nil
}

// annotationItems parses the annotation, with lines that count from the top of the file.
func annotationItems(annotation *yaml.Node) ([]*yaml.Node, *fault) {
	if annotation.Kind != yaml.ScalarNode {
		return nil, faultAt(annotation, "must be text; write | before the list")
	}
	if len(annotation.Value) > maxAnnotationBytes {
		return nil, faultAt(annotation, "larger than the limit of %d KiB", maxAnnotationBytes>>10)
	}
	outerLine := func(line int) int {
		if annotation.Style&yaml.LiteralStyle != 0 {
			return annotation.Line + line
		}
		return annotation.Line
	}
	roots, fault := parse([]byte(annotation.Value))
	if fault != nil {
		fault.line = outerLine(fault.line)
		return nil, fault
	}
	var renumber func(*yaml.Node)
	renumber = func(node *yaml.Node) {
		node.Line = outerLine(node.Line)
		for _, child := range node.Content {
			renumber(child)
		}
	}
	var items []*yaml.Node
	for _, root := range roots {
		renumber(root)
		items = append(items, itemsOf(root)...)
	}
	return items, nil
}

func typeName(entry mapping) string { return strings.ToLower(entry.text("type")) }
