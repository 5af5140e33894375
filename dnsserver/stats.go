package dnsserver

// Stats holds counters since the start, and two gauges.
type Stats struct {
	// UDPQueries and TCPQueries count every message received.
	UDPQueries, TCPQueries uint64
	// Replies counts by response code, such as "NOERROR".
	Replies map[string]uint64
	// Truncated counts UDP replies with TC set.
	Truncated uint64
	// Oversize counts TCP replies that were cut to 65,535 bytes.
	Oversize uint64
	// Dropped counts messages that got no reply: responses and runts.
	Dropped uint64
	// Prohibited counts queries from clients outside the allowed ranges.
	Prohibited uint64
	// CacheMisses counts replies that had to be packed.
	CacheMisses uint64
	// Evicted counts TCP connections closed to make room for a new one.
	Evicted uint64
	// Connections is the number of open TCP connections.
	Connections int
	// CacheBytes is the size of the packed answers held.
	CacheBytes int
}
