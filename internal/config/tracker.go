package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	// stillFor is how long a file that is written in place must rest.
	stillFor = 500 * time.Millisecond
	// goneAfter is how long a file must be missing. Editors and deploy tools
	// delete a file before they write the new one.
	goneAfter = 2 * time.Second
)

// stamp is what a file looked like from outside. It has no info if the file is missing.
type stamp struct {
	info os.FileInfo
	// target changes when a symlink on the way is swapped.
	target string
}

func stampOf(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	target, _ := filepath.EvalSymlinks(path)
	return stamp{info, target}
}

func (s stamp) equal(o stamp) bool {
	if s.info == nil || o.info == nil {
		return s.info == nil && o.info == nil
	}
	return os.SameFile(s.info, o.info) && s.target == o.target && s.info.Size() == o.info.Size() &&
		s.info.Mode() == o.info.Mode() && s.info.ModTime().Equal(o.info.ModTime())
}

// trackedFile is one file's delivered content, and any change that waits.
type trackedFile struct {
	document  Document
	delivered bool
	// root is the path on the command line that led here.
	root string
	seen stamp
	// since is when seen last changed; it is zero if nothing waits.
	since time.Time
	// whole is true if the content arrived by rename or symlink swap.
	whole bool
}

// tracker decides when an edited file is ready to be read.
type tracker struct {
	paths []string
	files map[string]*trackedFile
	order []string
	// written holds the events since the last scan: true for a write, false for only a creation.
	written map[string]bool
	// owed is when the first edit that is not delivered yet was accepted.
	owed time.Time
}

func newTracker(paths []string) (*tracker, error) {
	t := &tracker{paths: paths, files: map[string]*trackedFile{}, written: map[string]bool{}}
	listed, failed := t.list()
	for _, path := range paths {
		if err := failed[path]; err != nil {
			return nil, fmt.Errorf("config %s: %w", path, err)
		}
	}
	for name := range listed {
		file := t.files[name]
		file.seen = stampOf(name)
		file.document, file.delivered = readFile(name), true
	}
	return t, nil
}

func folderOf(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return path
	}
	return filepath.Dir(path)
}

func (t *tracker) tracks(name string) bool { return t.files[name] != nil }

func (t *tracker) note(name string, created, written bool) {
	if written || created && !t.written[name] {
		t.written[name] = written
	}
}

func (t *tracker) distrustEvents() {
	clear(t.written)
	for _, file := range t.files {
		file.whole = false
	}
}

// documents gives the text of each file once, and from then on a released Document.
func (t *tracker) documents() []Document {
	var documents []Document
	for _, name := range t.order {
		if file := t.files[name]; file.delivered {
			documents = append(documents, file.document)
			file.document.Release()
		}
	}
	return documents
}

// list starts tracking new files. It returns those that are there now, and the
// paths that cannot be listed.
func (t *tracker) list() (listed map[string]bool, failed map[string]error) {
	listed, failed = map[string]bool{}, map[string]error{}
	seen := map[string]bool{}
	var order []string
	for _, root := range t.paths {
		names, err := list(root)
		failed[root] = err
		for _, name := range names {
			if key := absolute(name); !seen[key] {
				seen[key], listed[name] = true, true
				order = append(order, name)
				if t.files[name] == nil {
					t.files[name] = &trackedFile{root: root}
				}
			}
		}
	}
	t.order = slices.Concat(order, slices.DeleteFunc(t.order, func(name string) bool { return listed[name] }))
	return listed, failed
}

// scan reports whether the documents are due, and whether to look again soon.
func (t *tracker) scan(now time.Time) (due, settling bool) {
	edited, writing := false, false
	listed, failed := t.list()
	for _, name := range slices.Clone(t.order) {
		file := t.files[name]
		if file == nil {
			continue
		}
		var current stamp
		if listed[name] {
			current = stampOf(name)
		}
		written, hasEvent := t.written[name]
		// A folder that is back without the file starts the wait anew.
		abandoned := !listed[name] && failed[file.root] == nil && file.since.IsZero()
		if !current.equal(file.seen) || hasEvent || abandoned {
			swapped := current.info != nil && file.seen.info != nil && current.target != file.seen.target
			file.whole = current.info != nil && !written && (hasEvent || swapped)
			file.seen, file.since = current, now
		}
		switch {
		case file.since.IsZero():
		case now.Sub(file.since) < file.patience():
			settling, writing = true, writing || current.info != nil
		case !listed[name] && failed[file.root] == nil:
			edited = edited || file.delivered
			t.drop(name)
		default:
			edited = t.accept(name, failed[file.root]) || edited
			settling = settling || !file.since.IsZero()
		}
	}
	clear(t.written)
	if edited && t.owed.IsZero() {
		t.owed = now
	}
	// Files that are saved together apply together, so that an entry can move between them.
	if t.owed.IsZero() || writing && now.Sub(t.owed) < stillFor {
		return false, settling
	}
	t.owed = time.Time{}
	return true, settling
}

func (f *trackedFile) patience() time.Duration {
	switch {
	case f.seen.info == nil:
		return goneAfter
	case f.whole:
		return scanPause // one more scan, for a write event that is on its way
	default:
		return stillFor
	}
}

func (t *tracker) drop(name string) {
	delete(t.files, name)
	t.order = slices.DeleteFunc(t.order, func(other string) bool { return other == name })
}

// accept reads a file that has settled, and reports whether that changes anything.
// A path on the command line that is missing is an error, never a removal.
func (t *tracker) accept(name string, rootErr error) bool {
	file := t.files[name]
	document := Document{Origin: name, Err: rootErr}
	if rootErr == nil {
		if file.seen.info != nil && !file.seen.info.Mode().IsRegular() {
			file.since = time.Time{} // a pipe gives its content once
			return false
		}
		if document = readFile(name); !stampOf(name).equal(file.seen) {
			return false
		}
	}
	file.since = time.Time{}
	if file.delivered && document.digest() == file.document.digest() {
		return false
	}
	if !file.delivered && len(document.Data) > 0 {
		t.dropOldName(document.digest())
	}
	file.document, file.delivered = document, true
	return true
}

// dropOldName forgets a missing file whose content is back under a new name,
// so that its entries are never listed twice.
func (t *tracker) dropOldName(content uint64) {
	for name, file := range t.files {
		if file.delivered && file.document.digest() == content && stampOf(name).info == nil {
			t.drop(name)
		}
	}
}
