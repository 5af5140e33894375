package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
)

// Row is one figure, alone or beside a peer's from the same run.
type Row struct {
	Name      string  `json:"name"`
	Unit      string  `json:"unit"`
	Value     float64 `json:"value"`
	Peer      string  `json:"peer,omitempty"`
	PeerValue float64 `json:"peerValue,omitempty"`
	// Target bounds Value/PeerValue, or Value itself if there is no peer.
	Target Target `json:"target,omitzero"`
}

// Target is a bound on a figure. The zero value is none.
type Target struct {
	Relation string  `json:"relation"`
	Bound    float64 `json:"bound"`
}

// AtLeast is a target for a figure where more is better.
func AtLeast(bound float64) Target { return Target{">=", bound} }

// AtMost is a target for a figure where less is better.
func AtMost(bound float64) Target { return Target{"<=", bound} }

// result is a judged row, as the JSON file holds it.
type result struct {
	Benchmark string `json:"benchmark"`
	Row
	Ratio   float64   `json:"ratio,omitempty"`
	Verdict string    `json:"verdict,omitempty"`
	Taken   time.Time `json:"taken"`
}

type report struct {
	benchmark string

	mu      sync.Mutex // guards results, which Ctrl-C prints at any time
	results []result
}

// Report adds a row to the table that is printed and saved at the end.
func (b *B) Report(row Row) {
	r := result{Benchmark: b.report.benchmark, Row: row, Taken: time.Now().UTC().Truncate(time.Second)}
	judged := row.Value
	if row.Peer != "" {
		r.Ratio = row.Value / row.PeerValue
		judged = r.Ratio
	}
	if sum := judged + row.PeerValue; math.IsNaN(sum) || math.IsInf(sum, 0) {
		b.Fatalf("%s: cannot judge %v beside %v", row.Name, row.Value, row.PeerValue)
	}
	r.Verdict = row.Target.judge(judged)

	b.report.mu.Lock()
	defer b.report.mu.Unlock()
	b.report.results = append(b.report.results, r)
}

func (t Target) judge(figure float64) string {
	switch {
	case t == Target{}:
		return ""
	case t == AtLeast(t.Bound) && figure >= t.Bound, t == AtMost(t.Bound) && figure <= t.Bound:
		return "met"
	default:
		return "MISSED"
	}
}

func (r *report) print(w io.Writer) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.results) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  FIGURE\tWAYPOST\tPEER\tRATIO\tTARGET\t")
	for _, row := range r.results {
		fmt.Fprintf(table, "  %s\n", strings.Join(row.cells(), "\t"))
	}
	return table.Flush()
}

// cells are the figure's name and value, the peer's, the ratio, the target and the verdict.
func (r result) cells() []string {
	var peer, ratio, target string
	unit := " " + r.Unit
	if r.Peer != "" {
		peer, ratio, unit = r.Peer+" "+round(r.PeerValue), fmt.Sprintf("%.2fx", r.Ratio), "x"
	}
	if r.Verdict != "" {
		target = fmt.Sprintf("%s %v%s", r.Target.Relation, r.Target.Bound, unit)
	}
	return []string{r.Name, round(r.Value) + " " + r.Unit, peer, ratio, target, r.Verdict}
}

// round keeps three significant digits, and any more before the point.
func round(figure float64) string {
	if math.Abs(figure) >= 100 {
		return strconv.FormatFloat(figure, 'f', 0, 64)
	}
	return strconv.FormatFloat(figure, 'g', 3, 64)
}

// save replaces this benchmark's rows in a file, and keeps those of the others.
func (r *report) save(path string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.results) == 0 {
		return nil
	}
	all, err := loadResults(path)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(old result) bool { return old.Benchmark == r.benchmark })
	text, err := json.MarshalIndent(append(all, r.results...), "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o600)
}

func loadResults(path string) (all []result, err error) {
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &all)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return all, nil
}
