package registries

import "time"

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
