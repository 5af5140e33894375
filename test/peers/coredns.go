package peers

// StartCoreDNS runs a Corefile, whose server blocks should each name a
// [FreePort] and say "bind 127.0.0.1".
func StartCoreDNS(t TB, corefile string, options ...Option) *Process {
	t.Helper()
	return Start(t, Command{
		Args:  []string{Binary(t, "coredns"), "-conf", WriteFile(t, "Corefile", corefile)},
		Ready: Logged("CoreDNS-"), // the version, printed once it listens
	}, options...)
}
