package config

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// outcome is all that a load shows, but for IDs, which depend on the loads before.
func outcome(config Config) (lines []string) {
	for i, entry := range config.Entries {
		lines = append(lines, fmt.Sprint(config.Places[i], Describe(entry.Common, entry.Settings), entry.Plan.Target, entry.Plan.Remarks, entry.Invalid))
	}
	for _, problem := range config.Problems {
		problem.Entry = ""
		lines = append(lines, problem.String())
	}
	return lines
}

// requireSameAsWhole holds an edit from one text to another to a parse of the second in one piece.
func requireSameAsWhole(t *testing.T, before, after string) {
	t.Helper()
	loader, document := NewLoader(testTypes), &files(after)[0]
	loader.Load(files(before))
	loader.origins[document.Origin].outline = outline{}
	edited := loader.Load(files(after))

	text, fault := decodeText(document.Data)
	var whole *manifest
	if fault == nil {
		whole, fault = (&reader{types: loader.types}).read(document, text)
	}
	if whole == nil {
		require.NotNil(t, loader.origins[document.Origin].refusal, "%q", after)
		if fault != nil {
			require.Contains(t, report(edited), fault.in(document.Origin).String())
		}
		return
	}
	reference := NewLoader(testTypes)
	reference.origins = map[string]*origin{document.Origin: {seen: document.digest(), good: whole}}
	require.Equal(t, outcome(reference.Load(files(after))), outcome(edited), "%q\n%q", before, after)
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(ids(edited)))), len(edited.Entries), "IDs are unique")
}

// pieces are lines of a bridge, many of which look like what they are not.
var pieces = []string{
	"  - {name: a, type: static, domain: 127.0.0.1:1}\n", "  - {name: b, type: nacos2}\r\n", "  - name: c\n    type: nacos2\n",
	"  -\n    name: d\n    type: nacos2\n", "    port: 1\n", "    port: x\n", "    authSecretName: s\n", "  -\n", "\n", "# note\n", "\t\n",
	"  - name: \"open\n", "  - closed\"\n", "    cluster: |+\n      x\n", "  - {name: e,\n", "  type: nacos2}\n", "    sni: a\n     - b\n",
	"  - &x {name: f, type: nacos2}\n", "  - *x\n", "x-a: &x {type: nacos2}\n", "x-b: |\n  registries:\n  - {name: g, type: nacos2}\n",
	"  proxies: []\n", "   port: 2\n", " - {type: nacos2}\n", "    cluster: \"a\u2028b\"\n", "    port: 3\r    sni: a\n", "  registries:\n",
	"---\nkind: McpBridge\nspec: &s\n  registries: # all\n", "---\nkind: McpBridge\nspec: *s\n", "...\n",
	"---\nkind: Secret\nmetadata: {name: s}\nstringData: {k: v}\n",
	"metadata: {annotations: {waypost.io/registries: '- {name: a, port: 9}'}}\n",
}

func TestLiftedEntriesReadAsTheWholeTextDoes(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	piece := func() string { return pieces[random.IntN(len(pieces))] }
	for range 1000 {
		lines := []string{bridgeOf()}
		for range 1 + random.IntN(6) {
			lines = append(lines, piece())
		}
		before := strings.Join(lines, "")
		after := strings.Join(slices.Insert(lines, 1+random.IntN(len(lines)), piece()), "")
		requireSameAsWhole(t, before, after)
		requireSameAsWhole(t, after, before)
	}
}

func FuzzLift(f *testing.F) {
	for _, piece := range pieces {
		f.Add(bridgeOf(east)+piece, bridgeOf(west, east)+piece+pieces[0])
	}
	f.Add(clean, cleanJSON)
	f.Add(cleanJSON, strings.Replace(cleanJSON, `"registries": [`, `"registries": [null, {"type": "nacos2"},`+"\n", 1))
	f.Fuzz(func(t *testing.T, before, after string) { requireSameAsWhole(t, before, after) })
}

func TestEditReadsOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	for name, bridge := range map[string]func(entries ...string) string{
		"YAML": bridgeOf,
		"CRLF": func(entries ...string) string { return strings.ReplaceAll(bridgeOf(entries...), "\n", "\r\n") },
		"JSON": func(entries ...string) string {
			return `{"kind": "McpBridge",` + "\n\n\n" + `"spec": {"registries": [` + strings.Join(entries, ",\n") + "]}}"
		},
	} {
		entries := make([]string, 2*maxRun+1)
		for i := range entries {
			entries[i] = fmt.Sprintf(`{"name": "e%d", "type": "nacos2"}`, i)
		}
		loader, documents := NewLoader(testTypes), files(bridge(entries...), bridge(`{"type": "nacos2"}`))
		before := loader.Load(documents)
		documents[1].Release()
		documents[0].Data = []byte(bridge(slices.Insert(entries, 1, `{"name": "new", "type": "nacos2"}`)...))
		after := loader.Load(documents)
		require.Empty(t, after.Problems, name)
		require.Equal(t, "nacos2/new", after.Entries[1].ID, name)
		require.Equal(t, Place{"a.yaml", 4 + len(entries)}, after.Places[len(entries)], name)
		require.True(t, slices.Equal(before.Entries, slices.Delete(after.Entries, 1, 2)), name)
	}
}

func TestUnchangedEntryFollowsItsSecretAndFiles(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "ca.pem")
	loader, text := NewLoader(testTypes), bridgeOf("{type: nacos2, authSecretName: s}", fmt.Sprintf("{name: b, type: nacos2, tls: {caFile: %q}}", path))
	const login = "kind: Secret\nmetadata: {name: s}\nstringData:\n  k: "
	require.ErrorContains(t, loader.Load(files(text, login+"one")).Entries[1].Invalid, "no such file")
	write(t, path, "text")
	config := loader.Load(files(text, login+"two"))
	require.EqualValues(t, "two", config.Entries[0].Common.Secret["k"])
	require.ErrorContains(t, config.Entries[1].Invalid, "holds no PEM certificate")
}

func TestCutOffCopies(t *testing.T) {
	t.Parallel()
	for _, head := range []string{"", strings.Repeat("# a long file\n", maxKeptBytes)} {
		outline := outlineOf([]byte(head + "a: 1\nb: 234\nc: 567\n\n"))
		for tail, want := range map[string]bool{
			"a: 1\nb: 2": true, "a:": true,
			"a: 1\nb: 234": false, "a: 1\nb: 2\n": false, "a: 1\nb: 234\nc: 5": false, "a: 9\nb: 2": false, "a: 1\nb: 234\nc: 567\nd": false,
			"a: 1\nb: 9": head != "",
		} {
			require.Equal(t, want, outline.isCutShort([]byte(head+tail)), tail)
		}
	}
}
