package clients

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRanges(t *testing.T) {
	listed, err := Parse([]string{" 203.0.113.7", "2001:db8::/32"})
	require.NoError(t, err)
	for client, private := range map[string]bool{
		"127.0.0.1": true, "::ffff:10.0.0.1": true, "fe80::1%eth0": true, "203.0.113.7": false, "2001:db8::1": false,
	} {
		require.Equal(t, private, Default().Contains(netip.MustParseAddr(client)), client)
		require.Equal(t, !private, listed.Contains(netip.MustParseAddr(client)), client)
	}
	_, err = Parse([]string{"10.0.0.0/33"})
	require.ErrorContains(t, err, "10.0.0.0/33")
}

func TestMappedRanges(t *testing.T) {
	ranges, err := Parse([]string{"::ffff:192.0.2.7", "::ffff:198.51.100.0/120"})
	require.NoError(t, err)
	for client, want := range map[string]bool{"192.0.2.7": true, "::ffff:198.51.100.9": true, "192.0.2.8": false} {
		require.Equal(t, want, ranges.Contains(netip.MustParseAddr(client)), client)
	}
}
