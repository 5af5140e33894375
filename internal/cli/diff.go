package cli

import (
	"context"
	"net/url"
	"strconv"
	"strings"

	"waypost/internal/inspect"
)

// Diff prints how two entries or two services differ. The answer is negative on drift.
func (c *Client) Diff(ctx context.Context, a, b string, withMetadata bool) error {
	var d inspect.Diff
	if err := c.get(ctx, "/v1/diff", url.Values{"a": {a}, "b": {b}, "metadata": {strconv.FormatBool(withMetadata)}}, &d); err != nil {
		return err
	}
	return c.show(d, !d.Drift, func(p printer) {
		for _, warning := range d.Warnings {
			p.line(yellow.of("Warning: " + warning))
		}
		p.diffItems(red.f("Only in %s:", d.A), d.OnlyInA)
		p.diffItems(green.f("Only in %s:", d.B), d.OnlyInB)
		p.diffItems(yellow.f("Different (%s -> %s):", d.A, d.B), d.Different)
		if d.Drift {
			p.line(bold.of("Drift: "), plain.f("%d only in %s, %d only in %s, %d different, %d the same.",
				len(d.OnlyInA), d.A, len(d.OnlyInB), d.B, len(d.Different), d.Same))
		} else {
			p.line(green.of("No drift: "), plain.f("%s and %s agree on %s.", d.A, d.B, inspect.Count(d.Same, "address", "addresses")))
		}
	})
}

func (p printer) diffItems(title span, items []inspect.DiffItem) {
	if len(items) == 0 {
		return
	}
	heading, skip := "SERVICE|INSTANCE|", 0
	if items[0].Service == "" {
		heading, skip = "INSTANCE|", 1
	}
	last := "STATUS"
	rows := make([][]span, len(items))
	for i, item := range items {
		detail := item.Status
		if len(item.Differences) > 0 {
			var parts []string
			for _, difference := range item.Differences {
				parts = append(parts, difference.String())
			}
			detail, last = strings.Join(parts, ", "), "DIFFERENCE"
		}
		rows[i] = []span{plain.of(item.Service), plain.of(item.Address), plain.of(detail)}[skip:]
	}
	p.line(title)
	p.table(heading+last, rows)
	p.line()
}
