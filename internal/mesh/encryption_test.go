package mesh_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/internal/mesh/meshtest"
	"github.com/flotillamq/flotilla/proto"
)

const marker = "a marker that must not be seen"

func encrypting(c *mesh.Config) { c.EncryptLoopback = true }

// proxy stands in every connection that its nodes dial, and records both directions.
type proxy struct {
	local net.Addr           // if set, what the dialer takes its own address for
	alter func(chunk []byte) // if set, sees everything first

	mu   sync.Mutex
	seen []byte
}

type proxied struct {
	net.Conn
	proxy *proxy
}

func (p *proxy) attach(c *mesh.Config) {
	intercept(c, func(conn net.Conn) net.Conn { return proxied{conn, p} })
}

func (p *proxy) pass(chunk []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.alter != nil {
		p.alter(chunk)
	}
	p.seen = append(p.seen, chunk...)
}

func (p *proxy) saw(text string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return bytes.Contains(p.seen, []byte(text))
}

func (c proxied) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	c.proxy.pass(b[:n])
	return n, err
}

func (c proxied) Write(b []byte) (int, error) {
	b = bytes.Clone(b)
	c.proxy.pass(b)
	return c.Conn.Write(b)
}

func (c proxied) LocalAddr() net.Addr {
	if c.proxy.local != nil {
		return c.proxy.local
	}
	return c.Conn.LocalAddr()
}

// pair starts a, and b, which dials it.
func (p *proxy) pair(t *testing.T, adjustA, adjustB func(*mesh.Config)) (n *meshtest.Network, a, b *mesh.Mesh) {
	t.Helper()
	n = meshtest.NewNetwork(t)
	a = n.AddWith("a", func(c *mesh.Config) { adjustA(c); p.attach(c) })
	b = n.AddWith("b", func(c *mesh.Config) { adjustB(c); p.attach(c) })
	a.HandleConn("mirror", mirror)
	start(t, a, b)
	return n, a, b
}

func asIs(*mesh.Config) {}

func mirror(_ proto.NodeID, conn net.Conn) { _, _ = io.Copy(conn, conn) }

func wantMirrored(t *testing.T, conn net.Conn, data []byte) {
	t.Helper()
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() { _, _ = conn.Write(data) }) // the read fails if this does
	got := make([]byte, len(data))
	if _, err := io.ReadFull(conn, got); err != nil || !bytes.Equal(got, data) {
		t.Errorf("%d bytes did not come back as they were: %v", len(data), err)
	}
}

func TestTrafficIsReadableOnlyIfBothEndsSeeLoopback(t *testing.T) {
	for name, c := range map[string]struct {
		acceptor, dialer func(*mesh.Config)
		local            net.Addr
		readable         bool
	}{
		"loopback":           {acceptor: asIs, dialer: asIs, readable: true},
		"the acceptor asks":  {acceptor: encrypting, dialer: asIs},
		"the dialer asks":    {acceptor: asIs, dialer: encrypting},
		"another address":    {acceptor: asIs, dialer: asIs, local: &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 1}},
		"another kind of it": {acceptor: asIs, dialer: asIs, local: &net.UnixAddr{Name: "tunnel"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := &proxy{local: c.local}
			n, _, b := p.pair(t, c.acceptor, func(config *mesh.Config) {
				c.dialer(config)
				config.Tags = []string{"in a greeting: " + marker}
			})
			n.AwaitLinks()
			for _, lane := range []mesh.Lane{mesh.LaneControl, mesh.LaneRaft, mesh.LaneStream, mesh.LaneCore} {
				body := append([]byte("on a lane: "+marker), bytes.Repeat([]byte(rand.Text()), 20_000)...)
				got, err := b.Call(t.Context(), "a", mesh.Service{Name: echo.Name, Lane: lane}, body)
				if err != nil || !bytes.Equal(got, body) {
					t.Fatalf("lane %d: %d bytes came back: %v", lane, len(got), err)
				}
			}
			conn, err := b.Dial(t.Context(), "a", "mirror")
			must(t, err)
			defer conn.Close()
			wantMirrored(t, conn, bytes.Repeat([]byte("in a transfer: "+marker), 20_000))
			for _, where := range []string{"in a greeting: ", "on a lane: ", "in a transfer: "} {
				if p.saw(where+marker) != c.readable {
					t.Errorf("%sreadable is not %v", where, c.readable)
				}
			}
		})
	}
}

func TestAChangedByteEndsAnEncryptedLink(t *testing.T) {
	const size = 10_000 // more than any write of a handshake, such as that of gossip
	var armed atomic.Bool
	p := &proxy{alter: func(chunk []byte) {
		if len(chunk) > size && armed.Swap(false) {
			chunk[500] ^= 1
		}
	}}
	var logged logBook
	n, a, b := p.pair(t, logged.attach, encrypting)
	a.Handle(sink, func(*mesh.Request) { t.Error("the changed message was delivered") })
	n.AwaitLinks()
	wantEcho(t, b, "a")
	epoch := a.Epoch("b")
	armed.Store(true)
	must(t, b.Send("a", sink, make([]byte, size)))
	logged.await(t, "bad record MAC")
	whenChanged(t, a, func() bool { return a.Epoch("b") > epoch })
	wantEcho(t, a, "b")
}

func TestANodeThatWantsEncryptionIsNotTalkedOutOfIt(t *testing.T) {
	const opening, flagsAt = "LFLT\x01", 37
	for name, adjust := range map[string][2]func(*mesh.Config){
		"acceptor": {encrypting, asIs}, "dialer": {asIs, encrypting}, "both": {encrypting, encrypting},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var challenges atomic.Int32
			offset := -1 // into the challenge that is passing, which is read in pieces
			p := &proxy{alter: func(chunk []byte) {
				if bytes.HasPrefix(chunk, []byte(opening)) {
					offset = 0
					challenges.Add(1)
				}
				if offset >= 0 && flagsAt-offset < len(chunk) {
					chunk[flagsAt-offset], offset = 1, -1
				} else if offset >= 0 {
					offset += len(chunk)
				}
			}}
			_, a, b := p.pair(t, adjust[0], adjust[1])
			eventually(t, "an attempt is over", func() bool { return challenges.Load() > 2 })
			wantAlone(t, a, b)
		})
	}
}

func BenchmarkLink(b *testing.B) {
	for name, adjust := range map[string]func(*mesh.Config){"plain": asIs, "encrypted": encrypting} {
		b.Run(name, func(b *testing.B) {
			n := meshtest.NewNetwork(b)
			from, to := n.AddWith("a", adjust), n.Add("b")
			to.Handle(sink, func(r *mesh.Request) { r.Reply() })
			if from.Start() != nil || to.Start() != nil {
				b.Fatal("a node did not start")
			}
			n.AwaitLinks()
			const window = 256
			body := make([]byte, 1<<10)
			b.ReportAllocs()
			b.SetBytes(window * int64(len(body)))
			for b.Loop() {
				for range window - 1 {
					_ = from.Send("b", sink, body) // the call fails if this does
				}
				if _, err := from.Call(context.Background(), "b", sink, body); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
