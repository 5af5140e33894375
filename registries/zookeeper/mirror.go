package zookeeper

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"waypost/registries"
	"waypost/resolver"
)

// mirror follows the registry through one session. It works in rounds: each
// reads again what the events since the last have named.
type mirror struct {
	*source
	zk    *session
	sink  registries.Sink
	rules *ruleBook

	folders    map[string]map[string]*folder // by root, then name
	dirtyRoots map[string]bool
	dirty      map[*folder]bool
	// gone is reported at the end of a round, so that the sink can tell a mass disappearance.
	gone  []resolver.Service
	sweep bool
}

func newMirror(s *source, z *session, sink registries.Sink) *mirror {
	m := &mirror{
		source: s, zk: z, sink: sink, rules: newRuleBook(z, sink),
		folders: map[string]map[string]*folder{}, dirtyRoots: map[string]bool{s.dubboRoot: true}, dirty: map[*folder]bool{},
	}
	maps.Copy(m.dirtyRoots, s.roots)
	for root := range m.dirtyRoots {
		m.folders[root] = map[string]*folder{}
	}
	return m
}

func (m *mirror) run(ctx context.Context) error {
	if err := m.round(ctx); err != nil {
		return err
	}
	if err := m.allRefused(); err != nil {
		return err
	}
	ticker := time.NewTicker(m.retry)
	defer ticker.Stop()
	for m.sweep = true; ; {
		m.report()
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-m.zk.changed:
			for path := range m.zk.takeEvents() {
				m.touch(path)
			}
		case <-ticker.C:
			m.sink.Alive() // the library's pings vouch for the connection
			m.rules.retryRefused()
			m.markIf(func(f *folder) bool { return f.retry })
		}
		if err := m.round(ctx); err != nil {
			return err
		}
	}
}

// allRefused catches a wrong password, which ZooKeeper accepts, where the roots are open to all.
func (m *mirror) allRefused() (cause error) {
	for f := range m.all {
		if len(f.keys) > 0 {
			return nil
		}
		if errors.Is(f.unreadable, zk.ErrNoAuth) {
			cause = f.unreadable
		}
	}
	return cause
}

// touch marks what an event on a path puts in doubt.
func (m *mirror) touch(path string) {
	m.rules.touch(path)
	if rest, ok := strings.CutPrefix(path, m.revisionsRoot()+"/"); ok {
		application, _, _ := strings.Cut(rest, "/")
		m.markApplication(application)
	}
	for root, folders := range m.folders {
		if path == root || path == "" {
			m.dirtyRoots[root] = true
		} else if rest, ok := strings.CutPrefix(path, root+"/"); ok {
			name, node, _ := strings.Cut(rest, "/")
			if f := folders[name]; f != nil {
				delete(f.nodes, node)
				m.dirty[f] = true
			}
		}
	}
}

func (m *mirror) markApplication(name string) {
	for root := range m.roots {
		if f := m.folders[root][name]; f != nil {
			f.nodes, m.dirty[f] = nil, true
		}
	}
}

func (m *mirror) markIf(doubtful func(*folder) bool) {
	for f := range m.all {
		if doubtful(f) {
			m.dirty[f] = true
		}
	}
}

func (m *mirror) round(ctx context.Context) error {
	changed, err := m.rules.refresh(ctx)
	if err != nil {
		return err
	}
	if len(changed) > 0 {
		m.markIf(func(f *folder) bool {
			if changed[f.iface()] || slices.ContainsFunc(f.applications, func(name string) bool { return changed[name] }) {
				f.nodes = nil
				return true
			}
			return false
		})
	}
	// Roots go first: a folder found missing later is then covered by its root's watch.
	for root := range m.dirtyRoots {
		if err := m.list(root); err != nil {
			return err
		}
	}
	clear(m.dirtyRoots)
	return m.readDirty(ctx)
}
