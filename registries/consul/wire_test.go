package consul

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"waypost/resolver"
)

func recording(t testing.TB, name string) io.Reader {
	data, err := os.ReadFile(filepath.Join("testdata", name+".json"))
	require.NoError(t, err)
	return bytes.NewReader(data)
}

func tag(value string) resolver.Pair { return resolver.Pair{Key: resolver.KeyTag, Value: value} }

func TestRecordedService(t *testing.T) {
	var read reading
	require.NoError(t, read.decode(recording(t, "health-service"), false))
	require.Equal(t, []resolver.Instance{
		{Host: "orders.example.com", Ports: []resolver.Port{{Number: 443}}, Weight: 1},
		{
			Host: "192.0.2.11", Ports: []resolver.Port{{Number: 8080}}, Weight: 2,
			Meta: resolver.NewMetadata(map[string]string{"version": "v1"}, tag("v1"), tag("edge")),
		},
		{Host: "127.0.0.1", Ports: []resolver.Port{{Number: 8081}}, Weight: 1, Status: resolver.Drained},
	}, read.instances)
}

func TestSidecarsOnlyIfAsked(t *testing.T) {
	for asked, want := range map[bool]int{false: 0, true: 1} {
		var read reading
		require.NoError(t, read.decode(recording(t, "health-service-sidecar"), asked))
		require.Len(t, read.instances, want)
	}
}

// If they did not agree, every wake of a watch would cause needless reads.
func TestRecordedWatchesAgreeWithServices(t *testing.T) {
	var checks failingChecks
	require.NoError(t, checks.decode(recording(t, "health-state-any")))
	found := survey{}
	require.NoError(t, found.decode(recording(t, "internal-ui-nodes")))
	var list serviceList
	require.NoError(t, list.decode(recording(t, "catalog-services")))
	for key, name := range map[string]string{"orders": "health-service", "cart-sidecar-proxy": "health-service-sidecar"} {
		var read reading
		require.NoError(t, read.decode(recording(t, name), false))
		require.Contains(t, list.tags, key)
		require.Equal(t, read.registrations, found[key])
		require.True(t, checks.agree(key, &read.summary))
		require.False(t, checks.agree("cart", &read.summary))
	}
	var nodes nodeList
	require.NoError(t, nodes.decode(recording(t, "catalog-nodes")))
	require.Equal(t, "dc1", nodes.datacenter)
}

func TestInstances(t *testing.T) {
	for name, c := range map[string]struct {
		service, checks string
		want            resolver.Instance
	}{
		"no port and no weights": {`"Port":0`, ``, resolver.Instance{Weight: 1}},
		"passing weight":         {`"Weights":{"Passing":7}`, `{"Status":"passing"}`, resolver.Instance{Weight: 7}},
		"warning at weight 0":    {`"Weights":{"Passing":7}`, `{"Status":"warning"}`, resolver.Instance{Weight: 1}},
		"the worst check":        {`"Port":0`, `{"Status":"critical"},{"Status":"warning"}`, resolver.Instance{Weight: 1, Status: resolver.Down}},
		"an unknown status":      {`"Port":0`, `{"Status":"fine"}`, resolver.Instance{Weight: 1, Status: resolver.Down}},
		"node maintenance": {
			`"Port":0`, `{"Status":"critical"},{"Status":"critical","CheckID":"_node_maintenance"}`,
			resolver.Instance{Weight: 1, Status: resolver.Drained},
		},
		"a gateway is no sidecar": {`"Kind":"ingress-gateway"`, ``, resolver.Instance{Weight: 1}},
		"named ports": {
			`"Ports":[{"Name":"metrics","Port":90},{"Name":"web","Port":80,"Default":true}]`, ``,
			resolver.Instance{Weight: 1, Ports: []resolver.Port{{Name: "web", Number: 80}, {Name: "metrics", Number: 90}}},
		},
		"metadata is no tag": {
			`"Meta":{"Tag":"edge"},"Locality":{"Zone":"a"}`, ``,
			resolver.Instance{Weight: 1, Meta: resolver.NewMetadata(map[string]string{"meta-Tag": "edge", "zone": "a"})},
		},
	} {
		var read reading
		body := `[{"Service":{"Service":"a",` + c.service + `},"Checks":[` + c.checks + `]}]`
		require.NoError(t, read.decode(strings.NewReader(body), false), name)
		require.Equal(t, []resolver.Instance{c.want}, read.instances, name)
	}
}

func TestNames(t *testing.T) {
	require.Equal(t, []string{"a-b.dc-1", "a_b.service", "a_b.service.dc_1", "a_b.service.dc_1.dc"}, datacenter{"dc_1", true}.service("a_b", nil).Names)
	require.Equal(t, []string{"a.dc2", "a.service.dc2", "a.service.dc2.dc"}, datacenter{"dc2", false}.service("a", nil).Names)
	for name, fits := range map[string]bool{"a/b c": true, "a/": true, "é?": true, "": false, "/": false, "..": false, "a//b": false, "../x": false, "a\tb": false} {
		require.Equal(t, fits, fitsPath(name), name)
	}
}

func decoders() []func(io.Reader) error {
	return []func(io.Reader) error{
		func(body io.Reader) error { return new(reading).decode(body, true) },
		new(serviceList).decode, new(nodeList).decode, new(failingChecks).decode, survey{}.decode,
	}
}

func TestWrongShapesAreNotEmpty(t *testing.T) {
	for _, body := range []string{``, `null`, `"x"`, `<html>`, `{"error":"x"}`, `[{}]`, `[null]`, `[1]`, `[`, `{"a":[]`} {
		for i, decode := range decoders() {
			require.Error(t, decode(strings.NewReader(body)), "decoder %d took %s", i, body)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, name := range []string{"health-service", "health-state-any", "internal-ui-nodes", "catalog-nodes", "catalog-services"} {
		data, _ := io.ReadAll(recording(f, name))
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		whole := bytes.TrimSpace(data)
		for i, decode := range decoders() {
			if decode(bytes.NewReader(whole)) == nil {
				require.Error(t, decoders()[i](bytes.NewReader(whole[:len(whole)-1])), "a cut-off reply passed for a whole one")
			}
		}
	})
}
