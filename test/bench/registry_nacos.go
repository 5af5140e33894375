package main

import (
	"time"

	"waypost/registries"
	"waypost/registries/nacos/rpc"
	"waypost/test/harness"
	"waypost/test/peers"
)

type nacosSubject struct {
	*peers.Nacos
	kind string
	// provider is the connection that the instances are registered on, and live as long as.
	provider *rpc.Conn
}

func startNacosSubject(kind string) func(*B) registrySubject {
	return func(b *B) registrySubject {
		n := nacosSubject{Nacos: peers.StartNacos(b, peers.NacosOptions{}), kind: kind}
		n.provider = n.dial(b, nil)
		return n
	}
}

func (n nacosSubject) dial(b *B, onPush func(rpc.Push) error) *rpc.Conn {
	conn, err := rpc.Dial(b.Context(), rpc.Options{Address: n.GRPCAddr, OnPush: onPush})
	b.Must(err)
	b.Cleanup(conn.Close)
	return conn
}

func callNacos(t peers.TB, conn *rpc.Conn, kind string, service registryService, body rpc.Fields) {
	body["namespace"], body["groupName"], body["serviceName"] = "public", "DEFAULT_GROUP", service.Name
	if err := conn.Call(conn.Context(), rpc.Request{Type: kind, Body: body}, &rpc.Result{}); err != nil {
		t.Fatalf("%s: %v", kind, err)
	}
}

func (n nacosSubject) Fill(t peers.TB, service registryService) {
	var instances []rpc.Fields
	for _, at := range service.Instances {
		instances = append(instances, rpc.Fields{
			"ip": at.Addr(), "port": at.Port(), "weight": 1, "healthy": true, "enabled": true, "ephemeral": true,
			"metadata": rpc.Fields{"version": "v1"},
		})
	}
	callNacos(t, n.provider, "BatchInstanceRequest", service, rpc.Fields{"type": "batchRegisterInstance", "instances": instances})
}

func (n nacosSubject) Entry(through *peers.Proxy) string {
	return registryEntry(n.kind, n.Port, through)
}

func (n nacosSubject) Proxy(b *B) *peers.Proxy { return n.StartProxy(b) }

func (nacosSubject) Name(service registryService) string {
	return service.Name + ".DEFAULT-GROUP.public.nacos"
}

// Watch is a subscription that only counts the hosts of each push.
func (n nacosSubject) Watch(b *B, service registryService, changed func()) {
	armed := make(chan struct{}, 1)
	conn := n.dial(b, func(push rpc.Push) error {
		var body struct {
			Info struct {
				Hosts []struct{} `json:"hosts"`
			} `json:"serviceInfo"`
		}
		if err := registries.DecodeJSON(push.Body, &body); err != nil || push.Type != "NotifySubscriberRequest" {
			return err
		}
		if len(body.Info.Hosts) != len(service.Instances) {
			changed()
		}
		select {
		case armed <- struct{}{}:
		default:
		}
		return nil
	})
	callNacos(b, conn, "SubscribeServiceRequest", service, rpc.Fields{"subscribe": true, "clusters": ""})
	// A change made before the subscription's own push would ride on it, and hide Nacos's delay.
	select {
	case <-armed:
	case <-time.After(harness.Patience):
		b.Fatalf("Nacos sent the bare subscriber no first push")
	}
}

func (n nacosSubject) Changes() []registryChange {
	instance := func(service registryService, port int) peers.NacosInstance {
		return peers.NacosInstance{Service: service.Name, IP: service.Instances[0].Addr().String(), Port: port}
	}
	add := func(b *B, service registryService) { n.Register(b, instance(service, 9090)) }
	remove := func(b *B, service registryService) {
		n.Deregister(b, instance(service, int(service.Instances[0].Port())))
	}
	if n.kind == "nacos" {
		// The poll interval, and a tenth for its steps.
		return []registryChange{{Name: "removal", Target: AtMost(5500), Samples: 1, Apply: remove}}
	}
	return []registryChange{
		{Name: "addition", TargetAfterWatcher: AtMost(10), Samples: 2, Apply: add},
		{Name: "removal", TargetAfterWatcher: AtMost(10), Samples: 2, Apply: remove},
	}
}
