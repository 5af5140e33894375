package inspect_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"waypost/internal/inspect"
	"waypost/internal/inspect/inspecttest"
	"waypost/resolver"
)

// watch returns a function that gives what has come since its last call. Until then the watcher is blocked.
func watch(t *testing.T, f *inspecttest.Fixture, name string) func() []*inspect.Change {
	batches := make(chan []*inspect.Change)
	go func() {
		_ = f.Watch(t.Context(), name, func(batch []*inspect.Change) error {
			select {
			case batches <- batch:
				return nil
			case <-t.Context().Done():
				return context.Canceled
			}
		})
	}()
	synctest.Wait()
	return func() (changes []*inspect.Change) {
		for end := time.After(3 * time.Second); ; {
			select {
			case batch := <-batches:
				changes = append(changes, batch...)
			case <-end:
				return changes
			}
		}
	}
}

func TestWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := inspecttest.New()
		a := f.Entry("nacos/a")
		a.Put(service("orders", up("10.0.0.1:80"), up("10.0.0.2:80")))
		next := watch(t, f, "v1._version.Orders.nacos")
		a.Put(service("big-orders", up("10.0.0.9:80")))
		a.Put(service("orders", instance("10.0.0.2:80", resolver.Down), up("10.0.0.3:80")))
		changes := next()
		require.Len(t, changes, 1)
		require.Equal(t, []inspect.InstanceChange{
			{Kind: "removed", Address: "10.0.0.1:80"},
			{Kind: "changed", Address: "10.0.0.2:80", Detail: "status up -> down"},
			{Kind: "added", Address: "10.0.0.3:80"},
		}, changes[0].Instances)

		a.SetFreshness(resolver.Stale)
		require.Equal(t, "stale", next()[0].Message)
		a.Remove("orders")
		require.Equal(t, inspect.Removed, next()[0].Kind)
		require.Equal(t, inspect.Removed, f.Recent("orders", 1)[0].Kind)
	})
}

func TestSlowWatcherIsToldWhatItMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := inspecttest.New()
		a, next := f.Entry("nacos/a"), watch(t, f, "")
		for i := range 2050 {
			a.Put(service(fmt.Sprint("s", i), up("10.0.0.1:80")))
		}
		changes := next()
		require.Len(t, changes, 2049)
		require.Contains(t, changes[0].Message, "2 changes")
		require.Equal(t, "s2.nacos", changes[1].SourceName)
	})
}

func TestChangesAreBounded(t *testing.T) {
	f := inspecttest.New()
	source := f.Catalog.AddSource(resolver.Origin{ID: "nacos/a", Zone: "nacos"})
	source.Put(service("first", up("10.0.0.1:80")))
	require.Empty(t, f.Recent("", 10), "a first load is no news")
	source.SetFreshness(resolver.Live)
	var instances []resolver.Instance
	for i := range 25 {
		instances = append(instances, up(fmt.Sprintf("10.0.0.%d:80", i)))
	}
	source.Put(service("orders", instances...))
	require.Equal(t, 5, f.Recent("", 10)[0].More)
}

func TestChangeListsOnlyWhatDiffers(t *testing.T) {
	f := inspecttest.New()
	a := f.Entry("nacos/a")
	a.Put(service("orders", up("10.0.0.1:80"), instance("10.0.0.1:80", resolver.Down), up("10.0.0.2:80"), up("10.0.0.3:80"), up("10.0.0.4:80")))
	a.Put(service("orders", up("10.0.0.1:80"), instance("10.0.0.2:80", resolver.Down), up("10.0.0.3:80"), up("10.0.0.3:81")))
	require.Equal(t, []inspect.InstanceChange{
		{Kind: inspect.Changed, Address: "10.0.0.2:80", Detail: "status up -> down"},
		{Kind: inspect.Added, Address: "10.0.0.3:81"},
		{Kind: inspect.Removed, Address: "10.0.0.4:80"},
	}, f.Recent("", 1)[0].Instances, "10.0.0.1 lost only its second registration")
}

func TestChangesOfAServiceThatLostItsName(t *testing.T) {
	f := inspecttest.New()
	a := f.Entry("nacos/a")
	a.Put(service("orders", up("10.0.0.1:80")))
	a.Put(service("Orders", up("10.0.0.2:80")))
	given := list(t, f, inspect.Query{Search: "10.0.0.2"}).Services[0].Name
	require.NotEqual(t, orders, given)
	changes := f.Recent(given, 10)
	require.Len(t, changes, 1)
	require.Equal(t, "Orders.nacos", changes[0].SourceName)
}
