package zookeeper

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"waypost/registries"
	"waypost/registries/dubbo"
)

const (
	// rulesRoot is in Dubbo's config centre, which does not move with the registry's root.
	rulesRoot  = "/dubbo/config/dubbo"
	ruleSuffix = ".configurators"
)

// ruleBook follows Dubbo's YAML override rules. Their keys are an application's
// name or "<interface>:<version>:<group>". One that cannot be read keeps its
// last good version, and status says so.
type ruleBook struct {
	zk   *session
	sink registries.Sink

	rules               map[string][]dubbo.Rule
	dirty, refused      map[string]bool
	relist, listRefused bool
}

func newRuleBook(z *session, sink registries.Sink) *ruleBook {
	return &ruleBook{
		zk: z, sink: sink, relist: true,
		rules: map[string][]dubbo.Rule{}, dirty: map[string]bool{}, refused: map[string]bool{},
	}
}

// of is safe for concurrent use between refreshes.
func (b *ruleBook) of(key string) []dubbo.Rule { return b.rules[key] }

func (b *ruleBook) touch(path string) {
	if path == rulesRoot {
		b.relist = true
	} else if name, ok := strings.CutPrefix(path, rulesRoot+"/"); ok {
		b.dirty[strings.TrimSuffix(name, ruleSuffix)] = true
	}
}

func (b *ruleBook) retryRefused() {
	b.relist = b.relist || b.listRefused
	maps.Copy(b.dirty, b.refused)
}

// refresh reads what was touched, and returns the applications and interfaces that it concerns.
func (b *ruleBook) refresh() (changed map[string]bool, err error) {
	if b.relist {
		if err := b.list(); err != nil {
			return nil, err
		}
	}
	keys := slices.Collect(maps.Keys(b.dirty))
	clear(b.dirty)
	documents, errs := make([][]byte, len(keys)), make([]error, len(keys))
	_ = inParallel(nodeReaders, len(keys), func(i int) error {
		documents[i], errs[i] = b.zk.data(rulesRoot + "/" + keys[i] + ruleSuffix)
		return nil
	})
	changed = map[string]bool{}
	for i, key := range keys {
		delete(b.refused, key)
		rules, err := dubbo.YAMLRules(documents[i])
		switch {
		case errors.Is(errs[i], zk.ErrNoNode):
			delete(b.rules, key)
		case refused(errs[i]):
			b.refused[key], err = true, errs[i]
		case errs[i] != nil:
			return nil, errs[i]
		case err != nil:
			b.rules[key] = b.of(key) // known, so that the next listing does not read it again
		default:
			b.rules[key] = rules
		}
		b.note(key+ruleSuffix, err)
		if err == nil {
			subject, _, _ := strings.Cut(key, ":")
			changed[subject] = true
		}
	}
	return changed, nil
}

func (b *ruleBook) list() error {
	names, err := orAwait(b.zk, rulesRoot, b.zk.children)
	if err != nil && !refused(err) {
		return err
	}
	b.relist, b.listRefused = false, err != nil
	b.note(rulesRoot, err)
	for _, name := range names {
		key, isRule := strings.CutSuffix(name, ruleSuffix)
		if _, known := b.rules[key]; isRule && !known { // a known one has a watch of its own
			b.dirty[key] = true
		}
	}
	return nil
}

func (b *ruleBook) note(topic string, err error) {
	text := ""
	if err != nil {
		text = fmt.Sprintf("Dubbo rules in %q are not followed: %v", topic, err)
	}
	b.sink.Note(topic, text)
}
