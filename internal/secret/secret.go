// Package secret keeps credentials out of everything that Waypost shows or saves.
package secret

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
