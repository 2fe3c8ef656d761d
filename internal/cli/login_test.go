package cli

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// echoLogin answers whoami with what it was shown.
func echoLogin(w http.ResponseWriter, r *http.Request) {
	shown := r.Header.Get("Authorization")
	if user, password, ok := r.BasicAuth(); ok {
		shown = user + "/" + password
	} else if r.TLS != nil {
		shown = fmt.Sprint(len(r.TLS.PeerCertificates), " certificate")
	}
	fmt.Fprintf(w, `{"credential":"<%s>"}`, shown)
}

func TestWhereTheCredentialsComeFrom(t *testing.T) {
	file, empty := writeFile(t, "# admins\n\n filed \r\nolder\n"), writeFile(t, "# none\n")
	for _, c := range []struct{ env, flags, sent, refusal string }{
		{sent: "<>"},
		{env: "TOKEN=secret", sent: "<Bearer secret>"},
		{env: "TOKEN_FILE=" + file, sent: "<Bearer filed>"},
		{env: "USER=al PASSWORD=secret", sent: "<al/secret>"},
		{env: "TOKEN=secret USER=al", flags: "--token-file " + file, sent: "<Bearer filed>"},
		{env: "TOKEN=other PASSWORD=secret", flags: "--user bo", sent: "<bo/secret>"},
		{env: "TOKEN=secret USER=al PASSWORD=secret", refusal: "only one of"},
		{env: "TOKEN=secret TOKEN_FILE=" + file, refusal: "only one of"},
		{env: "TOKEN=secret", flags: "--token-file=", refusal: "--token-file is empty"},
		{flags: "--user al --token-file " + file, refusal: "either"},
		{flags: "--user al", refusal: "FLOTILLA_PASSWORD"},
		{flags: "--token-file secret", refusal: "cannot read the token file"},
		{flags: "--token-file " + empty, refusal: "holds no token"},
		{flags: "--ca-file " + empty, refusal: "holds no certificate"},
		{flags: "--key-file " + empty, refusal: "needs --cert-file"},
		{flags: "--cert-file " + empty, refusal: "cannot load the client certificate"},
	} {
		t.Run("", func(t *testing.T) {
			for assignment := range strings.FieldsSeq(c.env) {
				name, value, _ := strings.Cut(assignment, "=")
				t.Setenv("FLOTILLA_"+name, value)
			}
			m := newMock(t, script{"GET /v1/whoami": {echoLogin}})
			if c.refusal == "" {
				m.succeeds("whoami "+c.flags, c.sent)
			} else if err := m.fails("whoami "+c.flags, c.refusal).err; strings.Contains(err.Error(), "secret") || len(m.requests) > 0 {
				t.Errorf("%+v: got %v, after %q", c, err, m.requests)
			}
		})
	}
}

func TestHTTPS(t *testing.T) {
	m := newMock(t, script{"GET /v1/whoami": {echoLogin}})
	plain, server := m.url, httptest.NewUnstartedServer(m)
	server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequestClientCert}, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	key, _ := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	both := writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))

	m.url = server.URL
	m.fails("whoami", "--ca-file")
	m.url = strings.Replace(server.URL, "https:", "http:", 1)
	m.fails("whoami", "is it https?")
	m.url = server.Listener.Addr().String()
	m.succeeds("whoami --ca-file "+both, "<0 certificate>")
	t.Setenv(caFile.variable, both)
	m.succeeds("whoami --cert-file "+both, "<1 certificate>")

	t.Setenv(tokenVariable, "secret")
	m.url += "," + plain
	m.fails("whoami", "in the clear")
}
