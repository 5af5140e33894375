//go:build interop

// Package kubernetes_test runs Waypost against a real API server.
package kubernetes_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"waypost/internal/kubeapi/kubetest"
	"waypost/test/harness"
	"waypost/test/peers"
)

// podNetwork starts the addresses that are local in our network namespace.
const podNetwork = "10.77.0."

// TestMain moves into namespaces of its own. The API server refuses loopback
// endpoints, so backends need other addresses; and a pod's token has a fixed
// path under /var/run.
func TestMain(m *testing.M) {
	const inside = "TEST_IN_OWN_NAMESPACES"
	if os.Getenv(inside) != "" {
		os.Exit(m.Run())
	}
	const setUp = `ip link set lo up && ip address add ` + podNetwork + `1/24 dev lo && mount -t tmpfs tmpfs /var/run && exec "$@"`
	unshare, err := exec.LookPath("unshare")
	if err == nil {
		args := append([]string{"unshare", "--map-root-user", "--net", "--mount", "sh", "-c", `PATH=$PATH:/usr/sbin:/sbin; ` + setUp, "sh"}, os.Args...)
		err = syscall.Exec(unshare, args, append(os.Environ(), inside+"=1"))
	}
	fmt.Fprintln(os.Stderr, "these tests need Linux and unshare:", err)
	os.Exit(1)
}

// TestCluster shares one API server, with the shipped manifests applied.
func TestCluster(t *testing.T) {
	k := cluster{peers.StartKubernetes(t, peers.KubernetesOptions{})}
	k.Kubectl(t, "apply", "--warnings-as-errors", "-k", deploy(t, "bridges"))
	k.Kubectl(t, "wait", "--for=condition=Established", "crd/mcpbridges.networking.higress.io")
	for name, test := range map[string]func(*testing.T, cluster){
		"migration from Eureka":   testMigration,
		"replicas behind CoreDNS": testReplicas,
		"manifests":               testManifests,
		"as a pod":                testAsPod,
		"missing permissions":     testMissingPermissions,
		"services":                testServices,
		"contexts":                testContexts,
		"bridges":                 testBridges,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, k)
		})
	}
}

type cluster struct{ *peers.Kubernetes }

func (k cluster) createNamespace(t *testing.T, name string) {
	t.Helper()
	k.Do(t, http.MethodPost, "/api/v1/namespaces", map[string]any{"metadata": map[string]string{"name": name}})
}

func (k cluster) create(t *testing.T, objects ...kubetest.Object) {
	t.Helper()
	for _, object := range objects {
		k.Do(t, http.MethodPost, kubetest.CollectionPath(object), object)
	}
}

func (k cluster) update(t *testing.T, object kubetest.Object) {
	t.Helper()
	k.Do(t, http.MethodPut, kubetest.CollectionPath(object)+"/"+object.GetName(), object)
}

func (k cluster) remove(t *testing.T, object kubetest.Object) {
	t.Helper()
	k.Do(t, http.MethodDelete, kubetest.CollectionPath(object)+"/"+object.GetName(), nil)
}

// entry mirrors one namespace as the administrator.
func (k cluster) entry(namespace string) string {
	return fmt.Sprintf("{name: local, type: kubernetes, kubeconfig: %q, namespaces: [%s]}", k.Kubeconfig, namespace)
}

func bridge(entries string) string {
	return "apiVersion: networking.higress.io/v1\nkind: McpBridge\nmetadata: {name: default}\nspec: {registries: [" + entries + "]}\n"
}

func deploy(t *testing.T, path string) string {
	t.Helper()
	return filepath.Join(harness.Root(t), "deploy", path)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}
