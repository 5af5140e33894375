package tlsconfig

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"waypost/internal/secret"
)

func TestClientFromASecret(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	der, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	key := secret.Value(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	cert := secret.Value(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	type data = map[string]secret.Value

	for _, client := range []Client{
		{SecretName: "s", Secret: data{keyCA: cert, keyCert: cert, keyKey: key}},
		{SecretName: "s", Secret: data{keyCA: "overridden", keyCert: cert, keyKey: key}, CA: cert.Reveal()},
	} {
		config, err := client.Load()
		require.NoError(t, err)
		transport := &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}
		reply, err := (&http.Client{Transport: transport}).Get(server.URL)
		require.NoError(t, err)
		require.NoError(t, reply.Body.Close())
	}
	for want, client := range map[string]Client{
		"not both":                       {CA: cert.Reveal(), CAFile: "ca.pem"},
		"must hold no private key":       {CA: (cert + key).Reveal()},
		"holds no PEM certificate":       {CA: "ca.pem"},
		"has neither ca.crt nor tls.crt": {SecretName: "s", Secret: data{"token": "x"}},
		"load tls.crt and tls.key":       {SecretName: "s", Secret: data{keyCert: cert}},
	} {
		_, err := client.Load()
		require.ErrorContains(t, err, want)
	}
}
