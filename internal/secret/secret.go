// Package secret keeps credentials out of everything that Waypost shows or saves.
package secret

import (
	"regexp"
	"slices"
	"strings"
)

// Hidden stands in for a secret.
const Hidden = "<hidden>"

// Value is a credential. It prints, logs and marshals as Hidden.
type Value string

// Reveal returns the credential, for sending to the registry that owns it.
func (v Value) Reveal() string { return string(v) }

func (v Value) String() string {
	if v == "" {
		return ""
	}
	return Hidden
}

// GoString covers the %#v verb.
func (v Value) GoString() string { return v.String() }

// MarshalText covers JSON, YAML and slog.
func (v Value) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// URLs is one address or a comma list of them, any of which may hold
// credentials. It prints, logs and marshals without them.
type URLs string

// Reveal returns the text as written.
func (u URLs) Reveal() string { return string(u) }

func (u URLs) String() string { return Scrub(string(u)) }

// GoString covers the %#v verb.
func (u URLs) GoString() string { return u.String() }

// MarshalText covers JSON, YAML and slog.
func (u URLs) MarshalText() ([]byte, error) { return []byte(u.String()), nil }

const secretWords = `passw(?:or)?d|pwd|secret|token|credential|signature|(?:api|access|private)[-_.]?key|authorization`

var (
	userInfo   = regexp.MustCompile(`(://)(?:[^\s/]*|[^\s/:,]+:[^\s/,]*[^\s/,0-9][^\s,]*)@|(^|[\s,"])[^\s,"/:@]+:[^\s/]*@`)
	assignment = regexp.MustCompile(`(?i)((?:` + secretWords + `|[?&](?:key|ak|sk|sig|auth))"?(?:=|%3D|":\s*"))[^\s&"]+`)
	keyWords   = []string{
		"password", "passwd", "secret", "credential", "authorization", "apikey", "accesskey", "privatekey",
	}
	// These count only at the end of a key: max_tokens is no credential.
	keyEndings = []string{"token", "pwd", "signature"}
	separators = strings.NewReplacer("-", "", "_", "", ".", "")
)

// Scrub hides the credentials in any URLs and key=value pairs in a text.
func Scrub(text string) string {
	if strings.Contains(text, "@") {
		text = userInfo.ReplaceAllString(text, "${1}${2}"+Hidden+"@")
	}
	if strings.ContainsAny(text, `=%"`) && mayHoldAssignment(text) {
		text = assignment.ReplaceAllString(text, "${1}"+Hidden)
	}
	return text
}

// IsKey reports whether a metadata key is the name of a credential.
func IsKey(key string) bool {
	key = separators.Replace(strings.ToLower(key))
	return key == "ak" || key == "sk" ||
		slices.ContainsFunc(keyWords, func(word string) bool { return strings.Contains(key, word) }) ||
		slices.ContainsFunc(keyEndings, func(word string) bool { return strings.HasSuffix(key, word) })
}

// mayHoldAssignment spares most metadata the cost of the regular expression.
func mayHoldAssignment(text string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc([]string{"pass", "pwd", "secret", "token", "credential", "sig", "key", "auth", "ak=", "sk="},
		func(part string) bool { return strings.Contains(text, part) })
}
