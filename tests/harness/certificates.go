package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"time"

	"software.sslmate.com/src/go-pkcs12"
)

const certificateLife = 365 * 24 * time.Hour

// Authority issues certificates. Its files and theirs are removed when its T ends.
type Authority struct {
	File string // its own certificate, in PEM

	t    T
	dir  string
	root tls.Certificate
}

// Certificate is good for a server on loopback, and for a client.
type Certificate struct {
	tls.Certificate
	CertFile, KeyFile string // in PEM
}

// NewAuthority returns one that nobody else trusts.
func NewAuthority(t T) *Authority {
	t.Helper()
	a := &Authority{t: t, dir: TempDir(t)}
	root := a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority " + rand.Text()}, NotAfter: time.Now().Add(certificateLife),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	a.root, a.File = root.Certificate, root.CertFile
	return a
}

// Issue returns a certificate with that common name.
func (a *Authority) Issue(name string) *Certificate {
	a.t.Helper()
	return a.IssueUntil(name, time.Now().Add(certificateLife))
}

// IssueUntil is Issue with an end, which may have passed.
func (a *Authority) IssueUntil(name string, end time.Time) *Certificate {
	a.t.Helper()
	return a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: end, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
}

// PKCS12 returns the path of a file with the certificate and its key.
func (a *Authority) PKCS12(c *Certificate, password string) string {
	a.t.Helper()
	pfx, err := pkcs12.Modern.Encode(c.PrivateKey, c.Leaf, []*x509.Certificate{a.root.Leaf}, password)
	a.check(err)
	return a.write("*.pfx", pfx)
}

// Client returns the settings of a client that trusts the authority. It shows own, unless that is nil.
func (a *Authority) Client(own *Certificate) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1", MinVersion: tls.VersionTLS12}
	config.RootCAs.AddCert(a.root.Leaf)
	if own != nil {
		// Among Certificates, one from an authority that the server does not name would be held back.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own.Certificate, nil }
	}
	return config
}

func (a *Authority) sign(template *x509.Certificate) *Certificate {
	a.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	a.check(err)
	issuer := a.root
	if template.NotBefore = time.Now().Add(-certificateLife); template.IsCA {
		issuer = tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	a.check(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	a.check(err)
	c := &Certificate{
		CertFile: a.write("*.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		KeyFile:  a.write("*.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})),
	}
	c.Certificate, err = tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	a.check(err)
	return c
}

func (a *Authority) write(pattern string, contents []byte) string {
	a.t.Helper()
	file, err := os.CreateTemp(a.dir, pattern)
	a.check(err)
	_, err = file.Write(contents)
	a.check(err)
	a.check(file.Close())
	return file.Name()
}

func (a *Authority) check(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatalf("make a certificate: %v", err)
	}
}
