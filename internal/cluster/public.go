package cluster

import (
	"reflect"
	"strings"
	"time"

	"waypost/internal/secret"
)

// publicFields merges config structs into the fields of one entry, in a form
// that loads again. It reports false if any holds a credential.
func publicFields(structs ...any) (map[string]any, bool) {
	var e encoder
	fields := map[string]any{}
	for _, s := range structs {
		e.addFields(fields, reflect.Indirect(reflect.ValueOf(s)))
	}
	return fields, !e.sawSecret
}

type encoder struct{ sawSecret bool }

func (e *encoder) addFields(fields map[string]any, value reflect.Value) {
	for _, field := range reflect.VisibleFields(value.Type()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if member := value.FieldByIndex(field.Index); field.IsExported() && name != "" && name != "-" && !member.IsZero() {
			fields[name] = e.encode(member)
		}
	}
}

func (e *encoder) encode(value reflect.Value) any {
	switch typed := value.Interface().(type) {
	case time.Duration:
		return typed.String()
	case secret.Value:
		e.sawSecret = true
		return nil
	case secret.URLs:
		// A query can hold a key under any name, or none.
		e.sawSecret = e.sawSecret || strings.ContainsAny(typed.Reveal(), "@?")
	}
	switch value.Kind() {
	case reflect.String:
		text := value.String()
		e.sawSecret = e.sawSecret || secret.Scrub(text) != text
		return text
	case reflect.Pointer:
		if value.IsNil() {
			return nil
		}
		return e.encode(value.Elem())
	case reflect.Struct:
		fields := map[string]any{}
		e.addFields(fields, value)
		return fields
	case reflect.Slice:
		items := make([]any, value.Len())
		for i := range items {
			items[i] = e.encode(value.Index(i))
		}
		return items
	case reflect.Map:
		items := map[string]any{}
		for key, item := range value.Seq2() {
			items[key.String()] = e.encode(item)
		}
		return items
	default:
		return value.Interface()
	}
}
