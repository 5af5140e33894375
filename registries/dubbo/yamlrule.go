package dubbo

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// maxRuleBytes is far above any real rule, and keeps the YAML parser's work small.
const maxRuleBytes = 256 << 10

type ruleFile struct {
	Enabled *bool        `yaml:"enabled"`
	Configs []ruleConfig `yaml:"configs"`
}

type ruleConfig struct {
	Enabled      *bool             `yaml:"enabled"`
	Side         string            `yaml:"side"`
	Addresses    []string          `yaml:"addresses"`
	Providers    []string          `yaml:"providerAddresses"`
	Applications []string          `yaml:"applications"`
	Services     []string          `yaml:"services"`
	Parameters   map[string]string `yaml:"parameters"`
	Match        ruleMatch         `yaml:"match"`
}

// ruleMatch is the "match" block of version 3 rules.
type ruleMatch struct {
	Address         *addressMatch `yaml:"address"`
	ProviderAddress *addressMatch `yaml:"providerAddress"`
	Service         listMatch     `yaml:"service"`
	App             listMatch     `yaml:"app"`
	Application     listMatch     `yaml:"application"`
	Params          []struct {
		Key   string    `yaml:"key"`
		Value textMatch `yaml:"value"`
	} `yaml:"param"`
}

// YAMLRules reads a ".configurators" document of Dubbo 2.7 or later, and returns
// its provider-side rules in the order of applying. An empty document has none.
func YAMLRules(document []byte) ([]Rule, error) {
	if len(document) > maxRuleBytes {
		return nil, fmt.Errorf("larger than %d bytes", maxRuleBytes)
	}
	var file ruleFile
	if yaml.Unmarshal(document, &file) != nil {
		return nil, errors.New("not a valid override rule") // the parser's error may quote a secret
	}
	// A rule for one host wins over a rule for all.
	var general, specific []Rule
	for _, config := range file.Configs {
		if enabled := cmp.Or(config.Enabled, file.Enabled); config.Side != "provider" || (enabled != nil && !*enabled) {
			continue
		}
		if len(config.Addresses) == 0 || slices.ContainsFunc(config.Addresses, isAnyHost) {
			general = append(general, config.rule())
		} else {
			specific = append(specific, config.rule())
		}
	}
	return append(general, specific...), nil
}

func isAnyHost(address string) bool { return strings.HasPrefix(address, anyHost) }

func (c *ruleConfig) rule() Rule {
	application := func(p *Provider) string { return p.Param("application") }
	conditions := []condition{
		anyOf(c.Addresses, atAddress), anyOf(c.Providers, atAddress),
		anyOf(c.Applications, func(name string, p *Provider) bool { return name == "*" || name == application(p) }),
		anyOf(c.Services, func(key string, p *Provider) bool { return key == "*" || key == serviceKey(p) }),
		c.Match.Address.holds, c.Match.ProviderAddress.holds,
		c.Match.Service.on(serviceKey), c.Match.App.on(application), c.Match.Application.on(application),
	}
	for _, param := range c.Match.Params {
		conditions = append(conditions, func(p *Provider) bool { return param.Value.matches(p.Param(param.Key)) })
	}
	return Rule{conditions: conditions, params: changes(c.Parameters)}
}

// anyOf holds for an empty list too.
func anyOf[T any](items []T, matches func(T, *Provider) bool) condition {
	return func(p *Provider) bool {
		return len(items) == 0 || slices.ContainsFunc(items, func(item T) bool { return matches(item, p) })
	}
}

func atAddress(address string, p *Provider) bool {
	host, port, ok := splitAddress(strings.TrimSuffix(strings.TrimSpace(address), ":*"))
	return ok && at(host, port)(p)
}

// serviceKey is "[group/]interface[:version]", and empty for a whole application.
func serviceKey(p *Provider) string {
	key := p.Param("interface")
	if key == "" {
		return ""
	}
	if group := p.Param("group"); group != "" {
		key = group + "/" + key
	}
	if version := p.Param("version"); version != "" {
		key += ":" + version
	}
	return key
}

type addressMatch struct {
	Exact    string `yaml:"exact"`
	Wildcard string `yaml:"wildcard"`
	Range    string `yaml:"cird"` // Dubbo's spelling
}

func (m *addressMatch) holds(p *Provider) bool {
	if m == nil {
		return true
	}
	prefix, _ := netip.ParsePrefix(m.Range)
	addr, _ := netip.ParseAddr(p.Host)
	if before, after, ok := strings.Cut(m.Wildcard, "*"); ok {
		for _, text := range []string{p.Host, p.Host + ":" + strconv.Itoa(p.Port)} {
			if rest, ok := strings.CutPrefix(text, before); ok && strings.HasSuffix(rest, after) {
				return true
			}
		}
	}
	return prefix.Contains(addr) || atAddress(m.Exact, p) || atAddress(m.Wildcard, p)
}

type listMatch struct {
	OneOf []textMatch `yaml:"oneof"`
}

func (m listMatch) on(text func(*Provider) string) condition {
	return anyOf(m.OneOf, func(one textMatch, p *Provider) bool { return one.matches(text(p)) })
}

type textMatch struct {
	Exact    *string `yaml:"exact"`
	Prefix   *string `yaml:"prefix"`
	Wildcard *string `yaml:"wildcard"`
	Regex    pattern `yaml:"regex"`
	Empty    *string `yaml:"empty"`
	NotEmpty *string `yaml:"noempty"`
}

func (m textMatch) matches(text string) bool {
	if text == "" {
		return m.Empty != nil
	}
	return m.NotEmpty != nil || (m.Exact != nil && *m.Exact == text) ||
		(m.Prefix != nil && strings.HasPrefix(text, *m.Prefix)) ||
		(m.Wildcard != nil && (*m.Wildcard == "*" || *m.Wildcard == text)) ||
		(m.Regex.whole != nil && m.Regex.whole.MatchString(text))
}

// pattern is a regular expression that must match a whole text, as in Java.
type pattern struct{ whole *regexp.Regexp }

func (p *pattern) UnmarshalYAML(node *yaml.Node) (err error) {
	p.whole, err = regexp.Compile("^(?:" + node.Value + ")$")
	return err
}
