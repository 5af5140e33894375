package peers

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// startLimit is generous because a JVM on a busy machine needs it.
	startLimit = 3 * time.Minute
	// stopLimit covers a graceful drain.
	stopLimit = 30 * time.Second
	// logTail is how many bytes of a log a failed test shows.
	logTail = 6000
)

// Command describes a program to run as a [Process].
type Command struct {
	Name string   // in messages; by default the program's
	Args []string // the program, then its arguments
	Env  []string // added to our own environment
	CPUs string   // cores to pin it to, as taskset takes them; empty for any

	// DataDir, if set, is what [Process.Wipe] empties.
	DataDir string
	// Ready, if set, is called after each start until it returns nil.
	Ready func(*Process) error
}

// An Option adjusts the command of a peer.
type Option func(*Command)

// WithEnv adds "KEY=value" pairs to a peer's environment.
func WithEnv(pairs ...string) Option {
	return func(c *Command) { c.Env = append(c.Env, pairs...) }
}

// WithArgs adds arguments to a peer's command line.
func WithArgs(args ...string) Option {
	return func(c *Command) { c.Args = append(c.Args, args...) }
}

// Process is a program that can be stopped and started again. It is killed when
// its test ends and, on Linux, when the test process dies.
type Process struct {
	command Command
	dir     string // its working folder, which also holds the log
	current atomic.Pointer[run]
}

// run is one life of a Process.
type run struct {
	cmd      *exec.Cmd
	logStart int
	exited   chan struct{}
}

// Start runs a command and waits until it is ready. If the test fails, the end
// of its output is logged.
func Start(t TB, command Command, options ...Option) *Process {
	t.Helper()
	for _, option := range options {
		option(&command)
	}
	command.Name = cmp.Or(command.Name, filepath.Base(command.Args[0]))
	if command.CPUs != "" {
		command.Args = append([]string{"taskset", "-c", command.CPUs}, command.Args...)
	}
	p := &Process{command: command, dir: t.TempDir()}
	t.Cleanup(func() {
		p.Kill()
		if log := p.Log(); t.Failed() && log != "" {
			t.Logf("output of %s:\n%s", command.Name, log[max(0, len(log)-logTail):])
		}
	})
	p.Restart(t)
	return p
}

// Restart kills the process if it is running, starts it on the same ports with
// whatever data it saved, and waits until it is ready.
func (p *Process) Restart(t TB) {
	t.Helper()
	p.Kill()
	must(t, p.launch())
	if p.command.Ready == nil {
		return
	}
	Eventually(t, startLimit, func() error {
		t.Helper()
		err := p.command.Ready(p)
		if err == nil {
			return nil
		}
		if !p.Running() {
			t.Fatalf("%s ended during start-up: %v", p.command.Name, p.current.Load().cmd.ProcessState)
		}
		return fmt.Errorf("%s is not ready: %w", p.command.Name, err)
	})
}

// RestartEmpty is Restart with the saved data lost.
func (p *Process) RestartEmpty(t TB) {
	t.Helper()
	p.Wipe(t)
	p.Restart(t)
}

// Wipe kills the process and deletes its saved data.
func (p *Process) Wipe(t TB) {
	t.Helper()
	p.Kill()
	if dir := p.command.DataDir; dir != "" {
		must(t, os.RemoveAll(dir))
		must(t, os.Mkdir(dir, 0o700))
	}
}

func (p *Process) launch() error {
	log, err := os.OpenFile(p.logPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := exec.Command(p.command.Args[0], p.command.Args[1:]...)
	cmd.Dir = p.dir
	cmd.Env = append(os.Environ(), p.command.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = childAttributes()
	r := &run{cmd: cmd, logStart: len(p.Log()), exited: make(chan struct{})}

	started := make(chan error)
	go func() {
		// The parent-death signal follows the thread that forked, so keep it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(r.exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // the outcome is in cmd.ProcessState
		}
	}()
	if err := <-started; err != nil {
		return fmt.Errorf("start %s: %w", p.command.Name, err)
	}
	p.current.Store(r)
	return nil
}

// PID returns the id of the latest run.
func (p *Process) PID() int { return p.current.Load().cmd.Process.Pid }

// Running reports whether the process is alive, paused or not.
func (p *Process) Running() bool {
	r := p.current.Load()
	if r == nil {
		return false
	}
	select {
	case <-r.exited:
		return false
	default:
		return true
	}
}

// Signal signals the process and its children, if it is running.
func (p *Process) Signal(signal syscall.Signal) {
	if p.Running() {
		_ = syscall.Kill(-p.PID(), signal) // fails only if it has just ended
	}
}

// Pause freezes the process: its connections stay open but fall silent.
func (p *Process) Pause() { p.Signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (p *Process) Resume() { p.Signal(syscall.SIGCONT) }

// Kill ends the process at once, as a crash would.
func (p *Process) Kill() {
	if r := p.current.Load(); r != nil {
		p.Signal(syscall.SIGKILL)
		<-r.exited
	}
}

// Stop sends SIGTERM and returns the exit code, as Wait does.
func (p *Process) Stop() int {
	p.Signal(syscall.SIGTERM)
	p.Resume()
	return p.Wait(stopLimit)
}

// Wait waits for the process to end, killing it after limit. It returns the
// exit code, or -1 if a signal ended it.
func (p *Process) Wait(limit time.Duration) int {
	r := p.current.Load()
	select {
	case <-r.exited:
	case <-time.After(limit):
		p.Kill()
	}
	return r.cmd.ProcessState.ExitCode()
}

// Log returns the standard output and error of every run so far.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.logPath()) // absent until the first start
	return string(text)
}

func (p *Process) logPath() string { return filepath.Join(p.dir, "output.log") }

// Logged returns a [Command.Ready] check that the latest run has printed text.
func Logged(text string) func(*Process) error {
	return func(p *Process) error {
		log := p.Log()
		if !strings.Contains(log[min(len(log), p.current.Load().logStart):], text) {
			return fmt.Errorf("no %q in its output", text)
		}
		return nil
	}
}
