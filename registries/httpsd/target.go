package httpsd

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"waypost/registries"
)

// target stands for a query by its digest: it may hold a credential under any
// name, yet another query may be another list.
func target(urls map[registries.Server]*url.URL) string {
	var targets []string
	for server, address := range urls {
		text := server.URL()
		if address.RawQuery != "" {
			text += fmt.Sprintf("?#%08x", xxhash.Sum64String(withoutCredentials("?"+address.RawQuery))>>32)
		}
		targets = append(targets, text)
	}
	slices.Sort(targets)
	return strings.Join(targets, ",")
}

// Saved state is found by the digest of what these leave, so unlike secret.Scrub they can never change.
var (
	userInfo   = regexp.MustCompile(`(://)(?:[^\s/]*|[^\s/:,]+:[^\s/,]*[^\s/,0-9][^\s,]*)@|(^|[\s,"])[^\s,"/:@]+:[^\s/]*@`)
	assignment = regexp.MustCompile(`(?i)((?:passw(?:or)?d|pwd|secret|token|credential|signature|(?:api|access|private)[-_.]?key|authorization|` +
		`[?&](?:key|ak|sk|sig|auth))"?(?:=|%3D|":\s*"))[^\s&"]+`)
)

// withoutCredentials lets a query keep its target when a key in it is rotated.
func withoutCredentials(query string) string {
	return assignment.ReplaceAllString(userInfo.ReplaceAllString(query, "${1}${2}<hidden>@"), "${1}<hidden>")
}
