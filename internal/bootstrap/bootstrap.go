// Package bootstrap writes the static Envoy configuration that goes with the picker.
// It is a text template, because Envoy's config types would add megabytes to the program.
package bootstrap

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"text/template"

	"waypost/extproc"
	"waypost/extproc/wire"
)

// DefaultCABundle is where Debian, Ubuntu, Alpine and Envoy's images keep the system's roots.
const DefaultCABundle = "/etc/ssl/certs/ca-certificates.crt"

// limit replaces Envoy's limits of 1,024 connections and requests, and of 3 retries.
const limit = 1_000_000

//go:embed envoy.yaml.tmpl
var text string

// Options are the choices in a bootstrap.
type Options struct {
	Listen Address
	// Admin is nil for no admin API.
	Admin   *Address
	Pickers []Address
	// PickerTLS is nil for plain text.
	PickerTLS *PickerTLS
	// Feedback shows responses to the picker.
	Feedback bool
	// Zone is the gateway's own.
	Zone string
	// Authorities are the PEM certificates that TLS instances must chain to.
	// Without any, the file CABundle on Envoy's machine holds them.
	Authorities, CABundle string
}

// PickerTLS is how Envoy reaches the pickers. The files are on Envoy's machine.
type PickerTLS struct {
	CAFile, CertFile, KeyFile string
	// ServerName is the first picker's host by default.
	ServerName string
}

// family is the clusters for one way of talking to instances.
type family struct {
	Name, HTTP string
	TLS        bool
}

var families = []family{
	{"waypost_http1", "explicit_http_config: {http_protocol_options: {}}", false},
	{"waypost_http2", "explicit_http_config: {http2_protocol_options: {}}", false},
	{"waypost_tls", "auto_config: {}", true},
	// Few servers take a WebSocket over HTTP/2.
	{"waypost_tls_http1", "explicit_http_config: {http_protocol_options: {}}", true},
}

// Write prints a bootstrap as YAML.
func Write(out io.Writer, o Options) error {
	if len(o.Pickers) == 0 {
		return errors.New("a bootstrap needs the address of a picker")
	}
	o.CABundle = cmp.Or(o.CABundle, DefaultCABundle)
	if o.PickerTLS != nil {
		secure := *o.PickerTLS
		if secure.CAFile == "" || (secure.CertFile == "") != (secure.KeyFile == "") {
			return errors.New("TLS to the picker needs a CA file, and a certificate needs its key")
		}
		secure.ServerName = cmp.Or(secure.ServerName, o.Pickers[0].Host)
		o.PickerTLS = &secure
	}
	page, err := template.New("bootstrap").Funcs(template.FuncMap{"quote": strconv.Quote}).Parse(text)
	if err != nil {
		return err
	}
	return page.Execute(out, view{
		Options: o, Families: families, Limit: limit, Retries: len(extproc.AttemptKeys) - 1,
		AttemptKeys: extproc.AttemptKeys[:], Namespace: wire.Namespace, ServiceAttribute: wire.ServiceAttribute,
		ProtocolHTTP2: extproc.ProtocolHTTP2, ProtocolTLS: extproc.ProtocolTLS,
		ServerNameHeader: extproc.ServerNameHeader, ZoneMetadata: extproc.ZoneMetadata,
	})
}

// view is what the template sees.
type view struct {
	Options

	Families                       []family
	Limit, Retries                 int
	AttemptKeys                    []string
	Namespace, ServiceAttribute    string
	ProtocolHTTP2, ProtocolTLS     string
	ServerNameHeader, ZoneMetadata string
}

// Speaks matches a pick with the given protocol.
func (v view) Speaks(protocol string) string {
	return fmt.Sprintf("[{filter: %s, path: [{key: %s}], value: {string_match: {exact: %s}}}]", v.Namespace, extproc.ProtocolKey, protocol)
}

func (v view) PickersByName() bool {
	return slices.ContainsFunc(v.Pickers, func(a Address) bool { return !isIP(a.Host) })
}

func (v view) SeveralPickers() bool { return len(v.Pickers) > 1 || v.PickersByName() }

func (v view) PickerNameType() string {
	if isIP(v.PickerTLS.ServerName) {
		return "IP_ADDRESS"
	}
	return "DNS"
}
