package kubeapi_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"waypost/internal/kubeapi"
	"waypost/internal/kubeapi/kubetest"
)

func newFeed(t *testing.T, server *kubetest.Server) (*kubeapi.Feed[*corev1.Service], chan string) {
	t.Helper()
	config, err := kubeapi.Locate(server.Kubeconfig, "")
	require.NoError(t, err)
	client, err := kubeapi.Connect(config)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	seen := make(chan string, 1000)
	return &kubeapi.Feed[*corev1.Service]{
		Collection: client.Services("shop"),
		Changed:    func(s *corev1.Service, deleted bool) { seen <- fmt.Sprint(s.Name, " ", deleted) },
		Alive:      func() { seen <- "renewed" },
	}, seen
}

func TestListsEveryPage(t *testing.T) {
	t.Parallel()
	server := kubetest.Start(t)
	for i := range 600 {
		server.Put(kubetest.Service("shop", fmt.Sprint("s", i), nil))
	}
	server.Put(kubetest.Service("other", "s", nil))
	feed, seen := newFeed(t, server)
	require.NoError(t, feed.Open(t.Context()))
	require.Len(t, seen, 600)
}

func TestRenewalRepeatsAndLosesNothing(t *testing.T) {
	t.Parallel()
	server := kubetest.Start(t)
	feed, seen := newFeed(t, server)
	feed.Renewal = 2 * time.Second
	require.NoError(t, feed.Open(t.Context()))
	orders := kubetest.Service("shop", "orders", nil)
	server.Put(orders)
	go func() {
		_ = feed.Follow(t.Context())
		close(seen)
	}()
	require.Equal(t, "orders false", <-seen)
	require.Equal(t, "renewed", <-seen)
	server.Delete(orders)
	require.Equal(t, "orders true", <-seen)
}

func TestNoticesARebuiltCluster(t *testing.T) {
	t.Parallel()
	server := kubetest.Start(t)
	server.Put(kubetest.Service("shop", "orders", nil))
	feed, _ := newFeed(t, server)
	require.NoError(t, feed.Open(t.Context()))
	time.Sleep(1100 * time.Millisecond) // old enough to be resumed
	server.Wipe()
	require.ErrorContains(t, feed.Follow(t.Context()), "went back from version 2 to 1")
}

func TestFaults(t *testing.T) {
	t.Parallel()
	expired, err := json.Marshal(map[string]any{"type": "ERROR", "object": kubetest.Failure(410, "too old resource version")})
	require.NoError(t, err)
	for name, c := range map[string]struct {
		onWatch     bool
		reply, want string
	}{
		"empty object for a list": {false, `{}`, "list services"},
		"success for a list":      {false, `{"kind":"Status","apiVersion":"v1","status":"Success"}`, "not a Kubernetes list"},
		"cut list":                {false, `{"kind":"ServiceList","apiVersion":"v1","items":[{`, "list services"},
		"other kind": {
			false, `{"kind":"SecretList","apiVersion":"v1","metadata":{"resourceVersion":"1"},"items":[{}]}`, "sent a *v1.Secret",
		},
		"expired watch": {true, string(expired), "watch services: too old resource version"},
		"garbled watch": {true, `<html>`, "watch services: unable to decode"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := kubetest.Start(t)
			server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				if r.URL.Query().Has("watch") != c.onWatch {
					return false
				}
				_, _ = io.WriteString(w, c.reply)
				return true
			})
			feed, _ := newFeed(t, server)
			err := feed.Open(t.Context())
			if err == nil {
				err = feed.Follow(t.Context())
			}
			require.ErrorContains(t, err, c.want)
		})
	}
}

func TestTokenDoesNotFollowARedirect(t *testing.T) {
	t.Parallel()
	var visits atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	defer other.Close()
	server := kubetest.Start(t)
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		http.Redirect(w, r, other.URL, http.StatusFound)
		return true
	})
	feed, _ := newFeed(t, server)
	require.Error(t, feed.Open(t.Context()))
	require.Zero(t, visits.Load())
}

func TestLocateNamesWhatIsMissing(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "absent"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	_, err := kubeapi.Locate("", "")
	require.ErrorContains(t, err, "no cluster found")
	_, err = kubeapi.Locate(kubetest.Start(t).Kubeconfig, "prod")
	require.ErrorContains(t, err, `"prod"`)
}
