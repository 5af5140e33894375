//go:build interop

package kubernetes

import (
	"net/http"
	"testing"

	"waypost/internal/kubeapi/kubetest"
	"waypost/registries/conformance"
	"waypost/test/peers"
)

func TestConformanceOnAPIServer(t *testing.T) {
	t.Parallel()
	conformance.Run(t, conformance.Subject{Type: Type, Start: func(t *testing.T) *conformance.Registry {
		k := peers.StartKubernetes(t, peers.KubernetesOptions{})
		path := func(object kubetest.Object) string { return kubetest.CollectionPath(object) + "/" + object.GetName() }
		return apiServer{
			addr: k.Addr, caFile: k.CAFile, token: peers.KubernetesAdminToken,
			put: func(t *testing.T, object kubetest.Object) {
				if peers.Try(t, func(t peers.TB) { k.Do(t, http.MethodPost, kubetest.CollectionPath(object), object) }) != nil {
					k.Do(t, http.MethodPut, path(object), object)
				}
			},
			remove:       func(t *testing.T, object kubetest.Object) { k.Do(t, http.MethodDelete, path(object), nil) },
			restartEmpty: func(t *testing.T) { k.RestartEmpty(t) },
		}.registry()
	}})
}
