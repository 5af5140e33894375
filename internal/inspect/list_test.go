package inspect_test

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"waypost/internal/inspect"
	"waypost/internal/inspect/inspecttest"
	"waypost/resolver"
)

func shop() *inspecttest.Fixture {
	f := inspecttest.New()
	a, b := f.Entry("nacos/a"), f.Entry("eureka/b")
	a.Put(service("orders", up("10.0.0.1:80", "app.version=v2"), up("10.0.0.2:80", "app.version=v2"), instance("10.0.0.3:80", resolver.Down)))
	a.Put(service("pay:api", instance("10.0.0.10:80", resolver.Drained)))
	b.Put(service("ORDERS", up("10.0.0.4:80")))
	b.Put(service("CART", up("[fd00::1]:81")))
	b.SetFreshness(resolver.Stale)
	return f
}

func list(t *testing.T, f *inspecttest.Fixture, q inspect.Query) inspect.Page {
	t.Helper()
	listing, err := f.Services(q)
	require.NoError(t, err)
	return inspect.Page{Services: slices.Collect(iter.Seq[inspect.Summary](listing.Services)), Total: listing.Total, Next: listing.Next}
}

func TestServicesSearchAndFilter(t *testing.T) {
	f := shop()
	for query, want := range map[inspect.Query]string{
		{}:                           "cart orders pay:api",
		{Search: "ORD"}:              "orders",
		{Search: "pay-api"}:          "pay:api",
		{Search: "*.eureka"}:         "cart orders",
		{Search: "c*r**.eureka"}:     "cart",
		{Search: "nacos eureka"}:     "orders",
		{Search: "10.0.0.1"}:         "orders",
		{Search: "[fd00::1]:81"}:     "cart",
		{Search: "10.0.0.1:81"}:      "",
		{Search: "app.version=V2"}:   "orders",
		{Entry: "b"}:                 "cart orders",
		{Entry: "nacos"}:             "orders pay:api",
		{Only: "degraded"}:           "orders pay:api",
		{Only: "empty"}:              "pay:api",
		{Only: "stale", Search: "c"}: "cart orders",
	} {
		query.Limit = 10
		page := list(t, f, query)
		var names []string
		for _, s := range page.Services {
			names = append(names, strings.TrimSuffix(s.Name, ".default.waypost"))
		}
		require.Equal(t, want, strings.Join(names, " "), "%+v", query)
	}
	page := list(t, f, inspect.Query{Search: "orders"})
	require.Equal(t, inspect.Summary{
		Name: orders, SourceNames: []string{"ORDERS.eureka", "orders.nacos"}, Entries: []string{"eureka/b", "nacos/a"},
		Instances: 3, LeftOut: 1, Stale: true,
	}, page.Services[0])
	for _, bad := range []inspect.Query{{Entry: "c"}, {Only: "sad"}, {Search: strings.Repeat("a ", 17)}} {
		_, err := f.Services(bad)
		require.Error(t, err)
	}
}

func TestPagingMissesNothingWhileServicesGo(t *testing.T) {
	f := inspecttest.New()
	a := f.Entry("nacos/a")
	for i := range 25 {
		a.Put(service(fmt.Sprint("s", i), up("10.0.0.1:80")))
	}
	seen := map[string]int{}
	for query, more := (inspect.Query{Limit: 10}), true; more; {
		page := list(t, f, query)
		for _, s := range page.Services {
			seen[s.Name]++
			a.Remove(strings.TrimSuffix(s.Name, ".default.waypost"))
		}
		query.After, more = page.Next, page.Next != ""
	}
	require.Len(t, seen, 25)
	page := list(t, f, inspect.Query{})
	require.Zero(t, page.Total, "a first page is never old")
}

func TestServicesThatClashAreListedApart(t *testing.T) {
	f := inspecttest.New()
	a := f.Entry("nacos/a")
	a.Put(service("orders", up("10.0.0.1:80")))
	a.Put(service("Orders", up("10.0.0.2:80"), up("10.0.0.3:80")))
	page := list(t, f, inspect.Query{Limit: 10})
	require.Len(t, page.Services, 2)
	require.Equal(t, 3, page.Services[0].Instances+page.Services[1].Instances)
}

func TestTargets(t *testing.T) {
	f := shop()
	f.Starting = true
	_, err := f.Targets(inspect.Query{})
	require.ErrorContains(t, err, "has not loaded")
	f.Starting = false
	targets := func(q inspect.Query) (all []string) {
		groups, err := f.Targets(q)
		require.NoError(t, err)
		for group := range groups {
			all = append(all, string(group))
		}
		return all
	}
	all := targets(inspect.Query{Entry: "nacos"})
	require.Len(t, all, 2)
	require.JSONEq(t, `{"targets": ["10.0.0.1:80", "10.0.0.2:80"], "labels": {
		"service": "orders.default.waypost", "__meta_waypost_entry": "nacos/a", "__meta_waypost_protocol": "http",
		"__meta_waypost_weight": "1", "__meta_waypost_metadata_app_version": "v2"}}`, all[0])

	portless := up("10.0.0.9:80")
	portless.Ports = nil
	f.Entry("consul/c").Put(service("odd", portless, up("[fd00::2]:80", "a.b=\"\xff", "a_b=2")))
	all = targets(inspect.Query{Search: "odd"})
	require.Len(t, all, 1)
	require.True(t, json.Valid([]byte(all[0])))
	require.Contains(t, all[0], `"__meta_waypost_metadata_a_b":"\"`+"\ufffd"+`,2"`)
}

// FuzzQuestions gives any text to each function that reads some.
func FuzzQuestions(f *testing.F) {
	for _, seed := range []string{"", ".", "*", "a*b=c", "_a._b.consul", "..orders.nacos", "[::1]:80", "http://shop/%", "\xff"} {
		f.Add(seed)
	}
	in := shop()
	in.Picker = picker{}
	f.Fuzz(func(t *testing.T, text string) {
		page, _ := in.Services(inspect.Query{Search: text})
		require.LessOrEqual(t, page.Total, 3)
		require.NotEmpty(t, in.Explain(text, 0).Summary)
		require.LessOrEqual(t, len(in.Recent(text, 2)), 2)
		_, _ = in.ExplainAddress(text)
		_, _ = in.ExplainRoute(text, []string{text}, 0)
		if d, err := in.Diff(text, text, true); err == nil {
			require.False(t, d.Drift)
		}
	})
}
