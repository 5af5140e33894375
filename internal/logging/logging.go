// Package logging sets up the log: text or JSON, rate-limited, and safe to show
// on a terminal whatever a registry or a client sent.
package logging

import (
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// New returns a logger. The format is text or json; the level is debug, info, warn or error.
func New(out io.Writer, format, level string) (*slog.Logger, error) {
	var least slog.Level
	if err := least.UnmarshalText([]byte(level)); err != nil {
		return nil, fmt.Errorf("log level %q is not debug, info, warn or error", level)
	}
	options := &slog.HandlerOptions{Level: least}
	switch strings.ToLower(format) {
	case "text":
		return slog.New(limit(slog.NewTextHandler(EscapeJSON(out), options))), nil
	case "json":
		return slog.New(limit(slog.NewJSONHandler(EscapeJSON(out), options))), nil
	default:
		return nil, fmt.Errorf("log format %q is not text or json", format)
	}
}

// EscapeJSON returns a writer that spells as \uXXXX the characters that JSON
// allows in a string but a terminal would obey, such as C1 controls and
// right-to-left overrides. Each Write must hold whole characters.
func EscapeJSON(out io.Writer) io.Writer { return escaper{out} }

type escaper struct{ out io.Writer }

func isHidden(r rune) bool { return r >= unicode.MaxASCII && !unicode.IsGraphic(r) }

func (e escaper) Write(text []byte) (int, error) {
	if !slices.ContainsFunc(text, func(b byte) bool { return b >= unicode.MaxASCII }) {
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
