package setup

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Day is the unit of a certificate's life.
const Day = 24 * time.Hour

const (
	authorityLife = 3650 * Day
	// clockSkew keeps a new certificate valid on a machine whose clock is behind.
	clockSkew = time.Hour
)

func days(d time.Duration) int { return int(d / Day) }

// authority signs the certificates of one cluster's nodes and clients.
type authority struct {
	certificatePEM, keyPEM []byte
	pair                   tls.Certificate
}

func newAuthority() (*authority, error) {
	certificate, key, err := certify(&x509.Certificate{
		// The suffix tells the authorities of two clusters apart in one trust store.
		Subject: pkix.Name{CommonName: "Flotilla CA " + rand.Text()[:8]},
		IsCA:    true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}, authorityLife, nil)
	if err != nil {
		return nil, err
	}
	return parseAuthority(certificate, key)
}

func readAuthority(dir string) (*authority, error) {
	certificate, certificateErr := os.ReadFile(filepath.Join(dir, authorityFile))
	key, keyErr := os.ReadFile(filepath.Join(dir, authorityKeyFile))
	if err := cmp.Or(certificateErr, keyErr); err != nil {
		return nil, fmt.Errorf(`this needs a directory that "flotilla init" made: %w`, err)
	}
	ca, err := parseAuthority(certificate, key)
	if err != nil {
		return nil, fmt.Errorf("%s and %s in %s: %w", authorityFile, authorityKeyFile, dir, err)
	}
	return ca, nil
}

func parseAuthority(certificate, key []byte) (*authority, error) {
	pair, err := tls.X509KeyPair(certificate, key)
	if err == nil && !pair.Leaf.IsCA {
		err = errors.New("the certificate is not an authority's")
	}
	return &authority{certificate, key, pair}, err
}

// issue returns a certificate and its new key, in PEM.
func (a *authority) issue(template *x509.Certificate, life time.Duration) ([]byte, error) {
	if end := a.pair.Leaf.NotAfter; life <= 0 || life > time.Until(end) {
		return nil, fmt.Errorf("a certificate must last at least a day, and end before its authority's does, on %s", end.Format(time.DateOnly))
	}
	template.KeyUsage = x509.KeyUsageDigitalSignature
	certificate, key, err := certify(template, life, &a.pair)
	return append(certificate, key...), err
}

// certify makes a key, on the curve that every TLS client knows, and a
// certificate for it. Without a signer, that signs itself.
func certify(template *x509.Certificate, life time.Duration, signer *tls.Certificate) (certificatePEM, keyPEM []byte, _ error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	now := time.Now()
	template.NotBefore, template.NotAfter, template.BasicConstraintsValid = now.Add(-clockSkew), now.Add(life), true
	certificate, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return nil, nil, fmt.Errorf("sign a certificate: %w", err)
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), err
}
