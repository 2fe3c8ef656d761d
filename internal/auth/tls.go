package auth

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"software.sslmate.com/src/go-pkcs12"
)

// ErrKey means that the fault is with the private key, and not with the certificates.
var ErrKey = errors.New("no usable private key")

// ServerTLS returns the settings of a listener. With no authorities, the clients' certificates
// are verified against the system's.
func ServerTLS(certificate tls.Certificate, clients tls.ClientAuthType, authorities *x509.CertPool) *tls.Config {
	return &tls.Config{
		Certificates: []tls.Certificate{certificate}, ClientAuth: clients, ClientCAs: authorities, MinVersion: tls.VersionTLS12,
		// A ticket would outlive the withdrawal of the authority that admitted its holder.
		SessionTicketsDisabled: clients != tls.NoClientCert,
	}
}

// KeyPair takes PEM. Both may be the same text.
func KeyPair(certificates, key []byte) (tls.Certificate, error) {
	chain, err := parseCertificates(certificates)
	if err != nil {
		return tls.Certificate{}, err
	}
	private, err := parseKey(key)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("%w: %w", ErrKey, err)
	}
	return assemble(chain, private)
}

// PKCS12 takes a file with one private key and its certificates.
func PKCS12(pfx []byte, password string) (tls.Certificate, error) {
	key, first, rest, err := pkcs12.DecodeChain(pfx, password)
	switch {
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return tls.Certificate{}, errors.New("the password does not open it")
	case err != nil && bytes.Contains(pfx, []byte("-----BEGIN")):
		return tls.Certificate{}, errors.New("it is PEM, not PKCS#12; convert it with openssl pkcs12 -export")
	case err != nil:
		return tls.Certificate{}, fmt.Errorf("it is not a PKCS#12 file with one private key: %w", err)
	}
	return assemble(append([]*x509.Certificate{first}, rest...), key)
}

// Authorities takes PEM. Some may have expired, as they do in a bundle, but not all.
func Authorities(certificates []byte) (*x509.CertPool, error) {
	all, err := parseCertificates(certificates)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(all, func(c *x509.Certificate) bool { return checkDates(c) == nil }) {
		return nil, checkDates(all[0])
	}
	pool := x509.NewCertPool()
	for _, c := range all {
		pool.AddCert(c)
	}
	return pool, nil
}

// blocksOf returns those whose type ends in kind.
func blocksOf(text []byte, kind string) (blocks []*pem.Block) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, kind) {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

func parseCertificates(text []byte) (all []*x509.Certificate, _ error) {
	for i, block := range blocksOf(text, "CERTIFICATE") {
		c, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("its certificate %d is not valid: %w", i+1, err)
		}
		all = append(all, c)
	}
	switch {
	case len(all) < bytes.Count(text, []byte("BEGIN CERTIFICATE-")):
		return nil, errors.New("a certificate in it is cut short or damaged")
	case len(all) == 0:
		return nil, errors.New("it has no certificate in PEM, which starts with -----BEGIN CERTIFICATE-----")
	}
	return all, nil
}

func parseKey(text []byte) (crypto.PrivateKey, error) {
	blocks := blocksOf(text, "PRIVATE KEY")
	if len(blocks) != 1 {
		return nil, fmt.Errorf("it has %d in PEM, and needs one", len(blocks))
	}
	block := blocks[0]
	if strings.Contains(block.Type+block.Headers["Proc-Type"], "ENCRYPTED") {
		return nil, errors.New("it has a passphrase; remove that with openssl pkey, or use PKCS#12")
	}
	if key, err := x509.ParsePKCS8PrivateKey(block.Bytes); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(block.Bytes); err == nil {
		return key, nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
		return key, nil
	}
	return nil, errors.New("it is none of PKCS#8, PKCS#1 and SEC 1")
}

// assemble puts the key's own certificate first, where TLS needs it. Windows may export the issuers there.
func assemble(chain []*x509.Certificate, key crypto.PrivateKey) (tls.Certificate, error) {
	own := slices.IndexFunc(chain, func(c *x509.Certificate) bool { return certifies(c, key) })
	if own < 0 {
		return tls.Certificate{}, errors.New("none of its certificates is for the private key")
	}
	certificate := tls.Certificate{PrivateKey: key, Leaf: chain[own], Certificate: [][]byte{chain[own].Raw}}
	for _, issuer := range slices.Delete(chain, own, own+1) {
		certificate.Certificate = append(certificate.Certificate, issuer.Raw)
	}
	return certificate, checkDates(certificate.Leaf)
}

func checkDates(c *x509.Certificate) error {
	switch now := time.Now(); {
	case now.After(c.NotAfter):
		return fmt.Errorf("the certificate expired at %s", c.NotAfter.Format(time.RFC3339))
	case now.Before(c.NotBefore):
		return fmt.Errorf("the certificate is not valid until %s", c.NotBefore.Format(time.RFC3339))
	}
	return nil
}

func certifies(c *x509.Certificate, key crypto.PrivateKey) bool {
	signer, signs := key.(crypto.Signer)
	public, compares := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
	return signs && compares && public.Equal(signer.Public())
}
