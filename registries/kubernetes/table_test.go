package kubernetes

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"waypost/internal/kubeapi/kubetest"
	"waypost/registries"
	"waypost/resolver"
)

// view is a sink that keeps each service as lines of text.
type view struct {
	registries.Sink
	services map[string][]string
}

func (v *view) Wants(name string) bool { return name != "unwanted" }
func (v *view) Synced()                {}

func (v *view) Put(services ...resolver.Service) {
	for _, s := range services {
		delete(v.services, s.Key)
		for _, i := range s.Instances {
			words := []string{i.Host, i.Status.String()}
			for _, p := range i.Ports {
				words = append(words, fmt.Sprintf("%s:%d/%s", p.Name, p.Number, p.Protocol))
			}
			for key, value := range i.Meta.All() {
				words = append(words, key+"="+value)
			}
			v.services[s.Key] = append(v.services[s.Key], strings.Join(words, " "))
		}
	}
}

func liveTable(family discoveryv1.AddressType) (*table, *view) {
	v := &view{services: map[string][]string{}}
	t := newTable(v, family)
	t.publishAll()
	return t, v
}

func (t *table) apply(object kubetest.Object, deleted bool) {
	switch object := object.(type) {
	case *corev1.Service:
		t.serviceChanged(object, deleted)
	case *discoveryv1.EndpointSlice:
		t.sliceChanged(object, deleted)
	}
}

func with[T any](object T, edit func(T)) T {
	edit(object)
	return object
}

func TestJoin(t *testing.T) {
	type objects = []kubetest.Object
	type slice = *discoveryv1.EndpointSlice
	orders := kubetest.Service("shop", "orders", nil, "http")
	part := func(name string, addresses ...string) slice {
		return kubetest.Slice("shop", "orders", name, 8080, addresses...)
	}
	pod := func(address string, ready, serving, terminating bool) slice {
		return with(part(fmt.Sprint(address, ready), address), func(s slice) {
			s.Endpoints[0].Conditions = kubetest.Conditions(ready, serving, terminating)
		})
	}
	for name, c := range map[string]struct {
		family  discoveryv1.AddressType
		objects objects
		want    []string
	}{
		"slices join without duplicates": {
			objects: objects{orders, part("a", "10.0.0.1", "10.0.0.2", "10.0.0.1"), part("b", "10.0.0.2"), part("empty")},
			want:    []string{"10.0.0.1 up http:8080/http", "10.0.0.2 up http:8080/http"},
		},
		"the ready copy wins": {
			objects: objects{orders, pod("10.0.0.1", false, false, false), pod("10.0.0.1", true, true, false)},
			want:    []string{"10.0.0.1 up http:8080/http"},
		},
		"one name with two numbers": {
			objects: objects{orders, part("a", "10.0.0.1"), kubetest.Slice("shop", "orders", "b", 9090, "10.0.0.1")},
			want:    []string{"10.0.0.1 up http:8080/http", "10.0.0.1 up http:9090/http"},
		},
		"draining beside ready": {
			objects: objects{orders, pod("10.0.0.1", true, true, false), pod("10.0.0.2", false, true, true), pod("10.0.0.3", false, false, false)},
			want:    []string{"10.0.0.1 up http:8080/http", "10.0.0.2 disabled http:8080/http", "10.0.0.3 down http:8080/http"},
		},
		"draining alone": {
			objects: objects{orders, pod("10.0.0.2", false, true, true), pod("10.0.0.3", false, false, true)},
			want:    []string{"10.0.0.2 up http:8080/http", "10.0.0.3 disabled http:8080/http"},
		},
		"dual stack": {
			objects: objects{orders, part("a", "10.0.0.1"), part("b", "fd00::1")},
			want:    []string{"10.0.0.1 up http:8080/http", "fd00::1 up http:8080/http"},
		},
		"one family": {
			family:  discoveryv1.AddressTypeIPv6,
			objects: objects{orders, part("a", "10.0.0.1"), part("b", "fd00::1")},
			want:    []string{"fd00::1 up http:8080/http"},
		},
		"labels and zones": {
			objects: objects{
				kubetest.Service("shop", "orders", map[string]string{"version": "v2", "zone": "any"}),
				with(part("a", "10.0.0.1", "10.0.0.2"), func(s slice) { s.Endpoints[0].Zone = new("east") }),
			},
			want: []string{"10.0.0.1 up http:8080/http version=v2 zone=east", "10.0.0.2 up http:8080/http version=v2 zone=any"},
		},
		"ports": {
			objects: objects{
				with(kubetest.Service("shop", "orders", nil, "metrics", "api", "grpc-admin", "cache", "dns"), func(s *corev1.Service) {
					s.Spec.Ports[1].AppProtocol = new("kubernetes.io/h2c")
				}),
				with(part("a", "10.0.0.1"), func(s slice) {
					s.Ports = []discoveryv1.EndpointPort{
						{Name: new("dns"), Port: new(int32(1)), Protocol: new(corev1.ProtocolUDP)},
						{Name: new("cache"), Port: new(int32(2)), AppProtocol: new("redis")},
						{Name: new("grpc-admin"), Port: new(int32(3))},
						{Name: new("api"), Port: new(int32(4))},
						{Name: new("metrics"), Port: new(int32(5))},
						{Name: new("any")},
					}
				}),
			},
			want: []string{"10.0.0.1 up api:4/http2 grpc-admin:3/grpc metrics:5/ cache:2/redis dns:1/udp"},
		},
		"external name": {
			objects: objects{part("a", "10.0.0.1"), with(kubetest.Service("shop", "orders", nil, "https"), func(s *corev1.Service) {
				s.Spec.Type, s.Spec.ExternalName = corev1.ServiceTypeExternalName, "orders.example.com."
			})},
			want: []string{"orders.example.com up https:80/https"},
		},
		"slice without a Service": {objects: objects{part("a", "10.0.0.1")}},
		"slice of another namespace": {
			objects: objects{orders, kubetest.Slice("other", "orders", "a", 8080, "10.0.0.1")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, reversed := range []bool{false, true} {
				table, view := liveTable(c.family)
				for i := range c.objects {
					if reversed {
						i = len(c.objects) - 1 - i
					}
					table.apply(c.objects[i], false)
				}
				require.Equal(t, c.want, view.services["orders.shop"])
			}
		})
	}
}

