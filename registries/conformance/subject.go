// Package conformance is the one suite that every source passes, against its
// real server and against its fake. It drives a real reconciler and catalog.
package conformance

import (
	"testing"

	"waypost/registries"
	"waypost/test/peers"
)

// Subject is a source under test.
type Subject struct {
	Type registries.Type
	// Start returns a running, empty registry. It is called twice: most cases
	// share one registry, and the case that restarts it has its own.
	Start func(t *testing.T) *Registry
	// Cannot names the cases that this kind of registry cannot produce, each
	// with the reason. Every other case fails if its function is missing.
	Cannot map[Case]string
}

// Registry is a running registry. Its functions are called from parallel cases,
// each with service names of its own: lower-case letters, digits and hyphens.
type Registry struct {
	// Addr is the host:port that the source's proxy forwards to.
	Addr string
	// Proxy, if set, starts that proxy instead.
	Proxy func(t peers.TB) *peers.Proxy
	// Entry returns the config for a comma list of host:port. It should poll quickly.
	// The suite sets Name, Include and RemovalGrace.
	Entry func(t *testing.T, servers string) (registries.Common, registries.Settings)
	// RefusedEntry is Entry with credentials that the registry refuses.
	RefusedEntry func(t *testing.T, servers string) (registries.Common, registries.Settings)
	// Register adds an instance, or replaces the one with the same ID.
	Register   func(t *testing.T, service string, instance Instance)
	Deregister func(t *testing.T, service string, instance Instance)
	// RegisterBad adds a registration that the registry accepts and Waypost must skip.
	RegisterBad func(t *testing.T, service string)
	// RestartEmpty returns when the registry is back on the same address with no data.
	RestartEmpty func(t *testing.T)
	// Name gives the source name of a service; by default its merged name in the namespace "default" is used.
	Name func(service string) string
}

// Instance is a registration. Nothing dials it.
type Instance struct {
	// ID is unique in the service, and fixed to one IP and port.
	ID   string
	IP   string
	Port int
	// Version is to be registered as the metadata "version".
	Version string
	// Down marks the instance unhealthy or disabled, whichever the registry offers.
	Down bool
}

// Case is one part of the suite.
type Case string

// The cases.
const (
	Lifecycle          Case = "add change remove"
	MarkDown           Case = "mark down"
	BadInstance        Case = "bad instance"
	Unreachable        Case = "unreachable"
	Silent             Case = "silent"
	RestartedEmpty     Case = "restarted empty"
	CredentialsRefused Case = "credentials refused"
	FirstServerDead    Case = "first server dead"
	CleanStop          Case = "clean stop"
)

// Run runs every case, in parallel. The silent case takes as long as the source
// needs to notice silence; a quick suite may leave it to the real server.
func Run(t *testing.T, subject Subject) {
	shared := subject.Start(t)
	// The cases mostly wait, so they are not held to one per core as t.Parallel would hold them.
	done := make(chan struct{})
	for name, run := range cases {
		go func() {
			defer func() { done <- struct{}{} }()
			if reason, cannot := subject.Cannot[name]; cannot {
				t.Logf("%s does not apply: %s", name, reason)
				return
			}
			t.Run(string(name), func(t *testing.T) {
				registry := shared
				if name == RestartedEmpty {
					registry = subject.Start(t)
				}
				run(newTrial(t, subject.Type, registry, name))
			})
		}()
	}
	for range cases {
		<-done
	}
}
