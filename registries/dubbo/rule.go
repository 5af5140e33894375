package dubbo

import (
	"cmp"
	"slices"
	"strings"

	"waypost/resolver"
)

const anyHost = "0.0.0.0"

// Rule is an operator's change to the parameters of some providers.
type Rule struct {
	conditions []condition
	params     map[string]string
	// ifAbsent makes it fill in only what a provider lacks.
	ifAbsent bool
}

type condition func(*Provider) bool

// Apply changes a provider's parameters by each rule that it matches, in order.
// Rules have to be read as well as providers: Dubbo registers again under a
// rule, but not on every protocol, and not at the application level.
func Apply(p *Provider, rules []Rule) {
	for _, rule := range rules {
		if slices.ContainsFunc(rule.conditions, func(holds condition) bool { return !holds(p) }) {
			continue
		}
		for key, value := range rule.params {
			if !rule.ifAbsent || p.Param(key) == "" {
				p.Params[key], p.ruled = value, append(p.ruled, key)
			}
		}
	}
}

// steering lists the parameters that say where a rule applies. A rule never sets them.
var steering = []string{
	"application", "category", "check", "compatible_config", "configVersion", "dynamic", "group", "interface",
	"interfaces", "priority", "providerAddresses", "side", "version",
}

func changes(params map[string]string) map[string]string {
	changed := make(map[string]string, len(params))
	for key, value := range params {
		if !slices.Contains(steering, key) && !strings.HasPrefix(key, "~") {
			changed[key] = value
		}
	}
	return changed
}

// URLRules reads the children of an interface's "configurators" node, and
// returns the rules that are meant for providers in the order of applying.
func URLRules(encoded []string) []Rule {
	var urls []Provider
	for _, text := range slices.Sorted(slices.Values(encoded)) {
		u, err := ParseURL(text)
		forProviders := u.Port != 0 || u.Host == anyHost // a bare host is a consumer's
		if err == nil && forProviders && (u.Protocol == "override" || u.Protocol == "absent") &&
			!strings.EqualFold(u.Param("enabled"), "false") && u.Param("side") != "consumer" {
			urls = append(urls, u)
		}
	}
	slices.SortStableFunc(urls, func(a, b Provider) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.number("priority", 0), b.number("priority", 0)))
	})
	rules := make([]Rule, len(urls))
	for i, u := range urls {
		rules[i] = urlRule(u)
	}
	return rules
}

func urlRule(u Provider) Rule {
	rule := Rule{params: changes(u.Params), ifAbsent: u.Protocol == "absent"}
	delete(rule.params, "enabled") // it switches the rule, not the provider
	rule.conditions = []condition{at(u.Host, u.Port), variant(u.Param("version"), u.Param("group"))}
	for key, want := range u.Params {
		if name, marked := strings.CutPrefix(key, "~"); (marked || key == "application") && want != "*" {
			rule.conditions = append(rule.conditions, func(p *Provider) bool { return p.Param(name) == want })
		}
	}
	return rule
}

// at matches an address; the host 0.0.0.0 and the port 0 match any.
func at(host string, port int) condition {
	return func(p *Provider) bool {
		return (host == anyHost || host == "*" || host == p.Host) && (port == 0 || port == p.Port ||
			slices.ContainsFunc(endpoints(p), func(e resolver.Port) bool { return e.Number == port }))
	}
}

func variant(version, group string) condition {
	return func(p *Provider) bool {
		return (version == "*" || cmp.Or(version, noVersion) == cmp.Or(p.Param("version"), noVersion)) &&
			(group == "*" || group == p.Param("group"))
	}
}
