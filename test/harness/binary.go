package harness

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"waypost/test/peers"
)

// Root returns the top folder of the checkout.
func Root(t peers.TB) string {
	t.Helper()
	dir, err := root()
	must(t, err)
	return dir
}

var root = sync.OnceValues(func() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the checkout: %w", err)
	}
	return filepath.Dir(strings.TrimSpace(string(goMod))), nil
})

// Binary returns the program under test: $WAYPOST_BIN, or else one built from
// the checkout, once for each test process.
func Binary(t peers.TB) string {
	t.Helper()
	path, err := binary()
	must(t, err)
	return path
}

var binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("WAYPOST_BIN"); path != "" {
		return filepath.Abs(path)
	}
	dir, err := root()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "bin", "test", "waypost")
	return path, errors.Join(build(dir, path), dependOnSources(dir))
})

// build takes turns with other test processes, so that only the first links.
func build(root, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	lock, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", path, "waypost/cmd/waypost")
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build waypost: %w\n%s", err, output)
	}
	return nil
}

// dependOnSources opens each source folder. "go test" notes that, and so will
// not reuse a result from before the program changed.
func dependOnSources(root string) error {
	return fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (path == "bin" || path == "dist" || path == ".git") {
			return fs.SkipDir
		}
		return nil
	})
}

// Result is what a command printed and returned.
type Result struct {
	Stdout   string
	Stderr   string
	ExitCode int
}

// Run runs a waypost command to its end. Only failing to run it fails the test.
func Run(t peers.TB, args ...string) Result {
	t.Helper()
	return run(t, nil, args)
}

// Run runs a waypost command whose --admin is this server.
func (w *Waypost) Run(t peers.TB, args ...string) Result {
	t.Helper()
	return run(t, []string{"WAYPOST_ADMIN=" + w.AdminAddr}, args)
}

func run(t peers.TB, env, args []string) Result {
	t.Helper()
	program := Binary(t)
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("waypost %s: %v\n%s", strings.Join(args, " "), errors.Join(ctx.Err(), err), &stderr)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}
}
