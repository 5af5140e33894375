package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// The kinds of resource that are read, and the API version of our own.
const (
	kindBridge  = "McpBridge"
	kindSecret  = "Secret"
	kindWaypost = "Waypost"
	kindList    = "List"
	apiVersion  = "waypost/v1"
)

var (
	kinds          = []string{kindBridge, kindSecret, kindWaypost, kindList}
	resourceFields = []string{"apiVersion", "kind", "metadata", "spec", "status"}
)

// manifest is the resources of one document.
type manifest struct {
	origin   string
	confined bool
	bridges  []*bridge
	secrets  []*secretResource
	// dns and picker are the sections of its Waypost resources.
	dns, picker []section
	entries     int
	problems    []Problem
}

// resource says which Kubernetes object something is, and where it is written.
type resource struct {
	Place
	namespace, name string
}

// bridge is one McpBridge.
type bridge struct {
	resource
	confined bool
	entries  []*yaml.Node
	// extra holds the fields that the annotation gives to an entry.
	extra map[*yaml.Node]mapping
}

// readManifest fails if the document as a whole cannot be trusted: when a
// mistake might hide entries, the last good version is the safer one.
func readManifest(document Document, roots []*yaml.Node) (*manifest, *fault) {
	m := &manifest{origin: document.Origin, confined: document.confined()}
	for _, root := range roots {
		if fault := m.addAll(root, ""); fault != nil {
			return nil, fault
		}
	}
	return m, nil
}

func (m *manifest) addAll(list *yaml.Node, impliedKind string) *fault {
	for _, item := range itemsOf(list) {
		if fault := m.add(item, impliedKind); fault != nil {
			return fault
		}
	}
	return nil
}

func (m *manifest) add(node *yaml.Node, impliedKind string) *fault {
	fields := fieldsOf(node)
	if !isMapping(node) {
		return faultAt(node, "expected a resource with a kind and a spec")
	}
	if fault := repeatedField(fields, "; separate resources with a line of ---"); fault != nil {
		return fault
	}
	metadata := fieldsOf(fields.get("metadata"))
	self := resource{Place{m.origin, node.Line}, metadata.text("namespace"), metadata.text("name")}
	kind := cmp.Or(fields.text("kind"), impliedKind)
	switch lower := strings.ToLower(kind); lower {
	case "":
		return faultAt(node, "a resource needs a kind: McpBridge, Secret or Waypost")
	case "mcpbridge":
		return m.addBridge(self, fields)
	case "secret":
		m.secrets = append(m.secrets, &secretResource{resource: self, fields: fields})
		return nil
	case "waypost":
		return m.addSettings(self, fields)
	case "list", "mcpbridgelist", "secretlist":
		if fields.get("items") == nil {
			return faultAt(node, "a %s needs items", kind)
		}
		return m.addAll(fields.get("items"), strings.TrimSuffix(lower, "list"))
	}
	line := lineOf(fields, "kind", node.Line)
	if suggestion := nearest(kind, kinds); suggestion != "" {
		return &fault{line, fmt.Sprintf("unknown kind %s; did you mean %q?", quote(kind), suggestion)}
	}
	if fields.text("apiVersion") == apiVersion || fieldsOf(fields.get("spec")).get("registries") != nil {
		return &fault{line, fmt.Sprintf("unknown kind %s; expected McpBridge or Waypost", quote(kind))}
	}
	m.warn(line, "kind %s is ignored", quote(kind))
	return nil
}

func (m *manifest) warn(line int, format string, args ...any) {
	m.problems = append(m.problems, Place{m.origin, line}.warning(fmt.Sprintf(format, args...)))
}

func (m *manifest) addBridge(self resource, fields mapping) *fault {
	spec, fault := specOf(self, fields, "registries", "proxies")
	if fault != nil {
		return fault
	}
	if proxies := spec.find("proxies"); !isBlank(proxies.value) {
		m.warn(proxies.key.Line, "spec.proxies has no effect: Waypost sets up no egress proxy")
	}
	b := &bridge{resource: self, confined: m.confined, entries: itemsOf(spec.get("registries"))}
	if m.entries += len(b.entries); m.entries > MaxEntries {
		return faultAt(spec.find("registries").key, "more than the limit of %d entries", MaxEntries)
	}
	m.bridges = append(m.bridges, b)
	return m.annotate(b, fieldsOf(fieldsOf(fields.get("metadata")).get("annotations")).get(Annotation))
}

func (m *manifest) addSettings(self resource, fields mapping) *fault {
	if version := fields.text("apiVersion"); version != "" && !strings.EqualFold(version, apiVersion) {
		return faultAt(fields.get("apiVersion"), "unknown apiVersion %s; expected %s", quote(version), apiVersion)
	}
	spec, fault := specOf(self, fields, "dns", "picker")
	if dns := spec.find("dns"); dns.key != nil {
		m.dns = append(m.dns, section{Place{m.origin, dns.key.Line}, dns.value})
	}
	if picker := spec.find("picker"); picker.key != nil {
		m.picker = append(m.picker, section{Place{m.origin, picker.key.Line}, picker.value})
	}
	return fault
}

// specOf returns a resource's spec, which may have only the known fields.
func specOf(self resource, fields mapping, known ...string) (mapping, *fault) {
	if fault := strayField(fields, resourceFields); fault != nil {
		return nil, fault
	}
	node := fields.get("spec")
	switch {
	case isNull(node) && self.fromCluster():
		return nil, nil
	case isNull(node):
		return nil, &fault{self.Line, "the resource has no spec, as if the file were cut off; write spec: {} for an empty one"}
	case !isMapping(node):
		return nil, faultAt(node, "spec: expected the fields %s", strings.Join(known, " or "))
	}
	spec := fieldsOf(node)
	return spec, cmp.Or(strayField(spec, known), repeatedField(spec, ""))
}

// strayField refuses an unknown field, unless it is there to hold anchors.
func strayField(fields mapping, known []string) *fault {
	for _, field := range fields {
		if !slices.ContainsFunc(known, field.is) && !strings.HasPrefix(field.name(), "x-") {
			return faultAt(field.key, "%s", unknownField(field, known))
		}
	}
	return nil
}

func repeatedField(fields mapping, hint string) *fault {
	lines := map[string]int{}
	for _, field := range fields {
		name := strings.ToLower(field.name())
		if first, twice := lines[name]; twice {
			return faultAt(field.key, "%s is already set at line %d%s", quote(field.name()), first, hint)
		}
		lines[name] = field.key.Line
	}
	return nil
}
