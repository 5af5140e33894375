package peers

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// clockTick is the unit of times in /proc, fixed by Linux's ABI.
const clockTick = 10 * time.Millisecond

// CPUTime returns the user and system time of the current run, in steps of
// 10 ms. Like RSS it needs Linux and leaves out child processes.
func (p *Process) CPUTime(t TB) time.Duration {
	t.Helper()
	const utime, stime = 14, 15
	stat := p.stat(t)
	return time.Duration(stat[utime]+stat[stime]) * clockTick
}

// RSS returns the resident memory in bytes.
func (p *Process) RSS(t TB) int64 {
	t.Helper()
	const rss = 24
	return p.stat(t)[rss] * int64(os.Getpagesize())
}

// stat returns the fields of /proc/PID/stat, indexed as in proc(5).
func (p *Process) stat(t TB) []int64 {
	t.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID()))
	must(t, err)
	// Field 2 is the name in parentheses, which may hold spaces.
	afterName := string(text[strings.LastIndexByte(string(text), ')')+1:])
	fields := make([]int64, 3)
	for field := range strings.FieldsSeq(afterName) {
		n, _ := strconv.ParseInt(field, 10, 64) // the state is a letter
		fields = append(fields, n)
	}
	return fields
}
