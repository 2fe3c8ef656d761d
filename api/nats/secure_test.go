package nats

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
)

// mutualTLS has one certificate for the authority, the server and the client.
func mutualTLS(t *testing.T) (server, client *tls.Config) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{"peer"}, NotAfter: time.Now().AddDate(1, 0, 0), IsCA: true, BasicConstraintsValid: true}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	leaf, _ := x509.ParseCertificate(der)
	pool, own := x509.NewCertPool(), []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}
	pool.AddCert(leaf)
	return &tls.Config{Certificates: own, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert, SessionTicketsDisabled: true},
		&tls.Config{Certificates: own, RootCAs: pool, ServerName: "peer"}
}

func (c *rawClient) secure(config *tls.Config) {
	c.socket = tls.Client(c.socket, config)
	c.in = bufio.NewReader(c.socket)
}

func TestTLSModes(t *testing.T) {
	server, client := mutualTLS(t)
	after, first := []natsgo.Option{natsgo.Secure(client)}, []natsgo.Option{natsgo.Secure(client), natsgo.TLSHandshakeFirst()}
	for name, c := range map[string]struct {
		config  Config
		options []natsgo.Option
	}{
		"after INFO":         {Config{}, after},
		"first":              {Config{TLSFirst: true}, first},
		"first, in time":     {Config{TLSFirst: true, TLSFallback: patience}, first},
		"fallback":           {Config{TLSFirst: true, TLSFallback: time.Millisecond}, after},
		"optional":           {Config{TLSOptional: true}, after},
		"optional, declined": {Config{TLSOptional: true}, nil},
		"both, declined":     {Config{TLSOptional: true, TLSFirst: true, TLSFallback: time.Millisecond}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			c.config.TLS = server
			f := serve(t, c.config)
			nc := f.library(c.options...)
			if _, err := nc.Subscribe("echo", func(m *natsgo.Msg) { _ = m.Respond(m.Data) }); err != nil {
				t.Fatal(err)
			}
			if got, err := nc.Request("echo", make([]byte, 500_000), patience); err != nil || len(got.Data) != 500_000 {
				t.Fatal(err)
			}
			if login, _ := f.gate.last(); slices.Contains(login.Certified, "peer") != (c.options != nil) {
				t.Errorf("certified as %q", login.Certified)
			}
		})
	}
}

func TestTLSRefusals(t *testing.T) {
	server, client := mutualTLS(t)
	reloading := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return server, nil }}
	f := serve(t, Config{TLS: reloading})
	plain := f.dial()
	if info := plain.info; !info.TLSRequired || !info.TLSVerify || info.TLSAvailable {
		t.Errorf("got %+v", info)
	}
	plain.send("CONNECT {}\r\n")
	plain.expectLast("-ERR 'Secure Connection - TLS Required'\r\n")

	uncertified := f.dial()
	uncertified.secure(&tls.Config{RootCAs: client.RootCAs, ServerName: client.ServerName})
	if _, err := uncertified.in.ReadByte(); err == nil || !strings.Contains(err.Error(), "certificate required") {
		t.Errorf("got %v", err)
	}
	if _, session := f.gate.last(); session != nil {
		t.Error("one of them logged in")
	}

	violator := f.dial()
	violator.secure(client)
	violator.send("HELLO\r\n")
	violator.expectLast("-ERR 'Unknown Protocol Operation'\r\n")
}

func TestAnUnfinishedTLSHandshakeTimesOut(t *testing.T) {
	overPipes(t, Config{TLS: &tls.Config{}, AuthTimeout: time.Second}, func(t *testing.T, p *pipes) {
		c, start := p.dial(), time.Now()
		c.send("\x16\x03")
		if _, err := io.ReadAll(c.in); err != nil || time.Since(start) != time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}

func TestTLSOutlastsAPauseButNotASlowConsumer(t *testing.T) {
	server, client := mutualTLS(t)
	overPipes(t, Config{TLS: server}, func(_ *testing.T, p *pipes) {
		c := p.dial()
		c.secure(client)
		c.exchange("CONNECT {\"verbose\":false}\r\nSUB a 1\r\n", "")
		p.broadcast("a", 0)
		time.Sleep(maxSilentTicks / 2 * writeTick)
		c.exchange("", "MSG a 1 0\r\n\r\n")

		p.broadcast("a", 0)
		time.Sleep(2 * maxSilentTicks * writeTick)
		p.wantConnected(map[string]bool{"a": false})
	})
}
