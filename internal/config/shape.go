package config

import (
	"fmt"
	"reflect"
	"strings"
	"sync"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// member is one config field of a struct.
type member struct {
	name, doc string
	index     []int
	typ       reflect.Type
	// local is true of a field that names something on Waypost's machine, such as a file.
	local bool
}

// shape is the config fields of a struct, in order.
type shape []member

var shapes sync.Map // reflect.Type to shape

func shapeOf(structType reflect.Type) shape {
	if known, ok := shapes.Load(structType); ok {
		return known.(shape) //nolint:forcetypeassert // nothing else is stored
	}
	var members shape
	for _, field := range reflect.VisibleFields(structType) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.IsExported() && name != "" && name != "-" {
			members = append(members, member{name, field.Tag.Get("doc"), field.Index, field.Type, field.Tag.Get("local") != ""})
		}
	}
	shapes.Store(structType, members)
	return members
}

// find returns the member of that name in any letter case, or nil.
func (s shape) find(name string) *member {
	for i := range s {
		if len(s[i].name) == len(name) && strings.EqualFold(s[i].name, name) {
			return &s[i]
		}
	}
	return nil
}

func (s shape) names() []string {
	names := make([]string, len(s))
	for i, member := range s {
		names[i] = member.name
	}
	return names
}

// maxWordLength bounds the text that is compared or repeated in a message.
const maxWordLength = 64

// nearest returns the choice that the word is most likely a slip for, or "".
func nearest(word string, choices []string) string {
	if word == "" || len(word) > maxWordLength {
		return ""
	}
	word = strings.ToLower(word)
	best, least := "", max(2, (len(word)+1)/3)+1
	for _, choice := range choices {
		distance := levenshtein.ComputeDistance(word, strings.ToLower(choice))
		// Of two that are as near, swapped letters are the likelier slip.
		if distance < least || distance == least && best != "" && len(choice) == len(word) {
			best, least = choice, distance
		}
	}
	if best != "" || len(word) < 4 {
		return best
	}
	// A part of a name, as "namespace" is of "nacosNamespaceId".
	for _, choice := range choices {
		if strings.Contains(strings.ToLower(choice), word) {
			return choice
		}
	}
	return ""
}

// unknownField words the fault. A slip in punctuation can turn a password into
// a key, so only what looks like a field name is repeated.
func unknownField(field pair, known []string) string {
	name := field.name()
	if end := strings.IndexFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-' && r != '.'
	}); end >= 0 {
		return fmt.Sprintf("unknown field that starts with %.64q; write a field as name: value", name[:end])
	}
	if suggestion := nearest(name, known); suggestion != "" {
		return fmt.Sprintf("unknown field %q; did you mean %q?", name, suggestion)
	}
	if isNull(field.value) {
		return "unknown field with no value; quote a value that holds a comma"
	}
	return fmt.Sprintf("unknown field %.64q; the fields here are %s", name, strings.Join(known, ", "))
}
