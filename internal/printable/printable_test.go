package printable

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const hostile = "订单\r\n\x1b[2J\u009b\u202e\U000e0001"

func TestText(t *testing.T) {
	require.Equal(t, "订单  \ufffd[2J\ufffd\ufffd\ufffd\ufffd", Text(hostile+"\xff"))
}

func TestJSON(t *testing.T) {
	var out strings.Builder
	require.NoError(t, json.NewEncoder(JSON(&out)).Encode(hostile))
	require.Equal(t, `"订单\r\n\u001b[2J\u009b\u202e\udb40\udc01"`+"\n", out.String())
}

func TestJSONFindsAHiddenCharacterAtAnyOffset(t *testing.T) {
	for hidden, want := range map[string]string{"\x7f": `\u007f`, "\u009b": `\u009b`} {
		for offset := range 20 {
			var out strings.Builder
			before, after := strings.Repeat("~", offset), strings.Repeat("~", 20-offset)
			_, err := JSON(&out).Write([]byte(before + hidden + after))
			require.NoError(t, err)
			require.Equal(t, before+want+after, out.String())
		}
	}
}
