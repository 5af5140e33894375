//go:build interop

package kubernetes_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"waypost/test/harness"
	"waypost/test/peers"
)

// startShop starts a Waypost that routes every request to one backend, named shop.
func startShop(t *testing.T) *harness.Waypost {
	t.Helper()
	w := harness.Start(t, bridge(fmt.Sprintf("{name: shop, type: static, domain: %q}", harness.StartBackend(t, "shop").Addr))+`---
apiVersion: waypost/v1
kind: Waypost
spec: {picker: {routes: [{backends: [{service: shop.static}]}]}}
`, harness.Options{})
	w.WaitReady(t)
	return w
}

func requireShop(t *testing.T, addr string, headers ...string) {
	t.Helper()
	status, body := (&harness.Gateway{URL: "http://" + addr}).Get(t, "shop.example.com", "/", headers...)
	require.Equal(t, http.StatusOK, status, body)
	require.Equal(t, "shop", body)
}

// TestSidecar runs the command lines of the example's two containers.
func TestSidecar(t *testing.T) {
	t.Parallel()
	var deployment struct {
		Spec struct{ Template corev1.PodTemplateSpec }
	}
	require.NoError(t, yaml.Unmarshal([]byte(readFile(t, deploy(t, "envoy-sidecar/deployment.yaml"))), &deployment))
	listen := peers.FreeAddr(t)
	local := strings.NewReplacer("/etc/envoy", t.TempDir(), "127.0.0.1:10000", listen,
		"waypost-replicas.waypost.svc.cluster.local:9002", startShop(t).ExtprocAddr)
	args := func(container int) []string {
		return strings.Fields(local.Replace(strings.Join(deployment.Spec.Template.Spec.InitContainers[container].Args, " ")))
	}
	written := harness.Run(t, args(0)...)
	require.Zero(t, written.ExitCode, written.Stderr)
	peers.Start(t, peers.Command{Args: []string{peers.Binary(t, "envoy")}, Ready: peers.Listens(listen)}, peers.WithArgs(args(1)...))
	requireShop(t, listen)
}

// TestEnvoyGatewayPatch runs the policy's cluster in a plain Envoy, behind the
// filter settings that the extension policy asks for.
func TestEnvoyGatewayPatch(t *testing.T) {
	t.Parallel()
	_, patch, found := strings.Cut(readFile(t, deploy(t, "envoy-gateway/policy.yaml")), "value:\n")
	require.True(t, found)
	patched, err := yaml.ToJSON([]byte(patch))
	require.NoError(t, err)
	port := peers.FreePort(t)
	peers.StartEnvoy(t, fmt.Sprintf(`
static_resources:
  listeners:
    - address: {socket_address: {address: 127.0.0.1, port_value: %d}}
      filter_chains:
        - filters:
            - name: http
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: http
                route_config:
                  virtual_hosts:
                    - {name: all, domains: ["*"], routes: [{match: {prefix: /}, route: {cluster: httproute/default/waypost/rule/0}}]}
                http_filters:
                  - name: envoy.filters.http.ext_proc/envoyextensionpolicy/default/waypost/extproc/0
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
                      grpc_service: {envoy_grpc: {cluster_name: picker}}
                      message_timeout: 30s
                      request_attributes: [source.address]
                      metadata_options: {receiving_namespaces: {untyped: [envoy.lb]}}
                  - name: router
                    typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}
  clusters:
    - %s
    - name: picker
      http2_protocol_options: {}
      load_assignment:
        cluster_name: picker
        endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: %s}}}}]}]
`, port, patched, strings.TrimPrefix(startShop(t).ExtprocAddr, "127.0.0.1:")))
	other := harness.StartBackend(t, "other").Addr
	requireShop(t, fmt.Sprint("127.0.0.1:", port), "x-gateway-destination-endpoint", other, "x-envoy-original-dst-host", other)
}
