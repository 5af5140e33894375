package inspect

import (
	"iter"
	"slices"
	"sort"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"waypost/resolver"
)

// Page sizes of the service list.
const (
	DefaultPage = 100
	MaxPage     = 10_000
)

// Query selects services. Its zero value selects all.
type Query struct {
	// Search is words that must all match.
	Search string
	// Entry is an entry's ID, name or type.
	Entry string
	// Only is one of Conditions, or empty.
	Only string
	// After is the Next of the page before.
	After string
	Limit int
}

// Conditions are the values of Query.Only.
var Conditions = []string{"degraded", "empty", "stale"}

// Summary is one merged name in a list.
type Summary struct {
	Name        string   `json:"name"`
	SourceNames []string `json:"sourceNames"`
	Entries     []string `json:"entries"`
	// Instances counts those served, LeftOut the registrations that are not usable.
	Instances int  `json:"instances"`
	LeftOut   int  `json:"leftOut"`
	Stale     bool `json:"stale,omitempty"`
}

// Page is part of the list of services, in order of name.
type Page = pageOf[[]Summary]

// Listing is a Page as the server holds it.
type Listing = pageOf[Summaries]

type pageOf[List any] struct {
	Services List `json:"services"`
	// Total counts the matches on all pages. Only the first page has it.
	Total int `json:"total"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}

// Summaries are made as they are encoded, so that the client decodes meanwhile and none is kept.
type Summaries iter.Seq[Summary]

// MarshalJSONTo writes an array.
func (all Summaries) MarshalJSONTo(encoder *jsontext.Encoder) error {
	if err := encoder.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	var summary Summary // one for all, since the encoder moves it to the heap
	for summary = range all {
		if err := json.MarshalEncode(encoder, &summary); err != nil {
			return err
		}
	}
	return encoder.WriteToken(jsontext.EndArray)
}

// Services lists the services that match.
func (in *Inspector) Services(q Query) (Listing, error) {
	matches, err := in.matching(q)
	if err != nil {
		return Listing{}, err
	}
	var page Listing
	groups := make([]index, 0, max(q.Limit, 1))
	for group := range matches {
		if q.After == "" {
			page.Total++
		}
		if len(groups) < cap(groups) {
			groups = append(groups, group)
			continue
		}
		if page.Next = groups[len(groups)-1][0].name; q.After != "" {
			break
		}
	}
	page.Services = func(yield func(Summary) bool) {
		for _, group := range groups {
			if !yield(in.summarize(group)) {
				return
			}
		}
	}
	return page, nil
}

// matching yields the records of each merged name that a query selects.
func (in *Inspector) matching(q Query) (iter.Seq[index], error) {
	tests, err := parseSearch(q.Search)
	if err != nil {
		return nil, err
	}
	if q.Entry != "" {
		if len(in.entriesCalled(q.Entry)) == 0 {
			return nil, faultf(NotFound, "no entry has the name or type %q", q.Entry)
		}
		tests = append(tests, func(l listed) bool { return isEntry(l.record.Source.ID, q.Entry) })
	}
	switch q.Only {
	case "":
	case "degraded":
		tests = append(tests, func(l listed) bool { return leftOut(l.record) > 0 })
	case "empty":
		tests = append(tests, func(l listed) bool { return len(in.served(l.name)) == 0 })
	case "stale":
		tests = append(tests, func(l listed) bool { return isStale(l.record.Source) })
	default:
		return nil, faultf(BadQuestion, "only is %q; choose from %v", q.Only, Conditions)
	}
	x := in.sorted(q.After == "")
	x = x[sort.Search(len(x), func(i int) bool { return x[i].name > q.After }):]
	return func(yield func(index) bool) {
		for group := range x.groups() {
			fails := func(t test) bool { return !slices.ContainsFunc(group, t) }
			if !slices.ContainsFunc(tests, fails) && !yield(group) {
				return
			}
		}
	}, nil
}

func (in *Inspector) summarize(group index) Summary {
	s := Summary{Name: group[0].name, Instances: len(in.served(group[0].name))}
	for _, l := range group {
		s.SourceNames = append(s.SourceNames, l.record.SourceName())
		s.Entries = append(s.Entries, l.record.Source.ID)
		s.LeftOut += leftOut(l.record)
		s.Stale = s.Stale || isStale(l.record.Source)
	}
	slices.Sort(s.SourceNames)
	s.SourceNames, s.Entries = slices.Compact(s.SourceNames), slices.Compact(s.Entries)
	return s
}

func (in *Inspector) served(name string) []resolver.Instance {
	return in.Catalog.Lookup(name).Instances
}

func (in *Inspector) entriesCalled(word string) []Entry {
	return slices.DeleteFunc(in.EntryStatuses(), func(e Entry) bool { return !isEntry(e.ID, word) })
}

func leftOut(r *resolver.Record) int { return len(r.Instances) - len(r.Usable()) }

func isStale(s *resolver.Source) bool { return s.Freshness() >= resolver.Stale }
