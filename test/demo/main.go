// Demo runs r-nacos, Consul, two backends, Waypost and Envoy on loopback, prints
// what to try, and stops them all on Ctrl-C.
package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"waypost/test/harness"
	"waypost/test/peers"
)

const service = "orders.default.waypost"

const config = `apiVersion: networking.higress.io/v1
kind: McpBridge
metadata: {name: default}
spec:
  registries:
    - {type: nacos2, name: new, domain: 127.0.0.1, port: %d}
    - {type: consul, name: old, domain: 127.0.0.1, port: %d}
---
apiVersion: waypost/v1
kind: Waypost
spec:
  picker:
    routes:
      - backends: [{service: orders.default.waypost}]
`

const guide = `
The service "orders" is halfway through a move: blue is registered in Consul and green in Nacos.

  Status page  http://{admin}/
  Config       {config} (edits apply at once)

Try, in another terminal:

  export WAYPOST_ADMIN={admin}
  {waypost} status
  {waypost} explain orders.default.waypost
  {waypost} diff consul/old nacos2/new
  dig @127.0.0.1 -p {dns} +short SRV orders.default.waypost
  curl {gateway}/    # through Envoy; repeat it to reach both

Take green out and put it back, with the page or "waypost watch" open:

  curl -X PUT '{green}&enabled=false'
  curl -X PUT '{green}&enabled=true'

Ctrl-C stops everything.
`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	s := &stage{ctx: ctx}
	s.play(func() {
		start(s)
		<-ctx.Done()
	})
	stop()
	if s.Failed() {
		os.Exit(1)
	}
	fmt.Println("\nStopped.")
}

func start(s *stage) {
	fmt.Println("Starting r-nacos, Consul and two backends...")
	nacos, consul := peers.StartNacos(s, peers.NacosOptions{}), peers.StartConsul(s, peers.ConsulOptions{})
	blue, green := startBackend(s, "blue"), startBackend(s, "green")
	consul.Register(s, peers.ConsulInstance{Service: "orders", Address: blue.IP, Port: blue.Port, Meta: map[string]string{"version": "v1"}})
	nacos.Register(s, peers.NacosInstance{Service: "orders", IP: green.IP, Port: green.Port, Metadata: map[string]string{"version": "v2"}})

	fmt.Println("Starting Waypost and Envoy...")
	waypost := harness.Start(s, fmt.Sprintf(config, nacos.Port, consul.Port), harness.Options{})
	waypost.WaitEndpoints(s, service, blue.Addr, green.Addr)
	gateway := waypost.StartGateway(s)
	harness.Eventually(s, func() error {
		if status, body := gateway.Get(s, "", "/"); status != http.StatusOK {
			return fmt.Errorf("the gateway gives %d, %s", status, body)
		}
		return nil
	})

	_, dnsPort, _ := net.SplitHostPort(waypost.DNSAddr)
	fmt.Print(strings.NewReplacer(
		"{admin}", waypost.AdminAddr, "{config}", waypost.ConfigFile, "{waypost}", harness.Binary(s), "{dns}", dnsPort, "{gateway}", gateway.URL,
		"{green}", fmt.Sprintf("http://%s/nacos/v1/ns/instance?serviceName=orders&ip=%s&port=%d", nacos.Addr, green.IP, green.Port),
	).Replace(guide))
}

func startBackend(s *stage, name string) *harness.Backend {
	backend := harness.StartBackend(s, name)
	backend.Handle(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello from", name) })
	return backend
}
