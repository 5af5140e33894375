package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"waypost/internal/admin"
	"waypost/internal/clients"
	"waypost/internal/inspect"
	"waypost/internal/metrics"
	"waypost/internal/secret"
	"waypost/internal/tlsconfig"
)

// tokenOptions give the admin token, to the server and to its clients alike.
type tokenOptions struct{ text, file string }

func (o *tokenOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.text, "admin-token", "", "`token` of the admin API; WAYPOST_ADMIN_TOKEN keeps it out of the process list")
	flags.StringVar(&o.file, "admin-token-file", "", "`file` that holds that token")
}

func (o *tokenOptions) load() (secret.Value, error) {
	if o.file == "" {
		return secret.Value(strings.TrimSpace(o.text)), nil
	}
	if o.text != "" {
		return "", errors.New("give --admin-token or --admin-token-file, not both")
	}
	content, err := os.ReadFile(o.file)
	if err != nil {
		return "", fmt.Errorf("read the admin token: %w", err)
	}
	token := strings.TrimSpace(string(content))
	if token == "" {
		return "", fmt.Errorf("the admin token file %s is empty", o.file)
	}
	return secret.Value(token), nil
}

// adminOptions are the flags of serve that guard the admin API.
type adminOptions struct {
	allow, hosts []string
	token        tokenOptions
	tls          tlsconfig.Server
	pprof        bool
}

func (o *adminOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&o.allow, "admin-allow", nil, "client `ranges` that may use the admin API (default: loopback and private ones)")
	flags.StringSliceVar(&o.hosts, "admin-host", nil, "host `names`, besides localhost, that the admin API answers over loopback")
	o.token.addFlags(flags)
	flags.StringVar(&o.tls.CertFile, "admin-tls-cert", "", "certificate `file` of the admin API, to serve over TLS")
	flags.StringVar(&o.tls.KeyFile, "admin-tls-key", "", "key `file` of that certificate")
	flags.BoolVar(&o.pprof, "pprof", false, "serve Go's profiles under /debug/pprof/ on the admin address")
}

// listenAdmin comes after the other listeners, which it reports on.
func (s *server) listenAdmin(ctx context.Context, options *serveOptions) (err error) {
	in := &inspect.Inspector{
		Catalog: s.catalog, Entries: withNamespaces{s.reconciler, s.cluster}, Changes: inspect.RecordChanges(s.catalog),
		Version: version(), Started: time.Now(),
	}
	parts := metrics.Parts{Status: func() inspect.Status { return in.Status(0) }}
	if s.store != nil {
		in.StateProblem = s.store.Problem
	}
	if s.dns != nil {
		in.Listeners.DNS, parts.DNS = s.dns.Addr().String(), s.dns.Stats
	}
	if s.picker != nil {
		in.Listeners.Extproc = s.picker.Addr().String()
		in.Picker, parts.Picker = s.picker, s.picker.Stats
	}
	flags := &options.adminGuards
	o := admin.Options{
		Addr: options.admin, Pprof: flags.pprof, Guard: admin.Guard{Hosts: flags.hosts},
		Inspector: in, Metrics: metrics.Handler(parts),
		// A replica that is draining must take no new traffic.
		Ready: func() bool { return ctx.Err() == nil && s.reconciler.Ready() },
	}
	if o.Guard.Clients, err = clients.Parse(flags.allow); err != nil {
		return err
	}
	if o.Guard.Token, err = flags.token.load(); err != nil {
		return err
	}
	if o.TLS, err = flags.tls.Load(); err != nil {
		return err
	}
	s.inspector = in
	s.admin, err = admin.Listen(o)
	return err
}
