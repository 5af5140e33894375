package config

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"waypost/dnsserver"
	"waypost/extproc"
	"waypost/registries"
)

// Loader turns documents into a Config, again and again. It is safe for
// concurrent use.
type Loader struct {
	types *typeTable

	mu sync.Mutex
	// good holds text, which is a tenth the size of what it parses to.
	good    map[originKey][]byte
	holders []holder
	dns     setting[dnsserver.Config]
	picker  setting[extproc.Config]
}

// originKey tells apart a bridge and a Secret of one name in a cluster.
type originKey struct {
	origin string
	repeat int
}

// NewLoader returns a loader for entries of these types.
func NewLoader(types []registries.Type) *Loader {
	return &Loader{types: newTypeTable(types)}
}

// Resume takes the saved entries of an earlier run, by ID, so that
// entries keep their IDs across a restart. Call it before Load.
func (l *Loader) Resume(saved map[string]registries.Header) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(saved)) {
		l.holders = append(l.holders, holder{id: id, target: saved[id].Target})
	}
}

// Load reads all documents. One that is broken, empty or unreadable counts as
// its last good version; one that is no longer listed is gone.
func (l *Loader) Load(documents []Document) Config {
	l.mu.Lock()
	defer l.mu.Unlock()
	var (
		config      Config
		bridges     []*bridge
		dns, picker []section
	)
	allSecrets := secrets{}
	for _, m := range l.readAll(documents, &config) {
		bridges = append(bridges, m.bridges...)
		dns, picker = append(dns, m.dns...), append(picker, m.picker...)
		for _, s := range m.secrets {
			allSecrets[s.name] = append(allSecrets[s.name], s)
		}
	}
	var dnsProblems, pickerProblems []Problem
	config.DNS, dnsProblems = l.dns.load("spec.dns", dns)
	config.Picker, pickerProblems = l.picker.load("spec.picker", picker)
	config.Problems = slices.Concat(config.Problems, dnsProblems, pickerProblems)
	l.readEntries(bridges, allSecrets, &config)
	return config
}

func (l *Loader) readAll(documents []Document, config *Config) []*manifest {
	var manifests []*manifest
	good := make(map[originKey][]byte, len(documents))
	repeats := map[string]int{}
	for _, document := range documents {
		key := originKey{document.Origin, repeats[document.Origin]}
		repeats[document.Origin]++
		last, known := l.good[key]
		m, problem := readDocument(document, last)
		if m != nil {
			good[key] = document.Data
			config.Problems = append(config.Problems, m.problems...)
			manifests = append(manifests, m)
			continue
		}
		if known {
			problem.Message += "; the last good version stays"
			good[key] = last
			m, _ = readDocument(Document{Origin: document.Origin, Data: last, LocalAccess: document.LocalAccess}, nil)
			manifests = append(manifests, m)
		}
		if !known {
			config.Unread = append(config.Unread, document.Origin)
		}
		config.Problems = append(config.Problems, problem)
	}
	l.good = good
	return manifests
}

// readDocument returns a manifest, or else the reason for none.
func readDocument(document Document, last []byte) (*manifest, Problem) {
	whole := Place{Origin: document.Origin}
	if document.Err != nil {
		return nil, whole.fault("cannot be read: " + document.Err.Error())
	}
	roots, fault := parse(document.Data)
	if fault != nil {
		return nil, fault.in(document.Origin)
	}
	if len(roots) == 0 {
		return nil, whole.warning("the file is empty")
	}
	if cutOff(document.Data, last) {
		return nil, whole.fault("the file ends in the middle of a line, as if cut off")
	}
	m, fault := readManifest(document, roots)
	if fault != nil {
		return nil, fault.in(document.Origin)
	}
	return m, Problem{}
}

// cutOff recognises a copy that stopped, as on a full disk: the same text up to
// the middle of a line, with further lines missing. Such YAML often parses.
func cutOff(data, last []byte) bool {
	lost, isPrefix := bytes.CutPrefix(last, data)
	restOfLine, laterLines, _ := bytes.Cut(lost, []byte("\n"))
	const blank = " \t\r\n\x00"
	lastLine := data[bytes.LastIndexByte(data, '\n')+1:]
	return isPrefix && len(bytes.Trim(lastLine, blank)) > 0 &&
		len(bytes.Trim(restOfLine, blank)) > 0 && len(bytes.Trim(laterLines, blank)) > 0
}

func (l *Loader) readEntries(bridges []*bridge, allSecrets secrets, config *Config) {
	count := 0
	for _, b := range bridges {
		count += len(b.entries)
	}
	config.Entries, config.Places = make([]*registries.Entry, count), make([]Place, 0, count)
	holders := make([]holder, 0, count)
	faults := map[int][]Problem{}
	for _, b := range bridges {
		owner := b.Origin + "\x00" + b.namespace + "/" + b.name
		for _, node := range b.entries {
			i := len(holders)
			entry := &registries.Entry{File: b.Origin}
			config.Entries[i] = entry
			var causes []string
			for _, fault := range l.types.read(entry, node, b, allSecrets) {
				problem := fault.in(b.Origin)
				faults[i], causes = append(faults[i], problem), append(causes, problem.String())
			}
			if len(causes) > 0 {
				entry.Invalid = errors.New(strings.Join(causes, "; "))
			}
			config.Places = append(config.Places, Place{b.Origin, node.Line})
			holders = append(holders, holder{bridge: owner, target: entry.Plan.Target})
		}
	}
	assignIDs(config.Entries, holders, l.holders)
	l.remember(holders, len(config.Unread) > 0)
	config.report(faults)
}

// remember keeps the IDs for the next load. While the config is incomplete the
// absent ones stay too, since their entries may be in the file that is broken.
func (l *Loader) remember(holders []holder, incomplete bool) {
	if incomplete {
		present := make(map[string]bool, len(holders))
		for _, h := range holders {
			present[h.id] = true
		}
		holders = append(holders, slices.DeleteFunc(l.holders, func(h holder) bool { return present[h.id] })...)
	}
	l.holders = holders
}

// report adds the problems of the entries, now that they have IDs.
func (c *Config) report(faults map[int][]Problem) {
	firsts := make(map[[2]string]int, len(c.Entries))
	for i := range c.Entries {
		entry, problems := c.Entries[i], faults[i]
		key := [2]string{entry.Common.Type, entry.Common.Name}
		if first, repeated := firsts[key]; !repeated {
			firsts[key] = i
		} else if entry.Common.Name != "" {
			problems = append(problems, c.Places[i].warning(fmt.Sprintf(
				"the entry at %s has the same type and name; both are served, where Higress keeps only the last", c.Places[first])))
		}
		for _, problem := range problems {
			problem.Entry = entry.ID
			c.Problems = append(c.Problems, problem)
		}
	}
}
