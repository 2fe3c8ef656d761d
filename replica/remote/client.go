// Package remote is a stream as any node sees it: it finds the leader, and
// carries writes, reads and pulls there, across changes of leader.
//
// Invariants:
//   - One caller's writes to a stream are applied in order, and at most once,
//     however often they are resent.
//   - CodeUnavailable means that nothing was done. A write that may have been
//     committed fails with CodeOutcomeUnknown instead.
//   - A read sees the writes that this node took before it.
//   - Unanswered writes are bounded, for each stream and for all together. At a
//     bound a writer waits. A dozen stuck streams leave room for the others; more
//     may leave each only assuredBytes, until their writes fail after maxSilence.
//   - A writer that waits keeps its own memory. Where writers share that, as large
//     NATS frames do, enough of them on one stuck stream hold up the rest.
//
// It is not for import outside Flotilla, and may change in any release.
package remote

import (
	"context"
	"maps"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/wire"
)

// Client is one node's way to every stream.
type Client struct {
	mesh       *mesh.Mesh
	assignment func(proto.StreamID) *proto.Assignment
	budget     budget

	mu      sync.RWMutex
	streams map[proto.StreamID]*Stream
	pruneAt int // the size of streams at which deleted ones are forgotten

	pulls    sync.Map // *pull by id
	lastPull atomic.Uint64
}

// NewClient must be called before the mesh starts. assignment returns nil for a
// stream that has been deleted.
func NewClient(m *mesh.Mesh, assignment func(proto.StreamID) *proto.Assignment) *Client {
	c := &Client{mesh: m, assignment: assignment, streams: map[proto.StreamID]*Stream{}}
	// So that a parcel meant for this node's previous life matches no pull.
	c.lastPull.Store(rand.Uint64() >> 1)
	m.Handle(wire.Parcels, c.receiveParcel)
	return c
}

// Stream is the way to one stream. It has no goroutine, and costs nothing when idle.
type Stream struct {
	client    *Client
	id        proto.StreamID
	name      string
	guess     atomic.Pointer[proto.NodeID] // at the leader
	crowded   atomic.Bool
	forwarder forwarder
}

// Stream returns the way to an assignment's stream.
func (c *Client) Stream(a *proto.Assignment) *Stream {
	c.mu.RLock()
	s := c.streams[a.ID]
	c.mu.RUnlock()
	if s != nil {
		return s
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.streams) >= c.pruneAt {
		maps.DeleteFunc(c.streams, func(id proto.StreamID, _ *Stream) bool { return c.assignment(id) == nil })
		c.pruneAt = 2*len(c.streams) + 1
	}
	if c.streams[a.ID] == nil {
		s = &Stream{client: c, id: a.ID, name: a.Config.Name}
		s.guess.Store(new(a.Members[0].Node()))
		s.forwarder.stream, s.forwarder.budget = s, &c.budget
		c.streams[a.ID] = s
	}
	return c.streams[a.ID]
}

// Query reads from the leader. It never returns an Answer that has Err set.
func (s *Stream) Query(ctx context.Context, q wire.Query) (*wire.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, maxSilence)
	defer cancel()
	if over := s.forwarder.lastWrite(); over != nil {
		select {
		case <-over:
		case <-ctx.Done():
			return nil, s.silent()
		}
	}
	return s.askLeader(ctx, wire.Request{Query: &q})
}

// Leader is the node that last answered as one, unless a search is under way.
func (s *Stream) Leader() proto.NodeID { return *s.guess.Load() }

// Crowded reports whether the queue was at its capacity, when this node last heard.
func (s *Stream) Crowded() bool { return s.crowded.Load() }

// QueueState describes a queue.
func (s *Stream) QueueState(ctx context.Context) (*proto.QueueState, error) {
	a, err := s.Query(ctx, wire.Query{Queue: true})
	if err != nil {
		return nil, err
	}
	if a.Queue == nil {
		return nil, proto.Errorf(proto.CodeInternal, "the leader of stream %q gave an answer that does not fit", s.name)
	}
	s.crowded.Store(a.Queue.Crowded)
	return a.Queue, nil
}

// AwaitRevision returns once the stream has applied that revision of its assignment.
func (s *Stream) AwaitRevision(ctx context.Context, revision uint64) error {
	_, err := s.Query(ctx, wire.Query{MinRevision: revision})
	return err
}

// StepDown returns once another node leads: the given one, or any if that is empty.
func (s *Stream) StepDown(ctx context.Context, to proto.NodeID) (leader proto.NodeID, err error) {
	ctx, cancel := context.WithTimeout(ctx, maxSilence)
	defer cancel()
	a, err := s.askLeader(ctx, wire.Request{StepDown: &to})
	if err != nil {
		return "", err
	}
	s.guess.Store(&a.Leader)
	return a.Leader, nil
}

// askLeader is for a request that is safe to repeat.
func (s *Stream) askLeader(ctx context.Context, request wire.Request) (*wire.Answer, error) {
	var hunt search
	for {
		node := *s.guess.Load()
		a := s.call(ctx, node, request)
		switch {
		case a.Err == nil:
			return a, nil
		case !worthRetrying(a.Err):
			return nil, a.Err
		}
		pause, giveUp := s.redirect(&hunt, node, a)
		if giveUp != nil {
			return nil, giveUp
		}
		if !wake.Sleep(ctx, pause) {
			return nil, s.silent()
		}
	}
}

// Census returns a node's own view of its replicas.
func (c *Client) Census(ctx context.Context, node proto.NodeID) (reports []proto.ReplicaReport, err error) {
	ctx, cancel := context.WithTimeout(ctx, maxSilence)
	defer cancel()
	body, err := c.mesh.Call(ctx, node, wire.Census)
	if err == nil {
		err = proto.DecodeTransient(body, &reports)
	}
	if err != nil {
		return nil, proto.Errorf(proto.CodeUnavailable, "the node did not report on its replicas: %v", err)
	}
	return reports, nil
}

// DigestAt asks one replica for the hash that it took at a log index.
func (s *Stream) DigestAt(ctx context.Context, node proto.NodeID, index uint64) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, maxSilence)
	defer cancel()
	a := s.call(ctx, node, wire.Request{DigestAt: index})
	return a.Hash, a.Err.Err()
}

func (s *Stream) call(ctx context.Context, node proto.NodeID, request wire.Request) *wire.Answer {
	request.Stream = s.id
	return wire.ReadAnswer(s.client.mesh.Call(ctx, node, wire.Requests, request.Parts()...))
}

// start sends a request without waiting. Either it returns why it could not, or
// done is called later.
func (s *Stream) start(node proto.NodeID, request wire.Request, done func(*wire.Answer)) (unsent *wire.Answer) {
	request.Stream = s.id
	err := s.client.mesh.Go(node, wire.Requests, func(body []byte, err error) { done(wire.ReadAnswer(body, err)) }, request.Parts()...)
	if err != nil {
		return &wire.Answer{Err: proto.Errorf(proto.CodeBusy, "%v", err)}
	}
	return nil
}
