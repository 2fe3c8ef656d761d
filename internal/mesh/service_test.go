package mesh_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/proto"
)

// overBothKindsOfLink runs a test between two nodes, and from a node to itself.
func overBothKindsOfLink(t *testing.T, test func(t *testing.T, from, to *mesh.Mesh)) {
	t.Run("remote", func(t *testing.T) {
		_, a, b := linkedPair(t)
		test(t, a, b)
	})
	t.Run("self", func(t *testing.T) {
		_, a, _ := linkedPair(t)
		test(t, a, a)
	})
}

func TestEveryLaneDeliversIntactAndInOrder(t *testing.T) {
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	sizes := []int{0, 1, 13, 1023, 1024, 5000, 32 << 10, 0, 300 << 10, 7, 1 << 20}
	overBothKindsOfLink(t, func(t *testing.T, from, to *mesh.Mesh) {
		const rounds = 3
		var arrived [mesh.LaneCore + 1]chan *mesh.Request
		service := func(lane int) mesh.Service {
			return mesh.Service{Name: fmt.Sprint("lane", lane), Lane: mesh.Lane(lane)}
		}
		for lane := range arrived {
			arrived[lane] = make(chan *mesh.Request, rounds*len(sizes))
			to.Handle(service(lane), func(r *mesh.Request) { arrived[lane] <- r })
		}
		for i := range rounds * len(sizes) {
			body := noise[:sizes[i%len(sizes)]]
			for lane := range arrived {
				must(t, from.Send(to.Self(), service(lane), body[:len(body)/3], nil, body[len(body)/3:]))
			}
		}
		for lane := range arrived {
			for i := range rounds * len(sizes) {
				r := receive(t, arrived[lane])
				if !bytes.Equal(r.Body, noise[:sizes[i%len(sizes)]]) || cap(r.Body) != len(r.Body) {
					t.Fatalf("lane %d, message %d: wrong body, of %d bytes in %d", lane, i, len(r.Body), cap(r.Body))
				}
				if r.From != from.Self() || r.Epoch != to.Epoch(r.From) {
					t.Fatalf("got a message from %s in epoch %d", r.From, r.Epoch)
				}
			}
		}
	})
}

func TestAnswersKeepTheirPlaceAmongSends(t *testing.T) {
	overBothKindsOfLink(t, func(t *testing.T, from, to *mesh.Mesh) {
		order := make(chan string, 4)
		note := mesh.Service{Name: "note", Lane: sink.Lane}
		from.Handle(note, func(r *mesh.Request) { order <- string(r.Body) })
		to.Handle(sink, func(r *mesh.Request) {
			_ = to.Send(r.From, note, []byte("before"))
			r.Reply([]byte("ans"), []byte("wer"))
			r.Reply([]byte("second answer"))
			_ = to.Send(r.From, note, []byte("after"))
		})
		must(t, from.Go(to.Self(), sink, func(body []byte, _ error) { order <- string(body) }))
		for _, want := range []string{"before", "answer", "after"} {
			if got := receive(t, order); got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}

func TestFailuresArriveWithTheirCodes(t *testing.T) {
	_, a, b := linkedPair(t)
	for _, c := range []struct {
		handle  func(*mesh.Request)
		code    proto.Code
		message string
	}{
		{func(r *mesh.Request) { r.Fail(fmt.Errorf("wrapped: %w", proto.StreamNotFound("s"))) }, proto.CodeStreamNotFound, `"s" not found`},
		{func(r *mesh.Request) { r.Fail(io.ErrShortWrite) }, proto.CodeInternal, "short write"},
		{func(r *mesh.Request) { r.Reply(megabytes(65)...) }, proto.CodeInternal, "too large"},
		{nil, proto.CodeUnsupported, `node b has no service "sink"`},
	} {
		b.Handle(sink, c.handle)
		_, err := a.Call(t.Context(), "b", sink)
		if e, ok := errors.AsType[*proto.Error](err); !ok || e.Code != c.code || !strings.Contains(e.Message, c.message) {
			t.Errorf("got %#v, want %s with %q", err, c.code, c.message)
		}
	}
}

func TestPendingCallsFailInOrderWhenTheLinkDies(t *testing.T) {
	n, a, b := linkedPair(t)
	const calls = 50
	held := make(chan *mesh.Request, calls)
	b.Handle(sink, func(r *mesh.Request) { held <- r })
	failed := make(chan int, 2*calls)
	for i := range calls {
		must(t, a.Go("b", sink, func(_ []byte, err error) {
			if !errors.Is(err, mesh.ErrDown) {
				t.Errorf("call %d ended with %v", i, err)
			}
			failed <- i
		}))
	}
	late, epoch := receive(t, held), a.Epoch("b")
	n.Cut("a", "b")
	for i := range calls {
		if got := receive(t, failed); got != i {
			t.Fatalf("call %d failed in place %d", got, i)
		}
	}
	if err := a.Send("b", sink); !errors.Is(err, mesh.ErrDown) || a.Epoch("b") != 0 {
		t.Fatalf("while cut: %v, epoch %d", err, a.Epoch("b"))
	}

	n.Heal("a", "b")
	n.AwaitLinks()
	late.Reply([]byte("for a call of the old link"))
	wantEcho(t, a, "b")
	if a.Epoch("b") <= epoch || len(failed) != 0 {
		t.Fatalf("epoch went from %d to %d; %d callbacks ran twice", epoch, a.Epoch("b"), len(failed))
	}
}

func TestCloseFailsPendingCalls(t *testing.T) {
	overBothKindsOfLink(t, func(t *testing.T, from, to *mesh.Mesh) {
		to.Handle(sink, func(*mesh.Request) {})
		var outcome error
		must(t, from.Go(to.Self(), sink, func(_ []byte, err error) { outcome = err }))
		must(t, from.Close())
		if err := from.Send(to.Self(), sink); !errors.Is(outcome, mesh.ErrDown) || !errors.Is(err, mesh.ErrDown) {
			t.Fatalf("the pending call got %v, and a later send %v", outcome, err)
		}
	})
}

func TestCallEndsWithItsContext(t *testing.T) {
	_, a, b := linkedPair(t)
	ctx, cancel := context.WithCancel(t.Context())
	held := make(chan *mesh.Request, 1)
	b.Handle(sink, func(r *mesh.Request) {
		held <- r
		cancel()
	})
	if _, err := a.Call(ctx, "b", sink); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	receive(t, held).Reply([]byte("too late"))
	wantEcho(t, a, "b")
}

func megabytes(n int) [][]byte {
	parts, one := make([][]byte, n), make([]byte, 1<<20)
	for i := range parts {
		parts[i] = one
	}
	return parts
}

func TestDialGivesAConnectionOfItsOwn(t *testing.T) {
	overBothKindsOfLink(t, func(t *testing.T, from, to *mesh.Mesh) {
		to.HandleConn("who", func(caller proto.NodeID, conn net.Conn) { _, _ = conn.Write([]byte(caller)) })
		conn, err := from.Dial(t.Context(), to.Self(), "who")
		must(t, err)
		defer conn.Close()
		if got, err := io.ReadAll(conn); err != nil || string(got) != "a" {
			t.Fatalf("got %q, %v", got, err)
		}
		if _, err := from.Dial(t.Context(), to.Self(), "what"); err == nil || !strings.Contains(err.Error(), `no service "what"`) {
			t.Fatalf("an unknown service gave %v", err)
		}
		if _, err := from.Dial(t.Context(), "nobody", "who"); !errors.Is(err, mesh.ErrDown) {
			t.Fatalf("an unknown node gave %v", err)
		}
	})
}
