package config

import (
	"fmt"
	"reflect"

	"go.yaml.in/yaml/v4"
)

// section is spec.dns or spec.picker of one Waypost resource.
type section struct {
	Place
	node *yaml.Node
}

// setting remembers the last good version of a section.
type setting[T interface{ Validate() error }] struct {
	good T
	// set is false while good is only the default.
	set bool
}

// load returns the value to run with.
func (s *setting[T]) load(path string, sections []section) (T, []Problem) {
	var value T
	if len(sections) == 0 {
		*s = setting[T]{}
		return value, nil
	}
	first := sections[0]
	var d decoder
	d.decode(first.node, reflect.ValueOf(&value).Elem(), path)
	if len(d.faults) == 0 {
		d.reject(value.Validate(), fieldsOf(first.node), first.Line, path)
	}
	var problems []Problem
	for _, fault := range d.faults {
		problems = append(problems, fault.in(first.Origin))
	}
	for _, other := range sections[1:] {
		problems = append(problems, other.fault(fmt.Sprintf("%s is already set at %s", path, first.Place)))
	}
	if len(d.faults) == 0 && (len(sections) == 1 || !s.set) {
		s.good, s.set = value, true
	}
	return s.good, problems
}
