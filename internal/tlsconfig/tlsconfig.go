// Package tlsconfig turns certificate files into TLS settings.
package tlsconfig

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// Client is how to reach a server over TLS. Its zero value trusts the system's roots.
type Client struct {
	CAFile             string `json:"caFile" doc:"PEM file of the authorities to trust; the system's by default."`
	CertFile           string `json:"certFile" doc:"PEM file of the client certificate."`
	KeyFile            string `json:"keyFile" doc:"PEM file of the client certificate's key."`
	ServerName         string `json:"serverName" doc:"Name that the server's certificate must carry; its host by default."`
	InsecureSkipVerify bool   `json:"insecureSkipVerify" doc:"Accept any certificate."`
}

// Load reads the files; call it for each connection to follow their rotation.
// A nil Client gives a nil config.
func (c *Client) Load() (*tls.Config, error) {
	if c == nil {
		return nil, nil
	}
	roots, err := loadPool(c.CAFile)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{
		RootCAs:            roots,
		ServerName:         c.ServerName,
		InsecureSkipVerify: c.InsecureSkipVerify,
	}
	if c.CertFile != "" || c.KeyFile != "" {
		pair, err := loadPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{*pair}
	}
	return config, nil
}

// Server is how to serve over TLS. Its zero value means plain text.
type Server struct {
	CertFile, KeyFile string
	// ClientCAFile, if set, makes clients show a certificate that it signed.
	ClientCAFile string
}

// Load checks the files and returns a config that reads the certificate again
// at each handshake, so that rotation needs no restart. The zero Server gives nil.
func (s Server) Load() (*tls.Config, error) {
	if s == (Server{}) {
		return nil, nil
	}
	if _, err := loadPair(s.CertFile, s.KeyFile); err != nil {
		return nil, err
	}
	clients, err := loadPool(s.ClientCAFile)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{
		ClientCAs: clients,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return loadPair(s.CertFile, s.KeyFile)
		},
	}
	if clients != nil {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return config, nil
}

func loadPair(certFile, keyFile string) (*tls.Certificate, error) {
	if certFile == "" || keyFile == "" {
		return nil, errors.New("TLS needs both a certificate file and a key file")
	}
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("load certificate %s: %w", certFile, err)
	}
	return &pair, nil
}

func loadPool(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("load CA: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("load CA: %s holds no PEM certificate", file)
	}
	return pool, nil
}
