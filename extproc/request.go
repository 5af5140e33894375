package extproc

import (
	"cmp"
	"net/netip"
	"net/url"
	"strings"

	"github.com/cespare/xxhash/v2"

	"waypost/extproc/wire"
	"waypost/resolver"
)

// maxHost is above the longest name that DNS allows, since source names may be longer.
const maxHost = 1024

// address is where a request is sent. Its strings share the message's buffer.
type address struct {
	// host is in lower case, with no port.
	host, path string
	// query includes its "?".
	query string
}

func addressOf(m *wire.Message) address {
	a := address{host: hostOf(cmp.Or(m.Header(":authority"), m.Header("host"))), path: m.Header(":path")}
	if at := strings.IndexByte(a.path, '?'); at >= 0 {
		a.path, a.query = a.path[:at], a.path[at:]
	}
	return a
}

func hostOf(authority string) string {
	if len(authority) > maxHost {
		return ""
	}
	if literal, ok := strings.CutPrefix(authority, "["); ok {
		authority, _, _ = strings.Cut(literal, "]")
	} else if at := strings.LastIndexByte(authority, ':'); at >= 0 && strings.Trim(authority[at+1:], "0123456789") == "" {
		authority = authority[:at]
	}
	return resolver.Fold(authority)
}

// climbs reports whether a path has a ".." segment in any spelling that a
// backend might resolve. Such a path would match one prefix and reach another.
func climbs(path string) bool {
	if strings.IndexByte(path, '%') >= 0 {
		path = unescapeSeparators.Replace(path)
	}
	if !strings.Contains(path, "..") {
		return false
	}
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); name == ".." {
			return true
		}
	}
	return false
}

var unescapeSeparators = func() *strings.Replacer {
	var pairs []string
	for _, code := range []string{"%2e", "%2f", "%5c", "%3b"} {
		plain, _ := url.PathUnescape(code) // the codes are valid
		pairs = append(pairs, code, plain, strings.ToUpper(code), plain)
	}
	return strings.NewReplacer(pairs...)
}()

// key hashes the first of the keys that the request has.
func (h HashOn) key(m *wire.Message) (key uint64, ok bool) {
	var text string
	if h.Header != "" {
		text = m.Header(h.Header)
	}
	if text == "" && h.Cookie != "" {
		text = cookie(m, h.Cookie)
	}
	if text == "" && h.ClientAddress {
		text = clientAddress(m)
	}
	return xxhash.Sum64String(text), text != ""
}

// cookie is laxer than net/http, which drops a whole header for one odd value.
func cookie(m *wire.Message, name string) string {
	for _, header := range m.Headers {
		if header.Name != "cookie" {
			continue
		}
		for pair := range strings.SplitSeq(header.Value, ";") {
			if key, value, _ := strings.Cut(strings.TrimSpace(pair), "="); key == name {
				return strings.Trim(value, `"`)
			}
		}
	}
	return ""
}

// clientAddress trusts only the last hop of X-Forwarded-For, which the gateway wrote.
func clientAddress(m *wire.Message) string {
	if m.Source != "" {
		return ipOf(m.Source)
	}
	var hops string
	for _, header := range m.Headers {
		if header.Name == "x-forwarded-for" {
			hops = header.Value
		}
	}
	return strings.TrimSpace(hops[strings.LastIndexByte(hops, ',')+1:])
}

// ipOf drops the port of ip:port.
func ipOf(endpoint string) string {
	if _, err := netip.ParseAddrPort(endpoint); err != nil {
		return endpoint
	}
	return strings.Trim(endpoint[:strings.LastIndexByte(endpoint, ':')], "[]")
}
