package kubernetes

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"waypost/registries"
	"waypost/resolver"
)

type objectKey struct{ namespace, name string }

// table joins Services with their EndpointSlices, which arrive in any order.
type table struct {
	sink   registries.Sink
	family discoveryv1.AddressType

	mu sync.Mutex
	// live is false during the first read, when a service may lack some of its slices.
	live     bool
	services map[objectKey]*service
	// owners gives each slice's service, since an edit can move it to another.
	owners map[objectKey]objectKey
}

func newTable(sink registries.Sink, family discoveryv1.AddressType) *table {
	return &table{sink: sink, family: family, services: map[objectKey]*service{}, owners: map[objectKey]objectKey{}}
}

func (t *table) serviceChanged(object *corev1.Service, deleted bool) {
	if !t.sink.Wants(object.Name) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.edit(objectKey{object.Namespace, object.Name}, func(s *service) {
		s.spec = nil
		if !deleted {
			s.spec = newSpec(object)
		}
	})
}

func (t *table) sliceChanged(object *discoveryv1.EndpointSlice, deleted bool) {
	key := objectKey{object.Namespace, object.Name}
	owner := objectKey{object.Namespace, object.Labels[discoveryv1.LabelServiceName]}
	wanted := !deleted && t.sink.Wants(owner.name) && (t.family == "" || t.family == object.AddressType)
	remove := func(s *service) {
		s.slices = slices.DeleteFunc(s.slices, func(old slice) bool { return old.name == key.name })
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if previous, known := t.owners[key]; known && (!wanted || previous != owner) {
		delete(t.owners, key)
		t.edit(previous, remove)
	}
	if wanted {
		t.owners[key] = owner
		t.edit(owner, func(s *service) {
			remove(s)
			s.slices = append(s.slices, newSlice(object))
		})
	}
}

func (t *table) edit(key objectKey, change func(*service)) {
	s := t.services[key]
	if s == nil {
		s = &service{}
		t.services[key] = s
	}
	change(s)
	if s.spec == nil && len(s.slices) == 0 {
		delete(t.services, key)
	}
	if t.live {
		t.publish(key, s)
	}
}

// publishAll ends the first read.
func (t *table) publishAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, s := range t.services {
		t.publish(key, s)
	}
	t.live = true
	t.sink.Synced()
}

func (t *table) publish(key objectKey, s *service) {
	name := key.name + "." + key.namespace
	t.sink.Put(resolver.Service{
		Key: name, Name: key.name, Namespace: key.namespace, Names: []string{name}, Instances: s.instances(),
	})
}
