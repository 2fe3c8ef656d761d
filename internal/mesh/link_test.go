package mesh_test

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/internal/mesh/meshtest"
	"github.com/flotillamq/flotilla/proto"
)

func TestAFullLaneRefusesSendsButNotAnswersOrOtherLanes(t *testing.T) {
	_, a, b := linkedPair(t)
	var arrived atomic.Int64
	b.Handle(sink, func(*mesh.Request) { arrived.Add(1) })
	held, answered := make(chan *mesh.Request, 1), make(chan int64, 1)
	a.Handle(sink, func(r *mesh.Request) { held <- r })
	must(t, b.Go("a", sink, func([]byte, error) { answered <- arrived.Load() }))
	call := receive(t, held)

	release := block(t, a, b)
	var sent int64
	var err error
	for part := megabytes(1); err == nil && sent < 200; sent++ {
		err = a.Send("b", sink, part...)
	}
	if sent--; !errors.Is(err, mesh.ErrBusy) || sent < 63 {
		t.Fatalf("got %v after %d MB", err, sent)
	}
	link := a.Link("b")
	if !link.Crowded(sink.Lane) || link.AwaitRoom(sink.Lane, time.Millisecond) || link.Crowded(echo.Lane) {
		t.Fatal("the full lane, and it alone, must be crowded")
	}
	call.Reply(megabytes(2)...)
	overtook := make(chan int64, 1)
	b.Handle(echo, func(*mesh.Request) { overtook <- arrived.Load() })
	must(t, a.Send("b", echo))

	release()
	if !link.AwaitRoom(sink.Lane, patience) {
		t.Fatal("the lane stayed crowded")
	}
	if before := receive(t, overtook); before > sent/2 {
		t.Errorf("the higher lane waited for %d of %d messages", before, sent)
	}
	if before := receive(t, answered); before != sent {
		t.Errorf("the answer came after %d of %d messages", before, sent)
	}
}

func TestAnEmptyLaneTakesAMessageBeyondItsLimit(t *testing.T) {
	_, a, b := linkedPair(t)
	b.Handle(echo, func(r *mesh.Request) { r.Reply() })
	if _, err := a.Call(t.Context(), "b", echo, megabytes(17)...); err != nil {
		t.Fatal(err)
	}
	if err := a.Send("b", echo, megabytes(65)...); !errors.Is(err, mesh.ErrTooLarge) {
		t.Fatalf("an oversized message got %v", err)
	}
}

func TestAPeerThatCallsButDoesNotReadLosesItsLink(t *testing.T) {
	_, a, b := linkedPair(t)
	block(t, a, b)
	answer, epoch := megabytes(60), a.Epoch("b")
	a.Handle(sink, func(r *mesh.Request) { r.Reply(answer...) })
	for range 12 {
		_ = b.Go("a", sink, func([]byte, error) {}) // the last may find the link down
	}
	whenChanged(t, a, func() bool { return a.Epoch("b") != epoch })
}

// mutable is a connection that can lose everything, in both directions, without closing.
type mutable struct {
	net.Conn
	muted *atomic.Bool
}

func (c mutable) Write(p []byte) (int, error) {
	if c.muted.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c mutable) Read(p []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(p); err != nil || !c.muted.Load() {
			return n, err
		}
	}
}

func TestSilenceEndsTheLinkItsCallsAndItsConnections(t *testing.T) {
	t.Parallel()
	n := meshtest.NewNetwork(t)
	var muted atomic.Bool
	var logged logBook
	configure := func(c *mesh.Config) {
		logged.attach(c)
		intercept(c, func(conn net.Conn) net.Conn { return mutable{conn, &muted} })
	}
	a, b := n.AddWith("a", configure), n.AddWith("b", configure)
	serving, served := make(chan struct{}), make(chan struct{})
	b.HandleConn("transfer", func(_ proto.NodeID, conn net.Conn) {
		close(serving)
		_, _ = io.Copy(io.Discard, conn)
		close(served)
	})
	b.Handle(sink, func(*mesh.Request) {})
	start(t, a, b)
	n.AwaitLinks()
	conn, err := a.Dial(t.Context(), "b", "transfer")
	must(t, err)
	receive(t, serving)
	failed := make(chan error, 1)
	must(t, a.Go("b", sink, func(_ []byte, err error) { failed <- err }))

	muted.Store(true)
	if err := receive(t, failed); !errors.Is(err, mesh.ErrDown) {
		t.Fatalf("the pending call got %v", err)
	}
	logged.await(t, "silent for a second")
	receive(t, served)
	eventually(t, "the connection is closed", func() bool { return conn.SetDeadline(time.Time{}) != nil })
}

func TestAPeerIsNotBlamedForOurSlowReader(t *testing.T) {
	t.Parallel()
	n := meshtest.NewNetwork(t)
	var ticks atomic.Int32
	a := n.Add("a")
	b := n.AddWith("b", func(c *mesh.Config) { c.Healthy = func() bool { return ticks.Add(1) > 0 } })
	start(t, a, b)
	n.AwaitLinks()
	epoch, from := b.Epoch("a"), ticks.Load()
	release := block(t, a, b)
	eventually(t, "twice the allowed silence has passed", func() bool { return ticks.Load() > from+20 })
	release()
	wantEcho(t, a, "b")
	if b.Epoch("a") != epoch {
		t.Fatal("the link was dropped while pings waited in its socket")
	}
}

func TestANewLinksHandlersWaitForTheOldOnes(t *testing.T) {
	n, a, b := linkedPair(t)
	order := make(chan string, 2)
	a.Handle(sink, func(*mesh.Request) {})
	b.Handle(sink, func(*mesh.Request) { order <- "new link" })
	must(t, b.Go("a", sink, func([]byte, error) { order <- "old link" }))
	release := block(t, a, b)
	n.Cut("a", "b")
	n.Heal("a", "b")
	n.AwaitLinks()
	must(t, a.Send("b", sink))
	wantEcho(t, a, "a") // gives a wrong implementation time to deliver
	release()
	if got := receive(t, order); got != "old link" {
		t.Fatalf("the %s came first", got)
	}
}
