//go:build interop

package dns_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"waypost/test/peers"
)

// TestRFC8906 runs the dig commands of the RFC's section 8.
func TestRFC8906(t *testing.T) {
	t.Parallel()
	w := start(t, bridge(static("orders", "127.0.0.2:80")))
	const (
		soa       = "status: NOERROR, id: \\d+\n;; flags: qr aa; QUERY: 1, ANSWER: 1,"
		empty     = "status: NOERROR, id: \\d+\n;; flags: qr aa; QUERY: 1, ANSWER: 0,"
		badVers   = "status: BADVERS, id: \\d+\n;; flags: qr; QUERY: 1, ANSWER: 0, AUTHORITY: 0,"
		noOPT     = ""
		bareOPT   = "EDNS: version: 0, flags:; udp: 1232\n;; QUESTION"
		dnssecOPT = "EDNS: version: 0, flags: do; udp: 1232\n;; QUESTION"
	)
	for _, c := range []struct{ args, header, opt string }{
		{"+noedns soa", soa, noOPT},
		{"+noedns type1000", empty, noOPT},
		{"+noedns +cd soa", strings.Replace(soa, "aa", "aa cd", 1), noOPT},
		{"+noedns +ad soa", soa, noOPT},
		{"+noedns +zflag soa", soa, noOPT},
		{"+noedns +rec soa", strings.Replace(soa, "aa", "aa rd", 1), noOPT},
		{"+noedns +tcp soa", soa, noOPT},
		{"+noedns +opcode=15 +header-only", "opcode: RESERVED15, status: NOTIMP, id: \\d+\n;; flags: qr; QUERY: 0, ANSWER: 0, AUTHORITY: 0,", noOPT},
		{"+edns=0 soa", soa, bareOPT},
		{"+edns=0 +ednsopt=100 soa", soa, bareOPT},
		{"+edns=0 +ednsflags=0x40 soa", soa, bareOPT},
		{"+edns=1 +noednsneg soa", badVers, bareOPT},
		{"+edns=1 +noednsneg +ednsopt=100 soa", badVers, bareOPT},
		{"+edns=1 +noednsneg +ednsflags=0x40 soa", badVers, bareOPT},
		{"+edns=1 +noednsneg +dnssec soa", badVers, dnssecOPT},
		{"+edns=0 +dnssec soa", soa, dnssecOPT},
		{"+dnssec +bufsize=512 +ignore dnskey", empty, dnssecOPT},
		{"+edns=0 +cookie +nsid +expire +subnet=0.0.0.0/0 soa", soa, bareOPT},
	} {
		args := append([]string{"-r", "@127.0.0.1", "-p", portOf(w.DNSAddr), "+norec", "+noad", "+nocookie", "waypost."}, strings.Fields(c.args)...)
		raw, err := exec.CommandContext(t.Context(), peers.Binary(t, "dig"), args...).CombinedOutput()
		output := string(raw)
		require.NoError(t, err, output)
		require.Regexp(t, c.header, output)
		require.Equal(t, c.opt != noOPT, strings.Contains(output, "EDNS:"), output)
		require.Contains(t, output, c.opt)
	}
}
