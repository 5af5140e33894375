package peers

import (
	"os"
	"path/filepath"
	"strings"
)

// Envoy is an Envoy with one worker.
type Envoy struct {
	*Process
	adminFile string
}

// StartEnvoy runs a YAML bootstrap, which should bind loopback ports only, and
// waits until its listeners serve. Its admin port may be 0.
func StartEnvoy(t TB, bootstrap string, options ...Option) *Envoy {
	t.Helper()
	e := &Envoy{adminFile: filepath.Join(t.TempDir(), "admin")}
	e.Process = Start(t, Command{
		Args: []string{
			Binary(t, "envoy"), "-c", WriteFile(t, "envoy.yaml", bootstrap),
			"--concurrency", "1", "--disable-hot-restart", "--admin-address-path", e.adminFile,
		},
		Ready: func(p *Process) error {
			if err := Logged("starting workers")(p); err != nil {
				return err
			}
			if addr := e.AdminAddr(); addr != "" {
				return Responds("http://" + addr + "/ready")(p)
			}
			return nil
		},
	}, options...)
	return e
}

// AdminAddr returns the address of Envoy's admin API, or "" if it has none.
func (e *Envoy) AdminAddr() string {
	addr, _ := os.ReadFile(e.adminFile) // absent without an admin API
	return strings.TrimSpace(string(addr))
}

// Admin returns a page of Envoy's admin API, such as "/clusters".
func (e *Envoy) Admin(t TB, path string) string {
	t.Helper()
	return string(newAPI("http://"+e.AdminAddr()).Do(t, "GET", path, nil))
}
