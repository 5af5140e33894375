package registries_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"waypost/registries"
)

func TestScalar(t *testing.T) {
	for value, want := range map[string]struct {
		text   string
		number int64
	}{
		`80`: {"80", 80}, `"80"`: {"80", 80}, `80.5`: {text: "80.5"}, `true`: {text: "true"}, `"[1]"`: {text: "[1]"},
		`99999999999999999999`: {text: "99999999999999999999"}, `null`: {}, `[1]`: {}, `{"a": 1}`: {},
	} {
		var got registries.Scalar
		require.NoError(t, registries.DecodeJSON([]byte(value), &got))
		require.Equal(t, want.text, got.Text(), value)
		require.Equal(t, want.number, got.Int(), value)
		require.Equal(t, value == "null", got == "", value)
	}
}
