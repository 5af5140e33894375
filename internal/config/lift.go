package config

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"
)

// The YAML library parses only whole documents, into a tree ten times the size
// of the text. So the items of each "registries" list are lifted out of the text,
// to be parsed a few at a time, and not at all if an edit has left them alone.
//
// Finding them is a guess from the layout, which the parser then confirms: the
// marker left in their place must turn up as a bridge's only entry, and each run
// of items must parse alone to as many values. If not, the text is parsed whole.

// span is where one item is written.
type span struct{ start, end, line int }

// liftedList is the items of one list, as text.
type liftedList struct {
	text  []byte
	items []span
	// opening and closing make a run of items a document; lead stands before the marker.
	opening, closing, lead string
	reads                  int
}

// liftedLists holds the lists of one text by their markers.
type liftedLists map[string]*liftedList

var newline = []byte("\n")

// liftLists returns the text with a marker in place of each list's items, and each line where it was.
func liftLists(text []byte) (frame []byte, lists liftedLists) {
	if !hasPlainLines(text) {
		return nil, nil
	}
	find := findYAMLLists
	if bytes.HasPrefix(bytes.TrimLeft(text, blank), []byte("{")) {
		find = findJSONLists
	}
	lists, copied := liftedLists{}, 0
	for _, list := range find(text) {
		marker, start, end := rand.Text(), list.items[0].start, list.items[len(list.items)-1].end
		frame = fmt.Appendf(append(frame, text[copied:start]...), "%s%q", list.lead, marker)
		frame = append(frame, bytes.Repeat(newline, bytes.Count(text[start:end], newline))...)
		lists[marker], copied = list, end
	}
	if len(lists) == 0 {
		return nil, nil
	}
	return append(frame, text[copied:]...), lists
}

// hasPlainLines is false if YAML sees line breaks other than LF and CRLF, or a
// directive, which would not reach the items.
func hasPlainLines(text []byte) bool {
	for _, mark := range []string{"\u0085", "\u2028", "\u2029", "%TAG", "%YAML"} {
		if bytes.Contains(text, []byte(mark)) {
			return false
		}
	}
	return bytes.Count(text, []byte("\r")) == bytes.Count(text, []byte("\r\n"))
}

var listKey = regexp.MustCompile(`^registries:( +#.*)?\s*$`)

func findYAMLLists(text []byte) (lists []*liftedList) {
	var (
		list           *liftedList
		afterKey       bool
		dashes, number int
		end            int
	)
	for line := range bytes.Lines(text) {
		start := end
		end, number = end+len(line), number+1
		content := bytes.TrimLeft(line, " ")
		indent := len(line) - len(content)
		// What a tab means depends on the value above it, so such a line stays with that.
		isEmpty := len(content) == 0 || content[0] == '#' || content[0] < ' '
		isItem := len(content) > 1 && content[0] == '-' && content[1] <= ' '
		if afterKey && isItem {
			list, dashes = &liftedList{text: text, lead: string(line[:indent]) + "- "}, indent
			lists = append(lists, list)
		}
		switch {
		case list != nil && isItem && indent == dashes:
			list.items, afterKey = append(list.items, span{start, end, number}), false
		case list != nil && (isEmpty || indent > dashes):
			list.items[len(list.items)-1].end = end
		case !isEmpty:
			list, afterKey = nil, content[0] == 'r' && listKey.Match(content)
		}
	}
	return lists
}

func findJSONLists(text []byte) (lists []*liftedList) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))
	line, counted := 1, 0
	for afterKey := false; ; {
		token, err := decoder.ReadToken()
		if err != nil {
			return lists
		}
		if !afterKey || token.Kind() != '[' {
			afterKey = token.Kind() == '"' && token.String() == "registries"
			continue
		}
		list := &liftedList{text: text, opening: "[", closing: "]"}
		for decoder.PeekKind() != ']' {
			item, err := decoder.ReadValue()
			if err != nil {
				return nil
			}
			end := int(decoder.InputOffset())
			start := end - len(item)
			line, counted = line+bytes.Count(text[counted:start], newline), start
			list.items = append(list.items, span{start, end, line})
		}
		if len(list.items) > 0 {
			lists = append(lists, list)
		}
	}
}

// at returns the list whose marker is all that a sequence holds, or nil.
func (lists liftedLists) at(node *yaml.Node) *liftedList {
	if node == nil || node.Kind != yaml.SequenceNode || len(node.Content) != 1 {
		return nil
	}
	list := lists[node.Content[0].Value]
	if list != nil {
		list.reads++
	}
	return list
}

func (lists liftedLists) eachReadOnce() bool {
	for _, list := range lists {
		if list.reads != 1 {
			return false
		}
	}
	return true
}

// liftedLevel is deeper than any bridge's entries lie, so that lifting never loosens the limit on depth.
const liftedLevel = maxDepth / 2

var errEntangled = errors.New("the entries cannot be read apart from the rest")

// parse returns a node for each of a run of items.
func (l *liftedList) parse(run []span) ([]*yaml.Node, error) {
	text := slices.Concat([]byte(l.opening), l.text[run[0].start:run[len(run)-1].end], []byte(l.closing))
	roots, fault := parse(text, liftedLevel)
	if fault != nil || len(roots) != 1 || roots[0].Kind != yaml.SequenceNode || len(roots[0].Content) != len(run) {
		return nil, errEntangled
	}
	anchored := false
	eachNode(roots[0], func(node *yaml.Node) {
		node.Line += run[0].line - 1
		anchored = anchored || node.Anchor != ""
	})
	if anchored {
		return nil, errEntangled
	}
	return roots[0].Content, nil
}
