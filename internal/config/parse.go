package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on one document. 100,000 static entries of ten addresses fit in each.
const (
	MaxBytes   = 32 << 20
	MaxEntries = 200_000
	// maxValues applies both before and after aliases are expanded.
	maxValues = 4_000_000
	maxDepth  = 64
)

var errTooLarge = fmt.Errorf("larger than the limit of %d MiB", MaxBytes>>20)

// fault is an error at a line of the document being read.
type fault struct {
	line    int
	message string
}

func faultAt(node *yaml.Node, format string, args ...any) *fault {
	return &fault{node.Line, fmt.Sprintf(format, args...)}
}

func (f *fault) in(origin string) Problem { return Place{origin, f.line}.fault(f.message) }

// decodeText returns a file within the limits as UTF-8.
func decodeText(data []byte) ([]byte, *fault) {
	if len(data) > MaxBytes {
		return nil, &fault{message: errTooLarge.Error()}
	}
	if countSeparators(data) > maxValues {
		return nil, &fault{message: fmt.Sprintf("more than the limit of %d values", maxValues)}
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return nil, &fault{message: "not text: " + err.Error()}
	}
	return joinSurrogates(text), nil
}

// parse returns the root of each YAML or JSON document that is not empty. The
// roots count as nested that many levels deep.
func parse(text []byte, level int) ([]*yaml.Node, *fault) {
	loader, err := yaml.NewLoader(bytes.NewReader(text))
	if err != nil {
		return nil, syntaxFault(err, text)
	}
	var roots []*yaml.Node
	bounds := bounds{anchors: map[*yaml.Node]extent{}}
	for {
		var document yaml.Node
		if err := loader.Load(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, syntaxFault(err, text)
		}
		for _, root := range document.Content {
			if _, fault := bounds.walk(root, level); fault != nil {
				return nil, fault
			}
			if root = resolve(root); !isNull(root) {
				roots = append(roots, root)
			}
		}
	}
}

// countSeparators bounds the size of the syntax tree before it is built: a
// value costs a hundred times the two bytes that it can be written in.
func countSeparators(data []byte) int {
	count := 0
	for _, separator := range []byte(",:?[{") {
		count += bytes.Count(data, []byte{separator})
	}
	for dash := bytes.IndexByte(data, '-'); dash >= 0; dash = bytes.IndexByte(data, '-') {
		if data = data[dash+1:]; len(data) > 0 && data[0] <= ' ' {
			count++
		}
	}
	return count
}

// extent is the size of a node with its aliases expanded.
type extent struct{ values, bytes, depth int }

// bounds holds a stream to the limits without expanding its aliases.
type bounds struct {
	total   extent
	anchors map[*yaml.Node]extent
}

// walk returns how many levels the node has.
func (b *bounds) walk(node *yaml.Node, level int) (int, *fault) {
	before := b.total
	own := extent{values: 1, bytes: len(node.Value), depth: 1}
	if node.Kind == yaml.AliasNode {
		var complete bool
		if own, complete = b.anchors[node.Alias]; !complete {
			return 0, faultAt(node, "an alias refers to the value that holds it")
		}
	}
	b.total.values += own.values
	b.total.bytes += own.bytes
	switch {
	case level+own.depth-1 > maxDepth:
		return 0, faultAt(node, "nested deeper than the limit of %d levels", maxDepth)
	case b.total.values > maxValues:
		return 0, faultAt(node, "more than the limit of %d values once aliases are expanded", maxValues)
	case b.total.bytes > MaxBytes:
		return 0, faultAt(node, "%v once aliases are expanded", errTooLarge)
	// YAML would read a password such as !abc or &abc as an empty value.
	case node.Tag != "" && !strings.HasPrefix(node.Tag, "!!"):
		return 0, faultAt(node, "YAML tags are not supported; quote a value that starts with !")
	case node.Anchor != "" && isNull(node):
		return 0, faultAt(node, "an anchor has no value; quote a value that starts with &")
	}
	for _, child := range node.Content {
		depth, fault := b.walk(child, level+1)
		if fault != nil {
			return 0, fault
		}
		own.depth = max(own.depth, depth+1)
	}
	if node.Anchor != "" {
		b.anchors[node] = extent{b.total.values - before.values, b.total.bytes - before.bytes, own.depth}
	}
	return own.depth, nil
}
