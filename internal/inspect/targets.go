package inspect

import (
	"iter"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"waypost/resolver"
)

const targetLabel = "__meta_waypost_"

// TargetGroup is an item of Prometheus HTTP service discovery.
type TargetGroup struct {
	Targets []netip.AddrPort
	Labels  []resolver.Pair
}

// AppendJSON is written out because a map of labels for each of many instances
// takes several times as long.
func (g TargetGroup) AppendJSON(text []byte) []byte {
	// Quoting fails only for bad UTF-8, which it has then replaced.
	quote := func(s string) { text, _ = jsontext.AppendQuote(text, s) }
	text = append(text, `{"targets":[`...)
	for _, target := range g.Targets {
		text = append(target.AppendTo(append(text, '"')), `",`...)
	}
	text = append(text[:len(text)-1], `],"labels":{`...)
	for _, label := range g.Labels {
		quote(label.Key)
		text = append(text, ':')
		quote(label.Value)
		text = append(text, ',')
	}
	return append(text[:len(text)-1], "}}"...)
}

// Targets yields each served instance of the matching services, once for each
// merged name. It leaves out those with no port, which cannot be scraped.
func (in *Inspector) Targets(q Query) (iter.Seq[TargetGroup], error) {
	if !in.Entries.Ready() {
		// Prometheus keeps its last list on an error, and would drop every target missing from a partial one.
		return nil, faultf(Unavailable, "the catalog has not loaded")
	}
	groups, err := in.matching(q)
	if err != nil {
		return nil, err
	}
	return func(yield func(TargetGroup) bool) {
		for group := range groups {
			if !yieldTargets(group[0].name, in.served(group[0].name), yield) {
				return
			}
		}
	}, nil
}

// yieldTargets puts neighbours that have the same labels in one group.
func yieldTargets(name string, instances []resolver.Instance, yield func(TargetGroup) bool) bool {
	var group TargetGroup
	var last *resolver.Instance
	for i := range instances {
		instance := &instances[i]
		if len(instance.Ports) == 0 {
			continue
		}
		if last == nil || !sameLabels(last, instance) {
			if last != nil && !yield(group) {
				return false
			}
			group = TargetGroup{Labels: targetLabels(name, instance)}
		}
		group.Targets, last = append(group.Targets, instance.Endpoint()), instance
	}
	return last == nil || yield(group)
}

func sameLabels(a, b *resolver.Instance) bool {
	return a.Meta == b.Meta && a.Source == b.Source && a.Weight == b.Weight && a.Ports[0].Protocol == b.Ports[0].Protocol
}

func targetLabels(name string, instance *resolver.Instance) []resolver.Pair {
	labels := append(make([]resolver.Pair, 0, 6),
		resolver.Pair{Key: "service", Value: name},
		resolver.Pair{Key: targetLabel + "entry", Value: instance.Source.ID},
		resolver.Pair{Key: targetLabel + "protocol", Value: string(instance.Ports[0].Protocol)},
		resolver.Pair{Key: targetLabel + "weight", Value: formatWeight(instance.Weight)})
	for key, value := range instance.Meta.All() {
		labels = append(labels, resolver.Pair{Key: targetLabel + "metadata_" + strings.ReplaceAll(resolver.SafeLabel(key), "-", "_"), Value: value})
	}
	// Keys may repeat, or come out the same; their values are then joined.
	slices.SortStableFunc(labels, func(a, b resolver.Pair) int { return strings.Compare(a.Key, b.Key) })
	joined := labels[:1]
	for _, label := range labels[1:] {
		if last := &joined[len(joined)-1]; last.Key == label.Key {
			last.Value += "," + label.Value
		} else {
			joined = append(joined, label)
		}
	}
	return joined
}

func formatWeight(weight float32) string { return strconv.FormatFloat(float64(weight), 'g', -1, 32) }
