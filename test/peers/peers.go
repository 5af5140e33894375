// Package peers starts the real servers that Waypost is tested and measured
// against. install.sh, in this folder, installs them.
//
// Every peer listens on loopback, on ports of its own, and is stopped when its
// test ends. Functions that take a [TB] fail the test on an error; wrap them in
// [Try] where failure is expected.
package peers

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// TB is the part of testing.TB that peers need, so that benchmarks and the
// fault run can use them too. Fatalf must not return.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
	Failed() bool
	Cleanup(func())
	TempDir() string
}

// Binary returns the path of an installed program or jar. A missing one fails
// the test, because a skipped test would pass for a passed one.
func Binary(t TB, name string) string {
	t.Helper()
	path := filepath.Join(installDir(), "bin", name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%s is not installed; run: test/peers/install.sh %s (%v)", name, name, err)
	}
	return path
}

// installDir mirrors install.sh, which is why it is not os.UserCacheDir.
func installDir() string {
	if dir := os.Getenv("WAYPOST_PEERS"); dir != "" {
		return dir
	}
	if dir := os.Getenv("XDG_CACHE_HOME"); dir != "" {
		return filepath.Join(dir, "waypost-peers")
	}
	return filepath.Join(os.Getenv("HOME"), ".cache", "waypost-peers")
}

// WriteFile writes a file in a new temporary folder and returns its path.
func WriteFile(t TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Eventually calls check until it returns nil, and fails the test with its
// last error if that takes longer than limit.
func Eventually(t TB, limit time.Duration, check func() error) {
	t.Helper()
	began := time.Now()
	for {
		err := check()
		if err == nil {
			return
		}
		waited := time.Since(began)
		if waited > limit {
			t.Fatalf("after %v: %v", limit, err)
		}
		// Pausing a tenth of the time so far makes us at most a tenth late.
		time.Sleep(min(max(waited/10, time.Millisecond), 100*time.Millisecond))
	}
}

// Try runs f and returns as an error what would have failed the test. It suits
// calls to a peer that may be down, and calls from other goroutines.
func Try(t TB, f func(t TB)) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case attemptFailure:
			err = r.err
		default:
			panic(r)
		}
	}()
	f(attempt{t})
	return nil
}

type attempt struct{ TB }

type attemptFailure struct{ err error }

func (attempt) Fatalf(format string, args ...any) {
	panic(attemptFailure{fmt.Errorf(format, args...)})
}

func must(t TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
