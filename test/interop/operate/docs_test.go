//go:build interop

package operate

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"waypost/test/harness"
	"waypost/test/peers"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```")
	hereDoc   = regexp.MustCompile(`(?ms)<<\s*'?EOF'?[^\n]*\n(.*?)^EOF`)
	// ourKeys also finds a part of a document, which then fails: examples must load as they stand.
	ourKeys    = regexp.MustCompile(`(?m)^kind: (McpBridge|Waypost)\b|^ *(registries|picker|backends):`)
	secretName = regexp.MustCompile(`authSecretName: *([\w-]+)`)
	pemFile    = regexp.MustCompile(`[\w./-]+\.(pem|crt|key)\b`)
)

// examples returns each Waypost config in a page, by line.
func examples(page string) map[int]string {
	found := map[int]string{}
	for _, at := range codeBlock.FindAllStringSubmatchIndex(page, -1) {
		line, indent, language := 1+strings.Count(page[:at[0]], "\n"), page[at[2]:at[3]], page[at[4]:at[5]]
		text := strings.ReplaceAll("\n"+page[at[6]:at[7]], "\n"+indent, "\n")[1:]
		if inShell := hereDoc.FindStringSubmatch(text); inShell != nil {
			language, text = "yaml", inShell[1]
		}
		if language == "yaml" && ourKeys.MatchString(text) {
			found[line] = text
		}
	}
	return found
}

func TestDocsExamples(t *testing.T) {
	t.Parallel()
	root, certs := harness.Root(t), t.TempDir()
	shell(t, certs, "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=x && cat key cert >both")
	count := 0
	for _, name := range strings.Fields(shell(t, root, "find . docs -maxdepth 1 -name README.md; find docs -name '*.md'")) {
		page, err := os.ReadFile(filepath.Join(root, name))
		require.NoError(t, err)
		for line, config := range examples(string(page)) {
			count++
			t.Run(fmt.Sprintf("%s:%d", name, line), func(t *testing.T) {
				runExample(t, pemFile.ReplaceAllLiteralString(config, certs+"/both"))
			})
		}
	}
	require.Greater(t, count, 10)
}

// runExample checks a config. It also serves it, unless that would dial or look up the hosts in it.
func runExample(t *testing.T, config string) {
	if named := secretName.FindStringSubmatch(config); named != nil && !strings.Contains(config, "kind: Secret") {
		config += "---\napiVersion: v1\nkind: Secret\nmetadata: {name: " + named[1] + "}\n" +
			"stringData: {nacosUsername: a, nacosPassword: b, consulToken: c}\n"
	}
	result := harness.Run(t, "check", "--json", "-c", peers.WriteFile(t, "example.yaml", config))
	expect(t, result, 0)
	type checked struct{ ID, Target string }
	entries := decode[struct{ Entries []checked }](t, result.Stdout).Entries
	if slices.ContainsFunc(entries, func(e checked) bool {
		return !strings.HasPrefix(e.ID, "static/") || strings.ContainsAny(e.Target, "ghijklmnopqrstuvwxyz")
	}) {
		return
	}
	w := harness.Start(t, config, harness.Options{})
	w.WaitReady(t)
	expect(t, w.Run(t, "status"), 0)
}
