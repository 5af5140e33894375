package registries

import (
	"fmt"
	"time"

	"waypost/resolver"
)

// Limits on what one entry may supply. A read past one is refused whole, and
// the last good view stays.
const (
	MaxServices   = 1_000_000
	MaxInstances  = 2_000_000
	MaxReplyBytes = 1 << 30
	maxValueBytes = 16 << 20
)

// Limits on one service and one instance. Past them, only that one is skipped.
const (
	maxNameBytes     = 1024
	maxMetadataBytes = 64 << 10
	maxPorts         = 1024
)

const (
	// DefaultGrace is how long most types hold removals: longer than clients
	// take to register again with a registry that restarted empty.
	DefaultGrace = 30 * time.Second

	defaultStaleAfter = time.Hour
)

func (m *mirror) checkLimits(batch []resolver.Service) error {
	services, instances := m.source.Len(), m.counts.all
	for i := range batch {
		if record := m.source.Get(batch[i].Key); record != nil {
			services--
			instances -= len(record.Instances)
		}
		if len(batch[i].Instances) > 0 && m.filter.wants(batch[i].Name) {
			services++
			instances += len(batch[i].Instances)
		}
	}
	switch {
	case services > MaxServices:
		return fmt.Errorf("%d services is past the limit of %d for one entry", services, MaxServices)
	case instances > MaxInstances:
		return fmt.Errorf("%d instances is past the limit of %d for one entry", instances, MaxInstances)
	}
	return nil
}
