package bootstrap

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"strings"
)

// ReadAuthorities joins the certificates in PEM files. It copies nothing else,
// so a key that shares a file stays out of the bootstrap.
func ReadAuthorities(files []string) (string, error) {
	var joined strings.Builder
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return "", fmt.Errorf("load CA: %w", err)
		}
		before := joined.Len()
		for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
			if block.Type != "CERTIFICATE" {
				continue
			}
			if _, err := x509.ParseCertificate(block.Bytes); err != nil {
				return "", fmt.Errorf("load CA %s: %w", file, err)
			}
			joined.Write(pem.EncodeToMemory(block))
		}
		if joined.Len() == before {
			return "", fmt.Errorf("load CA: %s holds no PEM certificate", file)
		}
	}
	return joined.String(), nil
}
