package inspect

import (
	"iter"
	"strconv"
	"strings"

	"waypost/resolver"
)

const targetLabel = "__meta_waypost_"

// TargetGroup is an item of Prometheus HTTP service discovery.
type TargetGroup struct {
	Targets []string          `json:"targets"`
	Labels  map[string]string `json:"labels"`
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
		group.Targets, last = append(group.Targets, instance.Endpoint().String()), instance
	}
	return last == nil || yield(group)
}

func sameLabels(a, b *resolver.Instance) bool {
	return a.Meta == b.Meta && a.Source == b.Source && a.Weight == b.Weight && a.Ports[0].Protocol == b.Ports[0].Protocol
}

func targetLabels(name string, instance *resolver.Instance) map[string]string {
	labels := map[string]string{
		"service":                name,
		targetLabel + "entry":    instance.Source.ID,
		targetLabel + "protocol": string(instance.Ports[0].Protocol),
		targetLabel + "weight":   formatWeight(instance.Weight),
	}
	for key, value := range metadata(instance.Meta) {
		labels[targetLabel+"metadata_"+strings.ReplaceAll(resolver.SafeLabel(key), "-", "_")] = value
	}
	return labels
}

func formatWeight(weight float32) string { return strconv.FormatFloat(float64(weight), 'g', -1, 32) }
