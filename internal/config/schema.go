package config

import (
	"encoding/json"
	"reflect"

	"waypost/dnsserver"
	"waypost/extproc"
	"waypost/registries"
)

type schema = map[string]any

// Schema returns the JSON Schema of one document. It describes the usual
// spelling, for editors; the loader accepts more.
func Schema(types []registries.Type) ([]byte, error) {
	text := schema{"type": "string"}
	texts := schema{"type": "object", "additionalProperties": text}
	root := schema{
		"$schema":  "http://json-schema.org/draft-07/schema#",
		"title":    "Waypost configuration",
		"type":     "object",
		"required": []string{"kind"},
		"properties": schema{
			"apiVersion": text,
			"kind":       schema{"enum": kinds},
			"metadata":   schema{"type": "object", "properties": schema{"name": text, "namespace": text, "annotations": texts}},
		},
		"allOf": []schema{
			when("kind", kindBridge, schema{"spec": closed(schema{
				"registries": schema{"type": "array", "items": entrySchema(newTypeTable(types))},
				"proxies":    schema{"type": "array", "description": "Accepted for Higress; has no effect."},
			})}),
			when("kind", kindWaypost, schema{
				"apiVersion": schema{"const": apiVersion},
				"spec": closed(schema{
					"dns":    schemaOf(reflect.TypeFor[dnsserver.Config]()),
					"picker": schemaOf(reflect.TypeFor[extproc.Config]()),
				}),
			}),
			when("kind", kindSecret, schema{"data": texts, "stringData": texts}),
			when("kind", kindList, schema{"items": schema{"type": "array", "items": schema{"$ref": "#"}}}),
		},
	}
	data, err := json.MarshalIndent(root, "", "  ")
	return append(data, '\n'), err
}

func when(name, value string, properties schema) schema {
	return schema{
		"if":   schema{"required": []string{name}, "properties": schema{name: schema{"const": value}}},
		"then": schema{"properties": properties},
	}
}

func closed(properties schema) schema {
	return schema{"type": "object", "properties": properties, "additionalProperties": false}
}

func entrySchema(table *typeTable) schema {
	properties := propertiesOf(commonShape)
	properties["type"] = schema{"enum": table.names, "description": commonShape.find("type").doc}
	for _, foreign := range table.foreign {
		properties[foreign.name] = schema{}
		if len(foreign.owners) == 0 {
			properties[foreign.name] = schema{"description": "Accepted for Higress; has no effect."}
		}
	}
	var cases []schema
	for _, typ := range table.types {
		if members := settingsShape(typ); len(members) > 0 {
			cases = append(cases, when("type", typ.Name, propertiesOf(members)))
		}
	}
	entry := closed(properties)
	entry["required"] = []string{"type"}
	if len(cases) > 0 {
		entry["allOf"] = cases
	}
	return entry
}

func propertiesOf(members shape) schema {
	properties := schema{}
	for _, member := range members {
		property := schemaOf(member.typ)
		property["description"] = member.doc
		properties[member.name] = property
	}
	return properties
}

func schemaOf(typ reflect.Type) schema {
	switch zero := reflect.Zero(typ); {
	case typ == tlsType:
		tls := schemaOf(typ.Elem())
		tls["type"] = []string{"object", "boolean"}
		return tls
	case typ == durationType:
		return schema{"type": "string", "pattern": `^(0|([0-9.]+(ns|us|ms|s|m|h))+)$`}
	case typ.Kind() == reflect.Pointer:
		return schemaOf(typ.Elem())
	case typ.Kind() == reflect.Struct:
		return closed(propertiesOf(shapeOf(typ)))
	case typ.Kind() == reflect.Map:
		return schema{"type": "object", "additionalProperties": schemaOf(typ.Elem())}
	case typ.Kind() == reflect.Slice:
		return schema{"type": "array", "items": schemaOf(typ.Elem())}
	case typ.Kind() == reflect.Bool:
		return schema{"type": "boolean"}
	case zero.CanUint():
		return schema{"type": "integer", "minimum": 0, "maximum": largest(typ)}
	case zero.CanInt():
		return schema{"type": "integer"}
	case zero.CanFloat():
		return schema{"type": "number"}
	default:
		return schema{"type": "string"}
	}
}
