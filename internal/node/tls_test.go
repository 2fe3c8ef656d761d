package node

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/internal/auth"
	"github.com/flotillamq/flotilla/internal/telemetry/logtest"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/harness"
)

func TestStalledHandshakesAreBoundedAndQuiet(t *testing.T) {
	const strangers = 300 // more than a listener takes beyond its limit
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var log logtest.Buffer
	authority := harness.NewAuthority(t)
	s := &servers{doors: &doors{admin: listener}, logger: zerolog.New(&log), running: new(errgroup.Group)}
	s.current.Store(&map[proto.Door]*tls.Config{proto.DoorAdmin: auth.ServerTLS(authority.Issue("a").Certificate, tls.NoClientCert, nil)})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	s.serveHTTP(ctx, listener, 1, http.NotFoundHandler())

	silent := make([]net.Conn, strangers)
	for i := range silent {
		if silent[i], err = net.Dial("tcp", listener.Addr().String()); err != nil {
			t.Fatal(err)
		}
	}
	// This is sooner than a handshake times out.
	_ = silent[strangers-1].SetReadDeadline(time.Now().Add(8 * time.Second))
	if _, err := silent[strangers-1].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("a connection over the limit got %v, want its end", err)
	}
	for _, conn := range silent {
		_ = conn.Close()
	}
	harness.Await(t, "room for a client", func() error {
		conn, err := tls.Dial("tcp", listener.Addr().String(), authority.Client(nil))
		if err != nil {
			return err
		}
		return conn.Close()
	})
	stop()
	if err := s.running.Wait(); err != nil || strings.Count(log.String(), "\n") != 1 {
		t.Errorf("the listener ended with %v, and logged:\n%s", err, log.String())
	}
}
