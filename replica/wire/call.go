package wire

import (
	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/proto"
)

// Parts encodes the request. A batch's publishes follow the head uncopied.
func (r Request) Parts() [][]byte {
	if r.Batch == nil {
		return [][]byte{proto.FrameHead(&r)}
	}
	batch := *r.Batch
	publishes := batch.Publishes
	batch.Publishes, r.Batch = nil, &batch
	return [][]byte{proto.FrameHead(&r), publishes}
}

// Call is a request that a replica has yet to answer.
type Call struct {
	Request
	*Caller
}

// Caller is the far end of a Call.
type Caller struct {
	Node proto.NodeID
	// Link is the epoch of the link that the call came by. It dies with that link.
	Link    uint64
	Size    int
	request *mesh.Request
}

// Accept decodes what Parts made.
func Accept(request *mesh.Request) (Call, error) {
	call := Call{Caller: &Caller{Node: request.From, Link: request.Epoch, Size: len(request.Body), request: request}}
	publishes, err := proto.SplitFrame(request.Body, &call.Request)
	if call.Batch != nil {
		call.Batch.Publishes = publishes
	}
	return call, err
}

// Answer ends the call. It never blocks.
func (c *Caller) Answer(a *Answer) {
	const usualBytes, receiptBytes = 32, 10
	size := usualBytes
	if a.Batch != nil {
		size += receiptBytes * len(a.Batch.Receipts)
	}
	c.request.Reply(proto.Pack(make([]byte, 0, size), a))
}

// Refuse ends the call with an error.
func (c *Caller) Refuse(err error) { c.Answer(&Answer{Err: proto.AsError(err)}) }

// ErrNotLeader refuses a call that changed nothing, and may be made elsewhere.
var ErrNotLeader = proto.Errorf(proto.CodeNotLeader, "this node does not lead the stream")

// ReadAnswer turns the outcome of a mesh call into an Answer. A call that the
// mesh lost may have been served.
func ReadAnswer(body []byte, err error) *Answer {
	a := new(Answer)
	if err == nil {
		err = proto.UnpackTransient(body, a)
	}
	if err != nil {
		return &Answer{Err: proto.Errorf(proto.CodeOutcomeUnknown, "%v", err)}
	}
	return a
}
