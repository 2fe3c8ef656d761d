package mesh

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/flotillamq/flotilla/proto"
)

var (
	// ErrDown means that there is no link to the node. If it ends a call that
	// had been accepted, the node may or may not have served that call.
	ErrDown = errors.New("the node is down or unreachable")
	// ErrBusy means that the lane is full. Nothing was sent.
	ErrBusy = errors.New("the link to the node is full")
	// ErrTooLarge means that a message is over 64 MB. Nothing was sent.
	ErrTooLarge = errors.New("the message is too large for a link")
)

// Lane is an ordered, bounded queue within a link. Lanes do not wait for each
// other, and there is no order between them.
type Lane uint8

// The lanes, from the highest priority down. Their numbers are on the wire.
const (
	LaneControl Lane = iota
	LaneRaft
	LaneStream
	LaneCore
	laneCount
)

// Service names a handler on the receiving node, and the lane that leads to it.
type Service struct {
	Name string
	Lane Lane
}

func (s Service) mustBeValid() {
	if s.Name == "" || len(s.Name) > maxNameBytes || s.Lane >= laneCount {
		panic(fmt.Sprintf("mesh: invalid service %q on lane %d", s.Name, s.Lane))
	}
}

// Handle registers a service. The handler runs on the reader of the sender's
// link, in the order of the lane, and must not block.
func (m *Mesh) Handle(s Service, handle func(*Request)) {
	s.mustBeValid()
	m.handlers.set(s.Name, handle)
}

// Request is a message that has arrived. It and its Body are the handler's to keep.
type Request struct {
	From  proto.NodeID
	Epoch uint64 // of the link that it came by
	Body  []byte

	link     *Link
	call     uint64 // zero for a send
	lane     Lane
	answered atomic.Bool
}

// Reply answers a call, from any goroutine and at any time. It never blocks,
// and the answer is lost only with the link. It joins the request's lane, in
// order with all else on it, and keeps the parts as Send does. Only the first
// answer counts, and a send takes none.
func (r *Request) Reply(parts ...[]byte) { r.answer(kindReply, parts) }

// Fail is Reply with an error, which the caller gets as a *proto.Error.
// A nil error is an empty reply.
func (r *Request) Fail(err error) {
	if err == nil {
		r.Reply()
		return
	}
	r.answer(kindFailure, [][]byte{proto.Encode(proto.AsError(err))})
}

func (r *Request) answer(kind messageKind, parts [][]byte) {
	size, err := bodySize(parts)
	if err != nil {
		r.Fail(err)
		return
	}
	if r.call == 0 || r.answered.Swap(true) {
		return
	}
	if err := r.link.out.answer(r.lane, messageHead{kind: kind, size: size, call: r.call}, parts); err != nil {
		r.link.fail(err)
	}
}

func (m *Mesh) refuseUnknown(r *Request, service string) {
	err := m.unknownService(service)
	m.complain("a peer asked for an unknown service", r.link.address, err)
	r.Fail(err)
}

func (m *Mesh) unknownService(name string) error {
	return proto.Errorf(proto.CodeUnsupported, "node %s has no service %q", m.config.Name, name)
}

// Send queues a message, whose body is the parts joined, and never blocks.
// The parts may be kept until they are written, so the caller must not change
// them. A node may send to itself.
func (m *Mesh) Send(to proto.NodeID, s Service, parts ...[]byte) error {
	return m.Go(to, s, nil, parts...)
}

// Go is Send for a message that wants an answer. If it returns nil, done runs
// exactly once: with the answer, or with ErrDown when the link dies. It runs on
// the link's reader, in order with the lane's requests, and must not block.
func (m *Mesh) Go(to proto.NodeID, s Service, done func(body []byte, err error), parts ...[]byte) error {
	l := m.Link(to)
	if l == nil {
		return ErrDown
	}
	_, err := l.out.request(s, done, parts, copyBelow)
	return err
}

// Call is Go, and waits for the answer. When ctx ends first, the node may still
// serve the call. A handler must not use it.
func (m *Mesh) Call(ctx context.Context, to proto.NodeID, s Service, parts ...[]byte) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	l := m.Link(to)
	if l == nil {
		return nil, ErrDown
	}
	type answer struct {
		body []byte
		err  error
	}
	answered := make(chan answer, 1)
	call, err := l.out.request(s, func(body []byte, err error) { answered <- answer{body, err} }, parts, copyBelow)
	if err != nil {
		return nil, err
	}
	select {
	case a := <-answered:
		return a.body, a.err
	case <-ctx.Done():
		l.out.claim(call)
		return nil, ctx.Err()
	}
}
