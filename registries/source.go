// Package registries keeps the catalog in step with the configured registries.
// A registry type supplies a Source; everything that the types share is here.
package registries

import (
	"context"

	"waypost/resolver"
)

// Source turns one registry's protocol into services.
type Source interface {
	// Watch is one connection to the registry. It reads everything, calls
	// Synced or Replace, and then reports changes until ctx ends or it can no
	// longer vouch for the view. It then returns the cause, and does not retry:
	// the reconciler keeps the last good view, waits, and calls Watch again.
	// It must also return if it sees that the registry has lost its data.
	//
	// Calls never overlap, and all goroutines and sockets are gone on return.
	Watch(ctx context.Context, sink Sink) error
}

// Sink takes what one call of Watch reads. It is safe for concurrent use and
// applies each call before it returns. It copies instances, so the source may
// reuse them, and unchanged services cost little.
type Sink interface {
	// Put reports whole services. One with no instances is a confirmed removal,
	// and needs only its Key.
	Put(services ...resolver.Service)
	// Synced says that every service has been Put since Watch began: any other is gone.
	Synced()
	// Replace reports the whole view at once, and counts as Synced.
	Replace(services []resolver.Service)
	// Keep says that one service cannot be read although the registry can. Its
	// last good view stays, and status shows the cause until its next Put. A key
	// that ends in "/" stands for all the keys directly beneath it.
	// If there is no last good view, the names within reach, if known, are not ready.
	Keep(key string, reach *resolver.Reach, cause error)
	// Note shows a remark in status until the topic's text is set to "".
	Note(topic, text string)
	// Alive records a successful read that brought no change.
	Alive()
	// Wants applies include and exclude to a Service.Name, so that a source can
	// skip subscribing. The sink drops unwanted services in any case.
	Wants(name string) bool
}
