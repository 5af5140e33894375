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
