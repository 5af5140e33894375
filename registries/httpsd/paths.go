package httpsd

import "strings"

// paths is a tree of the fields to pick out of a JSON value.
type paths struct {
	// consume is set on a leaf.
	consume func() error
	fields  map[string]*paths
}

// add registers a dotted path, which is the value itself if empty. It reports
// false if the path is, holds or lies within one that was added before.
func (p *paths) add(path string, consume func() error) bool {
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		if p.consume != nil {
			return false
		}
		if p.fields == nil {
			p.fields = map[string]*paths{}
		}
		if p.fields[name] == nil {
			p.fields[name] = &paths{}
		}
		p = p.fields[name]
	}
	if p.consume != nil || p.fields != nil {
		return false
	}
	p.consume = consume
	return true
}

// walk consumes one value.
func (p *paths) walk(r *reader) error {
	if p.consume != nil {
		return p.consume()
	}
	return r.members(func(key []byte) error {
		if next := p.fields[string(key)]; next != nil {
			return next.walk(r)
		}
		return r.SkipValue()
	})
}
