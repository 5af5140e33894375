package main

import (
	"bytes"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"waypost/internal/bootstrap"
	"waypost/internal/config"
)

type envoyConfigOptions struct {
	bootstrap.Options

	paths, pickers []string
	listen, admin  string
	output         string
	pickerTLS      bootstrap.PickerTLS
}

func envoyConfigCommand() *cobra.Command {
	var options envoyConfigOptions
	command := &cobra.Command{
		Use:   "envoy-config",
		Short: "Print a static Envoy bootstrap that uses the picker",
		Example: "  waypost envoy-config > envoy.yaml && envoy -c envoy.yaml\n" +
			"  waypost envoy-config --listen :8080 --extproc 10.0.0.5:9002 --extproc 10.0.0.6:9002",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := options.parseAddresses(); err != nil {
				return fmt.Errorf("%w%w", errExitUsage, err)
			}
			if err := options.readAuthorities(); err != nil {
				return err
			}
			if options.pickerTLS != (bootstrap.PickerTLS{}) {
				options.PickerTLS = &options.pickerTLS
			}
			if options.output == "" {
				return bootstrap.Write(command.OutOrStdout(), options.Options)
			}
			var text bytes.Buffer
			if err := bootstrap.Write(&text, options.Options); err != nil {
				return err
			}
			return os.WriteFile(options.output, text.Bytes(), 0o644)
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.listen, "listen", "127.0.0.1:10000", "`address` on which Envoy takes requests")
	flags.StringArrayVar(&options.pickers, "extproc", []string{defaultExtproc}, "`address` or DNS name and port of a picker; may repeat")
	flags.StringVar(&options.admin, "admin", "127.0.0.1:9901", "`address` of Envoy's own admin API; empty turns it off")
	flags.Lookup("admin").Annotations = map[string][]string{notFromEnvironment: nil}
	flags.StringArrayVarP(&options.paths, "config", "c", nil, "config `file` or folder, for spec.picker.caFiles; may repeat")
	flags.StringVarP(&options.output, "output", "o", "", "`file` to write, where there is no shell to redirect")
	flags.BoolVar(&options.Feedback, "feedback", true, "show responses to the picker, so that it learns which instances fail or are slow")
	flags.StringVar(&options.Zone, "zone", "", "the gateway's `zone`, for routes with zone: local")
	flags.StringVar(&options.CABundle, "ca-bundle", bootstrap.DefaultCABundle, "`file` of roots on Envoy's machine, used without caFiles")
	flags.StringVar(&options.pickerTLS.CAFile, "picker-ca", "", "CA `file` on Envoy's machine; reach the pickers over TLS")
	flags.StringVar(&options.pickerTLS.ServerName, "picker-name", "", "`name` in the pickers' certificates (default: the first --extproc host)")
	flags.StringVar(&options.pickerTLS.CertFile, "picker-client-cert", "", "certificate `file` that Envoy shows to the pickers")
	flags.StringVar(&options.pickerTLS.KeyFile, "picker-client-key", "", "key `file` of that certificate")
	return command
}

func (o *envoyConfigOptions) parseAddresses() (err error) {
	if o.Listen, err = bootstrap.ParseListen(o.listen); err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	if o.admin != "" {
		admin, err := bootstrap.ParseListen(o.admin)
		if err != nil {
			return fmt.Errorf("--admin: %w", err)
		}
		o.Admin = &admin
	}
	for _, text := range o.pickers {
		picker, err := bootstrap.ParsePicker(text)
		if err != nil {
			return fmt.Errorf("--extproc: %w", err)
		}
		o.Pickers = append(o.Pickers, picker)
	}
	return nil
}

func (o *envoyConfigOptions) readAuthorities() error {
	if len(o.paths) == 0 {
		return nil
	}
	documents, err := config.Read(o.paths)
	if err != nil {
		return err
	}
	loaded := config.NewLoader(types).Load(documents)
	for _, problem := range loaded.Problems {
		if !problem.Warning {
			return fmt.Errorf("%v", problem)
		}
	}
	o.Authorities, err = bootstrap.ReadAuthorities(loaded.Picker.CAFiles)
	return err
}
