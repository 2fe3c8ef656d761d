package conformance

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/flotillamq/flotilla/tests/harness"
)

func TestTLSAndCredentials(t *testing.T) {
	t.Parallel()
	const password = "hunter2 @:/,%"
	pfx := filepath.Join(t.TempDir(), "node.pfx")
	ca := writeCertificate(t, pfx)
	node := harness.Start(t, harness.Options{Size: 1, Closed: true, Prepare: func(n *harness.Node) {
		n.NATSAddr, n.SQSAddr = "off", "off"
		n.Env = append(n.Env,
			"MelonMQ__TcpTls__Enabled=true", "MelonMQ__TcpTls__CertificatePath="+pfx, "MelonMQ__TcpTls__CertificatePassword=secret",
			"MelonMQ__Security__RequireAuth=true", "MelonMQ__Security__RequireHashedPasswords=false", "MelonMQ__Security__Users__alice="+password,
		)
	}}).Nodes[0]
	as := func(password, address string) string {
		return "melons://" + url.UserPassword("alice", password).String() + "@" + address
	}
	nowhere := harness.Loopback(harness.ReservePorts(t, 1))

	for _, sdk := range sdks {
		t.Run(sdk.name, func(t *testing.T) {
			t.Parallel()
			s := session{sdk.newDriver(t), t}
			for _, c := range []struct{ url, ca, outcome, code string }{
				{as("hunter2", node.QueueAddr), ca, refused, "unauthenticated"},
				{"melons://" + node.QueueAddr, ca, refused, "unauthenticated"},
				{as(password, node.QueueAddr), "", refused, "tls"},
				{as(password, nowhere), ca, unavailable, "unavailable"},
				{as(password, "127.0.0.1:port"), ca, refused, "bad_request"},
				{"melon://alice:hunter2@" + node.QueueAddr, ca, refused, "bad_request"},
			} {
				if text := s.fails(command{Op: "connect", URL: c.url, CA: c.ca}, c.outcome, c.code); strings.Contains(text, "hunter2") {
					t.Errorf("an error has the password: %s", text)
				}
			}
			s.must(command{Op: "connect", URL: as(password, node.QueueAddr), CA: ca})
			queue := s.declare("queue", settings{})
			s.publish(to(queue, "private")...)
			s.settle("ack", s.expect(s.consume(queue), "private")[0])
		})
	}
}

// writeCertificate writes a PKCS#12 file for loopback, and returns its certificate as PEM.
func writeCertificate(t *testing.T, path string) string {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	certificate, err := x509.ParseCertificate(der)
	check(t, err)
	pfx, err := pkcs12.Modern.Encode(key, certificate, nil, "secret")
	check(t, err)
	check(t, os.WriteFile(path, pfx, 0o600))
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}
