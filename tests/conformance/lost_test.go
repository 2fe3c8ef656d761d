package conformance

import (
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/flotillamq/flotilla/proto/queuewire"
)

// lostAnswers cuts the connection after a node has acted, and before the client hears of it.
// A kill seldom falls just there.
func (s scenario) lostAnswers() {
	relay := startRelay(s.t, s.cluster.Nodes[0].QueueAddr)
	s.must(command{Op: "close"})
	s.must(command{Op: "connect", URL: "melon://" + relay.address, SeedsOnly: true})
	defer s.do(command{Op: "close"})
	in, out := s.declare("in", settings{ExactlyOnce: true}), s.declare("out", settings{})

	relay.doomed.Store(new(queuewire.TypePublish))
	want(s.t, "whether the retry was a duplicate", s.publish(to(in, "first")...)[0].Duplicate, true)
	s.publish(to(in, "second")...)
	jobs := s.expect(s.consume(in), "first", "second")

	relay.doomed.Store(new(queuewire.TypeAckPublish))
	want(s.t, "whether the retry applied", s.settle("ackAndPublish", jobs[0], to(out, "a")...), false)
	want(s.t, "whether an ack outlived its connection", s.settle("ackAndPublish", jobs[1], to(out, "b")...), true)
	s.expect(s.consume(out), "a", "b")
}

// relay stands between a client and a node.
type relay struct {
	address string
	// doomed is the type of the next answer at which a connection is cut.
	doomed atomic.Pointer[queuewire.Type]
}

func startRelay(t *testing.T, node string) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	r := &relay{address: listener.Addr().String()}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { r.serve(client, node) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return r
}

// serve returns once either side has closed.
func (r *relay) serve(client net.Conn, address string) {
	var requests sync.WaitGroup
	defer requests.Wait()
	defer client.Close()
	node, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	requests.Go(func() {
		_, _ = io.Copy(node, client)
		_ = node.Close()
	})
	for frames := queuewire.NewReader(node, 1<<20); ; {
		data, err := frames.Next()
		if err != nil {
			return
		}
		frame, _ := queuewire.Parse(data)
		if doomed := r.doomed.Load(); doomed != nil && *doomed == frame.Type && r.doomed.CompareAndSwap(doomed, nil) {
			return
		}
		_, _ = client.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(data))), data...))
	}
}
