package secret

import (
	"regexp"
	"slices"
	"strings"
)

const secretWords = `passw(?:or)?d|pwd|secret|token|credential|signature|(?:api|access|private)[-_.]?key|authorization`

var (
	// plainHost matches what follows the :// of a URL that has no credentials.
	plainHost = regexp.MustCompile(`^(?:\[[^\]@]*\]|[^\s/?#:@,"]*)(?::\d+(?:$|[/?#,"]|[:;.)']*\s)|$|[\s/?#,"]|:\s)`)
	// bareUserInfo matches user:password@ with no scheme before it.
	bareUserInfo = regexp.MustCompile(`(^|[\s,"])[^\s,"/:@]+:[^\s/]*@`)
	quotedValue  = regexp.MustCompile(`(?i)((?:` + secretWords + `)(?:=|":\s*)")(?:\\.|[^"\\])+`)
	assignment   = regexp.MustCompile(`(?i)((?:` + secretWords + `|[?&](?:key|ak|sk|sig|auth))"?(?:=|%3D))[^\s&"]+`)
	keyWords     = []string{
		"password", "passwd", "secret", "credential", "authorization", "apikey", "accesskey", "privatekey",
	}
	// These count only at the end of a key: max_tokens is no credential.
	keyEndings = []string{"token", "pwd", "signature"}
	separators = strings.NewReplacer("-", "", "_", "", ".", "")
)

// Scrub hides the credentials in any URLs and key=value pairs in a text.
func Scrub(text string) string {
	if strings.Contains(text, "@") {
		parts := strings.Split(text, "://")
		for i, part := range parts[1:] {
			if end := userInfoEnd(part); end >= 0 {
				parts[i+1] = Hidden + part[end:]
			}
		}
		text = bareUserInfo.ReplaceAllString(strings.Join(parts, "://"), "${1}"+Hidden+"@")
	}
	if strings.ContainsAny(text, `=%"`) && mayHoldAssignment(text) {
		text = quotedValue.ReplaceAllString(text, "${1}"+Hidden)
		text = assignment.ReplaceAllString(text, "${1}"+Hidden)
	}
	return text
}

// userInfoEnd returns the index of the @ that ends the credentials in the text
// after a ://, or -1. People do not escape passwords, so unless the text starts
// as a host does, any @ may be the one, and the last is the safe choice.
func userInfoEnd(rest string) int {
	if plainHost.MatchString(rest) {
		if end := strings.IndexAny(rest, "/ \t\r\n"); end >= 0 {
			rest = rest[:end]
		}
	}
	return strings.LastIndexByte(rest, '@')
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
