package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// jsonEscape also takes an escaped backslash, so as not to start a match inside one.
var jsonEscape = regexp.MustCompile(`\\\\|(?i:\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})`)

// joinSurrogates spells out the one JSON escape that YAML lacks: an emoji as two halves.
func joinSurrogates(text []byte) []byte {
	if !bytes.Contains(text, []byte(`\u`)) || !json.Valid(text) {
		return text
	}
	return jsonEscape.ReplaceAllFunc(text, func(escape []byte) []byte {
		var character string
		if len(escape) == 2 || json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &character) != nil {
			return escape
		}
		return []byte(character)
	})
}

// slips are what pasted text brings, and the parser's own words do not name.
var slips = []struct{ mark, advice string }{
	{"\t", "indent with spaces, not tabs"},
	{"\u00a0", "replace the no-break space with a plain one"},
	{"\u3000", "replace the full-width space with a plain one"},
	{"：", "replace the full-width colon with a plain one"},
	{"```", "remove the Markdown fence"},
	{"// ", "start a comment with #"},
}

func syntaxFault(err error, text []byte) *fault {
	cause, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &fault{message: "not valid YAML: " + err.Error()}
	}
	line, message := cause.Mark.Line, cause.Message
	switch {
	case strings.Contains(message, "anchor"):
		// The library quotes the name, which may be a password.
		message = "an alias names no usable anchor; quote a value that starts with *"
	case strings.Contains(message, "could not find expected ':'"), strings.Contains(message, "unexpected end of stream"):
		// These are noticed only after the line at fault.
		line, message = cause.ContextMark.Line, message+" "+cause.ContextMsg
	case cause.ContextMark.Line != 0 && cause.ContextMark.Line != line:
		message += fmt.Sprintf(" %s that starts at line %d", cause.ContextMsg, cause.ContextMark.Line)
	}
	if at, advice := slipNear(text, line); advice != "" {
		message += fmt.Sprintf("; at line %d, %s", at, advice)
	} else if strings.Contains(message, "cannot start any token") {
		message += "; quote a value that starts with @, % or `"
	}
	return &fault{line, "not valid YAML: " + message}
}

// slipNear looks at a line and the few before it, since a parser notices late.
func slipNear(text []byte, line int) (at int, advice string) {
	const reach = 3
	number := 0
	for content := range bytes.Lines(text) {
		if number++; number > line {
			break
		} else if number < line-reach {
			continue
		}
		content, _, _ = bytes.Cut(content, []byte("#"))
		for _, slip := range slips {
			// JSON may be indented with tabs.
			if bytes.Contains(content, []byte(slip.mark)) && (slip.mark != "\t" || text[0] != '{') {
				at, advice = number, slip.advice
			}
		}
	}
	return at, advice
}
