package zookeeper

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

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
	paths := make([]string, len(keys))
	for i, key := range keys {
		paths[i] = rulesRoot + "/" + key + ruleSuffix
	}
	changed = map[string]bool{}
	return changed, b.zk.eachData(paths, func(i int, node reply) error {
		err := b.update(keys[i], node)
		if b.note(keys[i]+ruleSuffix, err); err == nil {
			subject, _, _ := strings.Cut(keys[i], ":")
			changed[subject] = true
		}
		return nil
	})
}

// update returns why a rule cannot be followed.
func (b *ruleBook) update(key string, node reply) error {
	delete(b.refused, key)
	switch {
	case errors.Is(node.err, errNoNode):
		delete(b.rules, key)
		return nil
	case node.err != nil:
		b.refused[key] = true
		return node.err
	}
	rules, err := dubbo.YAMLRules(node.data)
	if err != nil {
		rules = b.of(key) // known, so that the next listing does not read it again
	}
	b.rules[key] = rules
	return err
}

func (b *ruleBook) list() error {
	names, err := b.zk.childrenOrAwait(rulesRoot)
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
