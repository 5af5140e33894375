package cli

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"
	"golang.org/x/text/width"

	"waypost/internal/admin"
	"waypost/internal/printable"
)

// WantsColour reports whether output goes to a terminal whose user has not opted out.
func WantsColour(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// style is an ANSI graphic rendition.
type style string

const (
	plain  style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

// span is text in one style. All that is printed passes through one, which
// makes what registries sent harmless to a terminal.
type span struct {
	style style
	text  string
}

func (s style) of(text string) span { return span{s, printable.Text(text)} }

func (s style) f(format string, args ...any) span { return s.of(fmt.Sprintf(format, args...)) }

// number is a count, in a style only if it is not 0.
func (s style) number(n int) span {
	if n == 0 {
		s = plain
	}
	return span{s, strconv.Itoa(n)}
}

// columns is the width on a terminal, where Chinese characters take two.
func (s span) columns() int {
	n := utf8.RuneCountInString(s.text)
	if n == len(s.text) {
		return n
	}
	for _, r := range s.text {
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			n++
		}
	}
	return n
}

type printer struct {
	*bufio.Writer
	colour bool
}

func (c *Client) printer() printer { return printer{bufio.NewWriterSize(c.Out, 64<<10), c.Colour} }

// show prints an answer as JSON, or else through describe. It returns ErrNegative unless good.
func (c *Client) show(answer any, good bool, describe func(printer)) error {
	p := c.printer()
	if c.JSON {
		p.json(answer, jsontext.WithIndent("  "))
	} else {
		describe(p)
	}
	if err := p.Flush(); err != nil || good {
		return err
	}
	return ErrNegative
}

func (p printer) json(value any, options ...jsontext.Options) {
	_ = admin.Encode(p, value, append(options, jsontext.EscapeForHTML(false))...) // Flush gives the same error
}

// put ignores errors, which a bufio.Writer keeps for Flush.
func (p printer) put(text string) { _, _ = p.WriteString(text) }

func (p printer) span(s span) {
	if p.colour && s.style != plain && s.text != "" {
		p.put("\x1b[" + string(s.style) + "m" + s.text + "\x1b[0m")
	} else {
		p.put(s.text)
	}
}

func (p printer) line(spans ...span) {
	for _, s := range spans {
		p.span(s)
	}
	p.put("\n")
}

// widestColumn keeps one very long name from padding every row.
const widestColumn = 80

// table aligns rows under a heading; text/tabwriter would count colour codes as
// text. It calls cells twice for each row, which costs less than keeping them all.
func (p printer) table(heading string, rows int, cells func(n int, row []span) []span) {
	var titles []span
	for title := range strings.SplitSeq(heading, "|") {
		titles = append(titles, faint.of(title))
	}
	widths, buffer := make([]int, len(titles)), make([]span, 0, len(titles))
	eachRow := func(visit func(row []span)) {
		visit(titles)
		for n := range rows {
			visit(cells(n, buffer))
		}
	}
	eachRow(func(row []span) {
		for i, cell := range row {
			widths[i] = max(widths[i], min(cell.columns(), widestColumn))
		}
	})
	spaces := strings.Repeat(" ", widestColumn+2)
	eachRow(func(row []span) {
		for len(row) > 1 && row[len(row)-1].text == "" {
			row = row[:len(row)-1]
		}
		for i, cell := range row[:len(row)-1] {
			p.span(cell)
			p.put(spaces[:max(widths[i]-cell.columns(), 0)+2])
		}
		p.line(row[len(row)-1])
	})
}

// brief writes a duration in its largest unit.
func brief(d time.Duration) string {
	switch d = max(d, 0); {
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dd", d/(24*time.Hour))
	}
}
