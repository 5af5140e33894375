// Package printable keeps text from registries, clients and config files from
// driving a terminal or forging a line.
package printable

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Text turns line breaks and tabs into spaces, and the other characters that
// do not print into U+FFFD.
func Text(text string) string {
	if isPlain(text) {
		return text
	}
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsGraphic(r):
			return r
		case unicode.IsSpace(r):
			return ' '
		default:
			return unicode.ReplacementChar
		}
	}, text)
}

// isPlain is the quick test for the usual text, of which a table has many cells.
func isPlain(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

// JSON returns a writer that spells as \uXXXX the characters that JSON allows
// in a string but a terminal would obey, such as C1 controls and right-to-left
// overrides. Each Write must hold whole characters.
func JSON(out io.Writer) io.Writer { return escaper{out} }

type escaper struct{ out io.Writer }

func isHidden(r rune) bool { return r >= unicode.MaxASCII && !unicode.IsGraphic(r) }

// isBelowDelete reports whether every byte is under 0x7f. It reads eight at a time, since replies run to megabytes.
func isBelowDelete(text []byte) bool {
	for ; len(text) >= 8; text = text[8:] {
		if word := binary.LittleEndian.Uint64(text); (word|(word+0x0101010101010101))&0x8080808080808080 != 0 {
			return false
		}
	}
	return !slices.ContainsFunc(text, func(b byte) bool { return b >= unicode.MaxASCII })
}

func (e escaper) Write(text []byte) (int, error) {
	if isBelowDelete(text) {
		return e.out.Write(text)
	}
	escaped := make([]byte, 0, len(text))
	for _, r := range string(text) {
		if !isHidden(r) {
			escaped = utf8.AppendRune(escaped, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	if _, err := e.out.Write(escaped); err != nil {
		return 0, err
	}
	return len(text), nil
}