func TestAnyHistoryEqualsAFreshRead(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"orders", "cart", "unwanted"}
	followed, got := liveTable("")
	current := map[string]kubetest.Object{}
	for range 2000 {
		service := names[random.IntN(len(names))]
		var object kubetest.Object = kubetest.Service("shop", service, map[string]string{"v": fmt.Sprint(random.IntN(2))})
		if random.IntN(3) > 0 { // a slice's name is not tied to its service, so slices move
			object = kubetest.Slice("shop", service, fmt.Sprint("slice", random.IntN(5)), 80, fmt.Sprint("10.0.0.", random.IntN(4)))
		}
		deleted := random.IntN(4) == 0
		followed.apply(object, deleted)
		if current[object.GetName()] = object; deleted {
			delete(current, object.GetName())
		}

		want := &view{services: map[string][]string{}}
		fresh := newTable(want, "")
		for _, object := range current {
			fresh.apply(object, false)
		}
		require.Empty(t, want.services, "nothing is published before the first read ends")
		fresh.publishAll()
		require.Equal(t, want.services, got.services)
	}
	for _, object := range current {
		followed.apply(object, true)
	}
	require.Empty(t, followed.services)
	require.Empty(t, followed.owners)
}

// BenchmarkChange times one slice's edit in services of growing size.
func BenchmarkChange(b *testing.B) {
	for _, size := range []int{10, 1000, 10_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			table := newTable(discard{}, "")
			table.apply(kubetest.Service("shop", "orders", map[string]string{"app": "orders"}, "http"), false)
			var last *discoveryv1.EndpointSlice
			for first := 0; first < size; first += 100 {
				var addresses []string
				for i := first; i < min(first+100, size); i++ {
					addresses = append(addresses, fmt.Sprintf("10.0.%d.%d", i%199, i/199))
				}
				last = kubetest.Slice("shop", "orders", fmt.Sprint(first), 80, addresses...)
				table.apply(last, false)
			}
			table.publishAll()
			b.ReportAllocs()
			for b.Loop() {
				table.apply(last, false)
			}
		})
	}
}

type discard struct{ *view }

func (discard) Put(...resolver.Service) {}
