package registries

import (
	"strings"
	"unicode"

	"waypost/internal/field"
	"waypost/internal/secret"
)

// Login is a user's name and password.
type Login struct {
	Username string
	Password secret.Value
}

// Login reads two keys of the entry's Secret; either may be missing. A Secret
// made from a file ends in a line break, which is no part of the password.
func (c *Common) Login(usernameKey, passwordKey string) Login {
	return Login{
		Username: strings.TrimSpace(c.Secret[usernameKey].Reveal()),
		Password: secret.Value(strings.TrimRight(c.Secret[passwordKey].Reveal(), "\r\n")),
	}
}

// Login is what the server's URL gives.
func (s Server) Login() Login { return Login{s.Username, s.Password} }

// Token reads a key that the entry's Secret must have, if it has a Secret.
func (c *Common) Token(key string) (secret.Value, error) {
	token := strings.TrimSpace(c.Secret[key].Reveal())
	switch {
	case token == "" && (c.AuthSecretName != "" || len(c.Secret) > 0):
		return "", field.Errorf("authSecretName", "the Secret has no %s", key)
	case strings.ContainsFunc(token, unicode.IsControl):
		return "", field.Errorf("authSecretName", "the Secret's %s holds a control character", key)
	default:
		return secret.Value(token), nil
	}
}
