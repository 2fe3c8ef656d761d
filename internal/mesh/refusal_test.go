package mesh_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/internal/mesh/meshtest"
)

// intercept passes each of a node's outgoing connections through wrap.
func intercept(c *mesh.Config, wrap func(net.Conn) net.Conn) {
	dial := c.Dial
	c.Dial = func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := dial(ctx, address)
		if err != nil {
			return nil, err
		}
		return wrap(conn), nil
	}
}

func wantAlone(t *testing.T, nodes ...*mesh.Mesh) {
	t.Helper()
	for _, m := range nodes {
		if peers := m.Peers(); len(peers) != 1 {
			t.Errorf("%s knows %+v", m.Self(), peers)
		}
	}
}

// sendRaw writes to a node's port, and returns once the node has hung up.
func sendRaw(t *testing.T, to *mesh.Mesh, data []byte) {
	t.Helper()
	conn, err := net.Dial("tcp", to.Addr())
	must(t, err)
	defer conn.Close()
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	_, _ = conn.Write(data) // the node may hang up first
	if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the node kept the connection")
	}
}

func TestAWrongKeyIsRefusedAndLoggedOnceOnBothSides(t *testing.T) {
	for name, key := range map[string][]string{"another key": {"another"}, "no key": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := meshtest.NewNetwork(t)
			var logA, logB logBook
			var attempts atomic.Int32
			a := n.AddWith("a", func(c *mesh.Config) {
				logA.attach(c)
				if key == nil {
					c.Keys = nil
				}
			})
			b := n.AddWith("b", func(c *mesh.Config) {
				logB.attach(c)
				c.Keys = key
				intercept(c, func(conn net.Conn) net.Conn { attempts.Add(1); return conn })
			})
			start(t, a, b)
			eventually(t, "two attempts are over", func() bool { return attempts.Load() > 2 })
			const phrase = "different cluster keys"
			logA.await(t, phrase)
			if logA.count(phrase) != 1 || logB.count(phrase) != 1 {
				t.Errorf("logged %d and %d times", logA.count(phrase), logB.count(phrase))
			}
			wantAlone(t, a, b)
		})
	}
}

func TestAnotherClusterIsRefused(t *testing.T) {
	for _, when := range []string{"before linking", "after linking"} {
		t.Run(when, func(t *testing.T) {
			n := meshtest.NewNetwork(t)
			var logA, logB logBook
			a, b := n.AddWith("a", logA.attach), n.AddWith("b", logB.attach)
			a.SetCluster("one")
			if when == "before linking" {
				b.SetCluster("two")
			}
			start(t, a, b)
			if when == "after linking" {
				n.AwaitLinks()
				b.SetCluster("two")
			}
			logA.await(t, "different clusters, one and two")
			logB.await(t, "different clusters, one and two")
			eventually(t, "the link is down", func() bool { return !a.Up("b") && !b.Up("a") })
			wantAlone(t, b)
		})
	}
}

func TestACopyOfANodeIsRefused(t *testing.T) {
	n, a, _ := linkedPair(t)
	var logged logBook
	epoch := a.Epoch("b")
	start(t, n.AddWith("copy", func(c *mesh.Config) {
		logged.attach(c)
		c.ID = "b"
	}))
	logged.await(t, "two running nodes have the id b")
	wantEcho(t, a, "b")
	if a.Epoch("b") != epoch {
		t.Fatal("the copy displaced the original")
	}
}

func TestStrangersAreTurnedAway(t *testing.T) {
	n := meshtest.NewNetwork(t)
	var logged logBook
	a, b := n.AddWith("a", logged.attach), n.Add("b")
	start(t, a, b)
	n.AwaitLinks()
	epoch := a.Epoch("b")

	challenge := func(version string) string { return "LFLT" + version + strings.Repeat("n", 32) + "\x01\x01x" }
	for complaint, data := range map[string]string{
		"does not speak":         "GET / HTTP/1.1\r\n\r\n",
		"speaks version 0":       challenge("\x00"),
		"different cluster keys": challenge("\x09") + strings.Repeat("\xff", 1<<20),
	} {
		sendRaw(t, a, []byte(data))
		logged.await(t, complaint)
	}
	udp, err := net.Dial("udp", a.Addr())
	must(t, err)
	defer udp.Close()
	for _, size := range []int{0, 1, 9000} {
		_, err := udp.Write(make([]byte, size))
		must(t, err)
	}

	wantEcho(t, b, "a")
	if a.Epoch("b") != epoch || len(a.Peers()) != 2 {
		t.Fatalf("the node was disturbed: %+v", a.Peers())
	}
}

func TestAnUnfinishedHandshakeTimesOut(t *testing.T) {
	t.Parallel()
	_, a, _ := linkedPair(t)
	sendRaw(t, a, []byte("LF"))
}

// recorder keeps what is written to a connection.
type recorder struct {
	net.Conn
	mu      sync.Mutex
	written []byte
}

func (r *recorder) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.written = append(r.written, p...)
	return r.Conn.Write(p)
}

func (r *recorder) recording() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return bytes.Clone(r.written)
}

// recordedPair links b to a, and gives access to b's end of the link.
func recordedPair(t *testing.T) (a, b *mesh.Mesh, logA *logBook, link *recorder) {
	t.Helper()
	n := meshtest.NewNetwork(t)
	logA = new(logBook)
	var first atomic.Pointer[recorder]
	a = n.AddWith("a", logA.attach)
	b = n.AddWith("b", func(c *mesh.Config) {
		intercept(c, func(conn net.Conn) net.Conn {
			r := &recorder{Conn: conn}
			first.CompareAndSwap(nil, r)
			return r
		})
	})
	start(t, a, b)
	n.AwaitLinks()
	wantEcho(t, b, "a")
	return a, b, logA, first.Load()
}

func TestAHandshakeCannotBeReplayed(t *testing.T) {
	a, b, logged, link := recordedPair(t)
	must(t, b.Close())
	sendRaw(t, a, link.recording())
	logged.await(t, "different cluster keys")
}

func TestABadFrameEndsTheLinkAndANewOneFollows(t *testing.T) {
	const onLane, call = "\x00\x00\x00\x0e", "\x00\x00\x00\x00\x00\x00\x00\x01"
	for complaint, frame := range map[string]string{
		"a frame of 16777215 bytes":     "\x00\xff\xff\xff",
		"a frame of unknown type 127":   "\x7f\x00\x00\x00",
		"a ping of 1 bytes":             "\x10\x00\x00\x01x",
		"a proof of 1 bytes":            "\x12\x00\x00\x01x",
		"unreadable news":               "\x11\x00\x00\x01\xff",
		"a message of 4294967295 bytes": onLane + "\x01\x00\xff\xff\xff\xff" + call,
		"a message of unknown kind 9":   onLane + "\x09\x00\x00\x00\x00\x00" + call,
		"an unreadable failure":         onLane + "\x04\x00\x00\x00\x00\x00" + call,
	} {
		t.Run(complaint, func(t *testing.T) {
			a, _, logged, link := recordedPair(t)
			epoch := a.Epoch("b")
			_, err := link.Write([]byte(frame))
			must(t, err)
			logged.await(t, complaint)
			whenChanged(t, a, func() bool { return a.Epoch("b") > epoch })
			wantEcho(t, a, "b")
		})
	}
}
