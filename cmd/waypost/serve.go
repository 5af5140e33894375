package main

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"waypost/internal/cluster"
	"waypost/internal/tlsconfig"
)

const (
	defaultDNS     = "127.0.0.1:1053"
	defaultExtproc = "127.0.0.1:9002"
	defaultAdmin   = "127.0.0.1:8888"
)

type serveOptions struct {
	paths               []string
	dns, extproc, admin string
	stateDir            string
	extprocTLS          tlsconfig.Server
	adminGuards         adminOptions
	logFormat, logLevel string
	cluster             cluster.Options
}

func serveCommand() *cobra.Command {
	var options serveOptions
	command := &cobra.Command{
		Use:   "serve -c PATH",
		Short: "Mirror the registries and answer queries",
		Example: "  waypost serve -c bridge.yaml\n" +
			"  waypost serve -c /etc/waypost --dns 0.0.0.0:53 --extproc ''",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return serve(command.Context(), &options) },
	}
	flags := command.Flags()
	flags.StringArrayVarP(&options.paths, "config", "c", nil, "config `file` or folder; may repeat")
	flags.StringVar(&options.dns, "dns", defaultDNS, "`address` of the DNS server; empty turns it off")
	flags.StringVar(&options.extproc, "extproc", defaultExtproc, "`address` of the endpoint picker; empty turns it off")
	flags.StringVar(&options.admin, "admin", defaultAdmin, "`address` of the admin API; empty turns it off")
	flags.StringVar(&options.stateDir, "state-dir", defaultStateDir(), "`folder` for the last good view; empty saves nothing")
	flags.StringVar(&options.extprocTLS.CertFile, "extproc-tls-cert", "", "certificate `file` of the picker, to serve over TLS")
	flags.StringVar(&options.extprocTLS.KeyFile, "extproc-tls-key", "", "key `file` of that certificate")
	flags.StringVar(&options.extprocTLS.ClientCAFile, "extproc-client-ca", "", "CA `file` that must have signed each gateway's certificate")
	addClusterFlags(flags, &options.cluster)
	options.adminGuards.addFlags(flags)
	flags.StringVar(&options.logFormat, "log-format", "text", "`format` of the log: text or json")
	flags.StringVar(&options.logLevel, "log-level", "info", "least `level` to log: debug, info, warn or error")
	return command
}

// defaultStateDir follows systemd, then the XDG base directory rules.
func defaultStateDir() string {
	if dirs := filepath.SplitList(os.Getenv("STATE_DIRECTORY")); len(dirs) > 0 {
		return dirs[0]
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "waypost")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".local", "state", "waypost")
	}
	return ""
}
