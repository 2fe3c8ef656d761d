package config

import (
	"crypto/tls"
	"encoding/binary"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/harness"
)

// pki is an authority, and a server's certificate from it.
type pki struct {
	*harness.Authority
	server *harness.Certificate
}

func newPKI(t *testing.T) pki {
	t.Helper()
	a := harness.NewAuthority(t)
	return pki{a, a.Issue("server")}
}

func (p pki) flags() string { return certificateFlags(p.server) }

func certificateFlags(c *harness.Certificate) string {
	return "--tls-cert-file " + c.CertFile + " --tls-key-file " + c.KeyFile
}

func contentsOf(t *testing.T, path string) string {
	t.Helper()
	raw, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(raw)
}

func TestTLSSettings(t *testing.T) {
	p := newPKI(t)
	c := input{flags: p.flags()}.mustLoad(t)
	wantEqual(t, "listeners", len(c.TLS), len(clientListeners))
	wantEqual(t, "defaults", []any{c.TLS[proto.DoorSQS].ClientAuth, c.TLS[proto.DoorSQS].MinVersion}, []any{tls.NoClientCert, uint16(tls.VersionTLS12)})

	c = input{
		flags: "--tls-pkcs12-password-file password --tls-listeners NATS,http --tls-client-ca-file " + p.File + " --tls-pkcs12-file " + p.PKCS12(p.server, "a b"),
		files: map[string]string{"password": "a b\r\n"},
	}.mustLoad(t)
	wantEqual(t, "chosen listeners", slices.Sorted(maps.Keys(c.TLS)), []proto.Door{proto.DoorNATS, proto.DoorQueueHTTP})
	wantEqual(t, "with an authority", c.TLS[proto.DoorNATS].ClientAuth, tls.RequireAndVerifyClientCert)
	wantWarning(t, input{flags: certificateFlags(p.IssueUntil("a", time.Now().Add(time.Hour)))}.mustLoad(t), "expires at")
}

func TestPEMReadsAlikeHoweverItWasSaved(t *testing.T) {
	p := newPKI(t)
	issuer, own, key := contentsOf(t, p.File), contentsOf(t, p.server.CertFile), contentsOf(t, p.server.KeyFile)
	for name, text := range map[string]string{
		"issuer first":      key + issuer + own,
		"joined with marks": "\uFEFF" + own + "\uFEFF" + issuer + "\uFEFF" + key,
		"no final newlines": strings.TrimSpace(own) + strings.TrimSpace(issuer) + strings.TrimSpace(key),
		"indented":          strings.ReplaceAll(" "+own+issuer+key, "\n", " \r\n\t"),
		"UTF-16":            toUTF16(binary.LittleEndian, "\uFEFF"+own+issuer+key),
	} {
		chain := input{flags: "--tls-cert-file all", files: map[string]string{"all": text}}.mustLoad(t).TLS[proto.DoorNATS].Certificates[0].Certificate
		wantEqual(t, name, []any{len(chain), chain[0]}, []any{2, p.server.Leaf.Raw})
	}
}

func TestMistakesInTLSSettings(t *testing.T) {
	p := newPKI(t)
	own, pfx := contentsOf(t, p.server.CertFile), p.PKCS12(p.server, testKey)
	files := map[string]string{
		"cut": own + own[:100], "der": string(p.server.Leaf.Raw),
		"locked": strings.ReplaceAll(contentsOf(t, p.server.KeyFile), "PRIVATE", "ENCRYPTED PRIVATE"),
	}
	expired := p.IssueUntil("a", time.Now().Add(-time.Minute))
	for flags, want := range map[string]string{
		p.flags() + " --tls-key-file " + p.Issue("other").KeyFile: "none of its certificates is for the private key",
		certificateFlags(expired):                                 "the certificate expired at",
		p.flags() + " --tls-client-ca-file " + expired.CertFile:   "tls_client_ca_file (--tls-client-ca-file): " + expired.CertFile + ": the certificate expired",
		p.flags() + " --tls-cert-file cut":                        "cut: a certificate in it is cut short",
		p.flags() + " --tls-cert-file der":                        "der: it has no certificate in PEM",
		p.flags() + " --tls-key-file locked":                      "locked: no usable private key: it has a passphrase",
		p.flags() + " --tls-key-file missing":                     "open missing",
		"--tls-cert-file " + p.server.CertFile:                    "no usable private key",
		"--tls-pkcs12-file " + pfx:                                "the password does not open it",
		p.flags() + " --tls-pkcs12-file " + pfx:                   "are both set",
		p.flags() + " --tls-client-certs required":                "needs tls_client_ca_file",
		p.flags() + " --tls-listeners cluster":                    "is not one of nats, queue",
		"--tls-key-file a":                                        "protects nothing without tls_cert_file",
		"--tls-client-ca-file a":                                  "protects nothing",
		"--nats-tls-first":                                        "needs TLS on nats_addr",

		p.flags() + " --nats-allow-non-tls --tls-client-ca-file " + p.File: "a way round the client certificates",
	} {
		input{flags: flags, files: files}.wantError(t, want)
	}
}
