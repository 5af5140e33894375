package config

import (
	"fmt"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v4"
)

const pathDNS, pathPicker = "spec.dns", "spec.picker"

type validator interface{ Validate() error }

// section is spec.dns or spec.picker of one Waypost resource.
type section[T validator] struct {
	Place
	value  T
	faults []Problem
}

func readSection[T validator](place Place, path string, node *yaml.Node) section[T] {
	s := section[T]{Place: place}
	var d decoder
	d.decode(node, reflect.ValueOf(&s.value).Elem(), path)
	if len(d.faults) == 0 {
		d.reject(s.value.Validate(), fieldsOf(node), place.Line, path)
	}
	for _, fault := range d.faults {
		s.faults = append(s.faults, fault.in(place.Origin))
	}
	return s
}

// setting remembers the last good version of a section.
type setting[T validator] struct {
	good T
	// set is false while good is only the default.
	set bool
}

// choose returns the value to run with.
func (s *setting[T]) choose(path string, sections []section[T]) (T, []Problem) {
	if len(sections) == 0 {
		*s = setting[T]{}
		return s.good, nil
	}
	first := sections[0]
	problems := slices.Clone(first.faults)
	for _, other := range sections[1:] {
		problems = append(problems, other.fault(fmt.Sprintf("%s is already set at %s", path, first.Place)))
	}
	if len(first.faults) == 0 && (len(sections) == 1 || !s.set) {
		s.good, s.set = first.value, true
	}
	return s.good, problems
}
