package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"waypost/internal/printable"
	"waypost/internal/secret"
)

// Field is one setting as it was understood, with secrets hidden.
type Field struct {
	Path  string `json:"path"`
	Value string `json:"value"`
}

// Describe lists the fields that are set in config structs.
func Describe(structs ...any) []Field {
	fields := []Field{}
	for _, value := range structs {
		fields = describe(fields, "", reflect.Indirect(reflect.ValueOf(value)))
	}
	return fields
}

func describe(fields []Field, path string, value reflect.Value) []Field {
	if !value.IsValid() || value.IsZero() {
		return fields
	}
	// A pointer is set even if what it points to is zero.
	switch value = reflect.Indirect(value); {
	case value.Kind() == reflect.Struct && value.IsZero():
		return append(fields, Field{path, "{}"})
	case value.Kind() == reflect.Struct:
		for _, member := range shapeOf(value.Type()) {
			fields = describe(fields, join(path, member.name), value.FieldByIndex(member.index))
		}
	case value.Kind() == reflect.Map:
		items := map[string]reflect.Value{}
		for key, item := range value.Seq2() {
			if items[fmt.Sprint(key)] = item; secret.IsKey(fmt.Sprint(key)) {
				items[fmt.Sprint(key)] = reflect.ValueOf(secret.Hidden)
			}
		}
		for _, key := range slices.Sorted(maps.Keys(items)) {
			fields = describe(fields, join(path, printable.Text(key)), items[key])
		}
	case value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.String:
		texts := make([]string, value.Len())
		for i := range texts {
			texts[i] = show(value.Index(i))
		}
		return append(fields, Field{path, "[" + strings.Join(texts, ", ") + "]"})
	case value.Kind() == reflect.Slice:
		for i := range value.Len() {
			fields = describe(fields, fmt.Sprintf("%s[%d]", path, i), value.Index(i))
		}
	default:
		return append(fields, Field{path, show(value)})
	}
	return fields
}

func show(value reflect.Value) string {
	return printable.Text(secret.Scrub(fmt.Sprint(value.Interface())))
}
