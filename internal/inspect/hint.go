package inspect

import (
	"regexp"
	"strings"
	"sync"
)

type errorHint struct {
	pattern *regexp.Regexp
	text    string
}

// errorHints go by an error's text, which is all that the libraries of five
// registries have in common. The first match counts.
var errorHints = sync.OnceValue(func() []errorHint {
	hint := func(pattern, text string) errorHint { return errorHint{regexp.MustCompile(pattern), text} }
	return []errorHint{
		hint(`x509|certificate`, "The certificate was not accepted. Set tls.caFile, or tls.serverName if it carries another name."),
		hint(`http response to https|does not look like a tls`, "The server speaks plain text. Remove tls from the entry."),
		hint(`http request to an https|malformed http response`, "The server may expect TLS. Add tls: {} to the entry, or check the port."),
		hint(`no such host|server misbehaving|\blookup `, "The host name does not resolve from here. Check domain and this machine's resolver."),
		hint(`connection refused`, "Nothing listens there. Check that the registry runs, and the entry's domain and port."),
		hint(`timeout|timed out|deadline exceeded|no route|unreachable`, "No reply came. Check firewalls and routes between here and the registry."),
		hint(`(status|code|http) 40[13]\b|unauthori[sz]ed|forbidden|permission denied|\bacls?\b|not authenticated|log ?in\b`,
			"The registry refused access. Check the entry's credentials and what they may read."),
		hint(`(status|code|http) 404\b`, "The server has no such path. Check the entry's type, port and path."),
		hint(`(status|code|http) 429\b`, "The registry limits requests. Raise refreshInterval, or narrow the entry with include."),
		hint(`(status|code|http) 5\d\d\b|no cluster leader`, "The registry itself is failing. Look at its log."),
		hint(`past the limit`, "The registry holds more than one entry may. Narrow it with include, or split it."),
	}
})

func hint(e *Entry) string {
	switch e.State {
	case Invalid:
		return "Fix the entry; the edit applies at once. \"waypost check\" shows the line."
	case Stale, Failing:
		return failureHint(e)
	case Holding:
		return "The registry restarted or lost many services at once, so missing instances stay for removalGrace."
	case Healthy:
		if e.Skipped > 0 {
			return "Some registrations are unusable. \"waypost services --only degraded\" finds them."
		}
		if e.Services == 0 && e.Type != "mcpbridge" { // a namespace of config has entries, not services
			return "The registry has nothing for this entry. Check its namespace, groups, include and exclude."
		}
	}
	return ""
}

func failureHint(e *Entry) string {
	if e.LastError == "" {
		return "Saved state is served until the registry has been read."
	}
	text := strings.ToLower(e.LastError)
	for _, hint := range errorHints() {
		if !hint.pattern.MatchString(text) {
			continue
		}
		if (e.Type == "nacos2" || e.Type == "nacos3") && (strings.Contains(text, "refused") || strings.Contains(text, "timeout")) {
			return hint.text + " Nacos also needs its gRPC port, which is port + 1000."
		}
		return hint.text
	}
	return "Waypost keeps trying. \"waypost check --connect\" tries the registry by hand."
}
