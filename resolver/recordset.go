package resolver

// recordSet holds one source's records by key. A config may have many thousands
// of entries with one service each, so there is no map until the second.
type recordSet struct {
	only  *Record
	byKey map[string]*Record
}

func (s *recordSet) get(key string) *Record {
	if s.only != nil && s.only.Key == key {
		return s.only
	}
	return s.byKey[key]
}

// set stores a key's record; nil deletes it.
func (s *recordSet) set(key string, record *Record) {
	switch {
	case s.byKey != nil && record == nil:
		delete(s.byKey, key)
	case s.byKey != nil:
		s.byKey[key] = record
	case s.only == nil || s.only.Key == key:
		s.only = record
	case record != nil:
		s.only, s.byKey = nil, map[string]*Record{s.only.Key: s.only, key: record}
	}
}

func (s *recordSet) len() int {
	if s.only != nil {
		return 1
	}
	return len(s.byKey)
}

func (s *recordSet) all(yield func(*Record) bool) {
	if s.only != nil {
		yield(s.only)
		return
	}
	for _, record := range s.byKey {
		if !yield(record) {
			return
		}
	}
}
