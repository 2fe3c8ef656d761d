package client

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestURLs(t *testing.T) {
	for url, want := range map[string]string{
		"melon://a":                          "{[a:5672] false  }",
		"MELONS://a:1,b:2, a:1/":             "{[a:1 b:2] true  }",
		"melon://[::1],[fe80::1%eth0]:9":     "{[[::1]:5672 [fe80::1%eth0]:9] false  }",
		"melon://u%3A:p@,s/s%25@a,b":         "{[a:5672 b:5672] false u: p@,s/s%}",
		"melon://u:p@a:1, melon://u:p@b:2,c": "{[a:1 b:2 c:5672] false u p}",
	} {
		e, err := parseURL(url)
		must(t, err)
		equal(t, url, fmt.Sprint(e), want)
	}
	for _, url := range []string{
		"", "secret", "amqp://u:secret@a", "x,melon://a", "melon://", "melon://u:secret", "melon://u:secret%@a", "melon://a:0", "melon://a:65536",
		"melon://a,", "melon://::1", "melon://a/secret", "melon://a?password=secret", "melon://a,melons://b", "melon://u:secret@a,melon://u:other@b",
	} {
		_, err := parseURL(url)
		failsAs(t, err, ErrRefused, "bad_request")
		if strings.Contains(err.Error(), "secret") {
			t.Errorf("%v gives the password away", err)
		}
	}
}

func TestConnectNeedsOneSeedAndLearnsTheRest(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		f.kill("a", "c")
		f.change("b", func(n *fakeNode) { n.frozen = true })
		_, err := Connect(t.Context(), "melon://a,b", Options{Dial: f.dial})
		failsAs(t, err, ErrUnavailable, "unavailable")
		_, err = Connect(within(t, time.Second), "melon://b", Options{Dial: f.dial})
		causedBy(t, err, context.DeadlineExceeded)

		f.change("c", func(n *fakeNode) { n.down = false })
		c, err := Connect(within(t, time.Second), "melon://a,b,c", Options{Dial: f.dial})
		must(t, err)
		equal(t, "the nodes", fmt.Sprint(c.Nodes()), "[{a a:5672 true} {b b:5672 true} {c c:5672 true}]")
		must(t, c.Close(t.Context()))
	})
}

func TestConnectNamesAStranger(t *testing.T) {
	scenario(t, func(t *testing.T, _ *fake) {
		_, err := Connect(t.Context(), "melon://a", Options{Dial: func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			go func() { _, _ = io.Copy(io.Discard, far) }()
			go func() { _, _ = io.WriteString(far, "INFO {}\r\n") }()
			return near, nil
		}})
		failsAs(t, err, ErrRefused, "protocol")
	})
}

func TestCredentials(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		f.password = "right"
		var log bytes.Buffer
		options := Options{Dial: f.dial, Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))}
		f.kill("b")
		for _, url := range []string{"melon://a", "melon://u:secret@a,b"} {
			_, err := Connect(t.Context(), url, options)
			failsAs(t, err, ErrRefused, "unauthenticated")
			if text := err.Error() + log.String(); strings.Contains(text, "secret") {
				t.Fatalf("the password is in %s", text)
			}
		}
		equal(t, "the nodes known after a login", len(f.connect(Options{Username: "u", Password: "right"}).Nodes()), 3)
	})
}

func TestTLS(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		public, private, err := ed25519.GenerateKey(nil)
		must(t, err)
		template := &x509.Certificate{DNSNames: []string{"a"}, NotAfter: time.Now().Add(time.Hour)}
		der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
		must(t, err)
		certificate, err := x509.ParseCertificate(der)
		must(t, err)
		f.tls = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}
		options := Options{Dial: f.dial, TLS: &tls.Config{RootCAs: x509.NewCertPool()}}
		options.TLS.RootCAs.AddCert(certificate)

		c, err := Connect(t.Context(), "melons://a", options)
		must(t, err)
		must(t, c.Close(t.Context()))
		_, err = Connect(t.Context(), "melons://b", options)
		failsAs(t, err, ErrRefused, "tls")
		_, err = Connect(t.Context(), "melon://a", options)
		failsAs(t, err, ErrRefused, "bad_request")
	})
}

func TestDeclarationsSayWhatWasSet(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		c, ctx := f.connect(Options{}), t.Context()
		for want, declare := range map[string]func() error{
			`{"queue":"q"}`: func() error { return c.DeclareQueue(ctx, QueueConfig{Name: "q"}) },
			`{"queue":"q","durable":true,"exactlyOnce":true,"deadLetterQueue":"d","defaultTtlMs":1,"maxDeliveries":2,"dedupWindowMs":3000,"ackTimeoutMs":4000,"capacity":5,"replicas":6}`: func() error {
				return c.DeclareQueue(ctx, QueueConfig{
					Name: "q", Durable: true, ExactlyOnce: true, DeadLetterQueue: "d", DefaultTTL: time.Microsecond,
					MaxDeliveries: 2, DedupWindow: 3 * time.Second, AckTimeout: 4 * time.Second, Capacity: 5, Replicas: 6,
				})
			},
			`{"queue":"s","mode":"stream","streamMaxLengthMessages":1,"streamPartitionCount":2,"streamMaxAgeMs":3000}`: func() error {
				return c.DeclareStream(ctx, StreamConfig{Name: "s", MaxLength: 1, Partitions: 2, MaxAge: 3 * time.Second})
			},
		} {
			declared := later(declare)
			f.expect(queuewire.TypeDeclareQueue, "").refuse(proto.CodeOutcomeUnknown)
			r := f.expect(queuewire.TypeDeclareQueue, "")
			equal(t, "the payload", string(r.Payload), want)
			r.reply(nil)
			must(t, <-declared)
		}
		failsAs(t, c.DeclareQueue(ctx, QueueConfig{Name: "q", DefaultTTL: 25 * 24 * time.Hour}), ErrRefused, "bad_request")
		failsAs(t, c.DeclareStream(ctx, StreamConfig{Name: "s", MaxAge: -1}), ErrRefused, "bad_request")
	})
}

func TestCloseWaitsForPublishes(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		c := f.connect(Options{})
		publishAll(t, c, "1")
		closed := later(func() error { return c.Close(t.Context()) })
		r := f.expectPublish("1", "a")
		f.expectNothing(time.Second)
		_, err := c.Publish(t.Context(), message("late"))
		failsAs(t, err, ErrRefused, "closed")
		causedBy(t, err, ErrClosed)
		r.confirm("")
		must(t, <-closed)
		equal(t, "the connection being open", r.open(), false)
		_, err = c.Consume(t.Context(), "q", ConsumeOptions{})
		causedBy(t, err, ErrClosed)
	})
}

func TestCloseThatCannotWaitReportsWhatIsInDoubt(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		c := f.connect(Options{})
		pending := publishAll(t, c, "1")
		f.expectPublish("1", "a")
		failsAs(t, c.Close(within(t, time.Second)), ErrOutcomeUnknown, "outcome_unknown")
		_, err := pending[0].Wait(t.Context())
		causedBy(t, err, ErrClosed)
	})
}

// An errgroup makes one call's failure the cause of the others' context.
func TestAContextsCauseDoesNotChangeTheOutcome(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		ctx, cancel := context.WithCancelCause(t.Context())
		result := publishLater(ctx, f.connect(Options{}), message("1"))
		f.expectPublish("1", "a")
		cancel(badRequest("another call failed"))
		err := <-result
		failsAs(t, err, ErrOutcomeUnknown, "outcome_unknown")
		causedBy(t, err, context.Canceled)
	})
}
