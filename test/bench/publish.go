package main

import (
	"bytes"
	"errors"
	"fmt"
	"html"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// figuresMark separates the written part of docs/performance.md from its tables.
const figuresMark = "<!-- The rest of this page is written by make bench BENCH=-publish. -->\n"

// draw plots the saved figures in bin/, and with publish puts them in the docs.
func draw(root string, publish bool) error {
	results, err := loadResults(filepath.Join(root, "bin", "bench.json"))
	if err != nil || len(results) == 0 {
		return err
	}
	picture := plot(results)
	if err := os.WriteFile(filepath.Join(root, "bin", "bench.svg"), picture, 0o600); err != nil || !publish {
		return err
	}
	path := filepath.Join(root, "docs", "performance.md")
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	written, _, _ := strings.Cut(string(page), figuresMark)
	return errors.Join(
		os.WriteFile(path, []byte(written+figuresMark+tables(results)), 0o600),
		os.WriteFile(filepath.Join(root, "docs", "images", "bench.svg"), picture, 0o600),
	)
}

func tables(results []result) string {
	var text strings.Builder
	for _, bench := range benchmarks {
		rows := slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.Benchmark != bench.name })
		if len(rows) == 0 {
			continue
		}
		fmt.Fprintf(&text, "\n### `%s`\n\n%s.\n\n| Figure | Waypost | Peer | Ratio | Target | |\n|---|---|---|---|---|---|\n",
			bench.name, bench.about)
		for _, row := range rows {
			fmt.Fprintf(&text, "| %s |\n", strings.ReplaceAll(strings.Join(row.cells(), " | "), "MISSED", "**missed**"))
		}
	}
	return text.String()
}

// panels are the headline comparisons: the rows of a benchmark whose names start so.
var panels = []struct{ title, benchmark, prefix string }{
	{"DNS over UDP, answers per CPU-second", "dns", "UDP"},
	{"DNS over TCP, answers per CPU-second", "dns", "TCP"},
	{"Picks per CPU-second", "picks", "one route, least"},
	{"Memory with 100,000 instances, MB (less is better)", "dns", "memory"},
}

// plot draws each panel as bars from zero, Waypost's first.
func plot(results []result) []byte {
	const width, labels, longest, line = 720, 130, 500, 24
	var body bytes.Buffer
	y := 0
	for _, panel := range panels {
		var bars []Row
		for _, r := range results {
			if r.Benchmark != panel.benchmark || !strings.HasPrefix(r.Name, panel.prefix) || r.Peer == "" {
				continue
			}
			if len(bars) == 0 {
				bars = append(bars, Row{Name: r.Name, Peer: "Waypost", PeerValue: r.Value})
			}
			if r.Name == bars[0].Name {
				bars = append(bars, r.Row)
			}
		}
		if len(bars) == 0 {
			continue
		}
		y += line + 8
		fmt.Fprintf(&body, `<text x="12" y="%d" font-weight="600">%s</text>`+"\n", y, panel.title)
		most := 0.0
		for _, bar := range bars {
			most = math.Max(most, bar.PeerValue)
		}
		for i, bar := range bars {
			y += line
			length, colour := int(longest*bar.PeerValue/most), "#a7b0ba"
			if i == 0 {
				colour = "#1f6feb"
			}
			fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text>`, labels-8, y, html.EscapeString(bar.Peer))
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%d" height="16" fill="%s"/>`, labels, y-13, length, colour)
			fmt.Fprintf(&body, `<text x="%d" y="%d">%s</text>`+"\n", labels+length+6, y, round(bar.PeerValue))
		}
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="14" fill="#1f2328">`+
		"\n"+`<rect width="100%%" height="100%%" fill="#fff"/>`+"\n%s</svg>\n", width, y+line, &body)
}
