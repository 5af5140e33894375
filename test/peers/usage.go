package peers

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// CPUTime returns the user and system time of the current run. Like RSS it
// needs Linux and leaves out child processes.
func (p *Process) CPUTime(t TB) time.Duration {
	t.Helper()
	// The clock that clock_getcpuclockid(3) names. /proc counts in steps of 10 ms.
	const scheduledTime = 2
	var spent unix.Timespec
	must(t, unix.ClockGettime(int32(^p.PID()<<3|scheduledTime), &spent))
	return time.Duration(spent.Nano())
}

// RSS returns the resident memory in bytes.
func (p *Process) RSS(t TB) int64 {
	t.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.PID()))
	must(t, err)
	var size, resident int64
	_, err = fmt.Sscan(string(text), &size, &resident)
	must(t, err)
	return resident * int64(os.Getpagesize())
}
