package auth

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"software.sslmate.com/src/go-pkcs12"
)

// ServerTLS returns the settings of a listener with the key and certificates of a PKCS#12 file.
// The clients' certificates, if it asks for them, are verified against the system's roots.
func ServerTLS(pfx []byte, password string, clients tls.ClientAuthType) (*tls.Config, error) {
	certificate, err := decodePKCS12(pfx, password)
	if err != nil {
		return nil, err
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: clients, MinVersion: tls.VersionTLS12}, nil
}

func decodePKCS12(pfx []byte, password string) (tls.Certificate, error) {
	key, first, rest, err := pkcs12.DecodeChain(pfx, password)
	switch {
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return tls.Certificate{}, errors.New("the password does not open it")
	case err != nil && bytes.Contains(pfx, []byte("-----BEGIN")):
		return tls.Certificate{}, errors.New("it is PEM, not PKCS#12; convert it with openssl pkcs12 -export")
	case err != nil:
		return tls.Certificate{}, fmt.Errorf("it is not a PKCS#12 file with one private key: %w", err)
	}
	// Windows may export the issuers first, but TLS needs the key's own certificate there.
	chain := append([]*x509.Certificate{first}, rest...)
	own := slices.IndexFunc(chain, func(c *x509.Certificate) bool { return certifies(c, key) })
	if own < 0 {
		return tls.Certificate{}, errors.New("none of its certificates is for its private key")
	}
	certificate := tls.Certificate{PrivateKey: key, Leaf: chain[own], Certificate: [][]byte{chain[own].Raw}}
	for _, issuer := range slices.Delete(chain, own, own+1) {
		certificate.Certificate = append(certificate.Certificate, issuer.Raw)
	}
	return certificate, nil
}

func certifies(c *x509.Certificate, key crypto.PrivateKey) bool {
	signer, signs := key.(crypto.Signer)
	public, compares := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
	return signs && compares && public.Equal(signer.Public())
}
