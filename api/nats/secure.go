package nats

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/proto/natswire"
)

// handshakeRecord is the first byte of TLS, and of no NATS frame.
const handshakeRecord = 0x16

var errPlain = &natswire.Violation{Refusal: natswire.TLSRequired, Cause: "the client did not begin TLS"}

// describeTLS asks the configuration each time, since that may have been reloaded.
func (c *Config) describeTLS(info *natswire.Info) {
	config := c.TLS
	if config == nil {
		return
	}
	if config.GetConfigForClient != nil {
		if current, err := config.GetConfigForClient(&tls.ClientHelloInfo{}); err == nil && current != nil {
			config = current
		}
	}
	info.TLSRequired, info.TLSAvailable = !c.TLSOptional, c.TLSOptional
	info.TLSVerify = config.ClientAuth == tls.RequireAnyClientCert || config.ClientAuth == tls.RequireAndVerifyClientCert
}

// open greets the client and agrees on TLS, before the writer starts. It returns what frames are
// read from. The socket's read deadline is at deadline, before and after.
func (c *conn) open(ctx context.Context, deadline time.Time) (io.Reader, error) {
	config := &c.server.config
	if config.TLS == nil {
		c.out.sendFrame(c.greeting())
		return c.socket, nil
	}
	w, greeted := &wire{Conn: c.socket, out: c.out}, false
	first, err := c.speaksFirst(ctx, w, deadline)
	if err == nil && !first {
		if _, err = w.Write(c.greeting()); err == nil {
			greeted, err = true, w.peek()
		}
	}
	source := io.Reader(w)
	switch {
	case err != nil:
	case w.peeked[0] == handshakeRecord:
		source, err = c.handshake(w)
	case !config.TLSOptional:
		err = errPlain
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = timedOut(ctx)
	}
	if err == nil && !greeted {
		c.out.sendFrame(c.greeting())
	}
	return source, err
}

// speaksFirst waits for a client's first byte, if INFO is to follow the handshake.
func (c *conn) speaksFirst(ctx context.Context, w *wire, deadline time.Time) (bool, error) {
	config := &c.server.config
	if !config.TLSFirst {
		return false, nil
	}
	if config.TLSFallback <= 0 {
		return true, w.peek()
	}
	if err := c.wakeAfter(ctx, min(config.TLSFallback, time.Until(deadline))); err != nil {
		return false, err
	}
	err := w.peek()
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return false, err
	}
	return err == nil, c.wakeAfter(ctx, time.Until(deadline))
}

func (c *conn) handshake(w *wire) (io.Reader, error) {
	secured := tls.Server(w, c.server.config.TLS)
	if err := secured.Handshake(); err != nil { //nolint:noctx // the read deadline bounds it, and follows the context
		c.log(zerolog.InfoLevel).Err(err).Msg("a NATS client's TLS handshake failed")
		c.out.drop() // a frame in the clear would be garbage to it
		return nil, err
	}
	c.secured, c.out.secured = secured, secured
	return secured, nil
}

// wire is the socket beneath TLS. A write that times out breaks TLS for good, so the outbox's
// patience with a slow client has to be down here.
type wire struct {
	net.Conn
	out    *outbox
	peeked []byte
}

func (w *wire) peek() error {
	w.peeked = make([]byte, 1)
	_, err := io.ReadFull(w.Conn, w.peeked)
	return err
}

func (w *wire) Read(p []byte) (int, error) {
	if len(w.peeked) == 0 {
		return w.Conn.Read(p)
	}
	n := copy(p, w.peeked)
	w.peeked = w.peeked[n:]
	return n, nil
}

func (w *wire) Write(p []byte) (int, error) {
	n, err := w.out.write(&net.Buffers{p})
	return int(n), err
}

// SetWriteDeadline leaves the deadline to the outbox.
func (*wire) SetWriteDeadline(time.Time) error { return nil }
