// Package wire is what gateways and replicas say to each other over the mesh.
// Field tags are permanent, since nodes of neighbouring releases must talk.
//
// It is not for import outside Flotilla, and may change in any release.
package wire

import (
	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/proto"
)

// The two services share a lane, so that a pull's end follows its parcels.
var (
	// Requests carries a Request to a replica, and its Answer back.
	Requests = mesh.Service{Name: "stream", Lane: mesh.LaneStream}
	// Parcels carries a proto.Parcel to a gateway, which replies when its client
	// has room for more, and fails the call if the pull is gone.
	Parcels = mesh.Service{Name: "stream.parcel", Lane: mesh.LaneStream}
)

// Census asks a node for a proto.ReplicaReport on each of its replicas.
var Census = mesh.Service{Name: "stream.census", Lane: mesh.LaneControl}

// Request asks one thing of a stream. All but DigestAt and LastReading are for its leader.
type Request struct {
	Stream proto.StreamID

	Batch *proto.Batch
	Query *Query
	// Pull is answered when it ends. PullID is the gateway's number for it.
	Pull   *proto.Pull
	PullID uint64
	Cancel uint64 // a PullID
	// DigestAt is the index of an entry that a Digest query put in the log.
	DigestAt uint64
	// StepDown names the node to lead next, or is empty for any. The answer's
	// Leader is the one that does.
	StepDown *proto.NodeID
	// LastReading asks any replica for what it has counted, which may be behind.
	LastReading bool
}

// Fields implements proto.Packable.
func (r *Request) Fields(c *proto.Coder) {
	proto.Number(c, 1, &r.Stream)
	proto.Optional(c, 2, &r.Batch)
	proto.Rare(c, 3, &r.Query)
	proto.Rare(c, 4, &r.Pull)
	proto.Number(c, 5, &r.PullID)
	proto.Number(c, 6, &r.Cancel)
	proto.Number(c, 7, &r.DigestAt)
	proto.Rare(c, 8, &r.StepDown)
	proto.Flag(c, 9, &r.LastReading)
}

// Query is a linearizable read. Besides MinRevision, at most one field is set.
type Query struct {
	// MinRevision holds the read until the stream has applied that assignment.
	MinRevision uint64 `cbor:"1,keyasint,omitempty"`

	Info      *proto.InfoOptions `cbor:"2,keyasint,omitempty"`
	Lookup    *proto.Lookup      `cbor:"3,keyasint,omitempty"`
	Consumer  string             `cbor:"4,keyasint,omitempty"`
	Consumers *Page              `cbor:"5,keyasint,omitempty"`
	// Admit tries a put against the ephemeral consumers too, and changes nothing.
	Admit  *proto.PutConsumer `cbor:"6,keyasint,omitempty"`
	Digest bool               `cbor:"7,keyasint,omitempty"`
	Scan   *proto.Scan        `cbor:"8,keyasint,omitempty"`
	// MailFrom asks for the outbox from that number on.
	MailFrom uint64 `cbor:"9,keyasint,omitempty"`
	// Unpin is no read, but pins are the leader's alone, and it is safe to repeat.
	Unpin   *proto.Unpin `cbor:"10,keyasint,omitempty"`
	Queue   bool         `cbor:"11,keyasint,omitempty"`
	Reading bool         `cbor:"12,keyasint,omitempty"`
}

// Page selects part of a list.
type Page struct {
	Offset int `cbor:"1,keyasint,omitempty"`
	Limit  int `cbor:"2,keyasint,omitempty"`
}

// Answer has the fields that its request calls for, or Err.
type Answer struct {
	Err *proto.Error
	// Leader may also come with CodeNotLeader.
	Leader proto.NodeID

	Batch     *proto.BatchResult
	Stream    *proto.StreamInfo
	Message   *proto.Stored
	Consumers []*proto.ConsumerInfo
	Total     int // consumers, before paging
	End       *proto.PullEnd
	Index     uint64
	Hash      string
	Run       *proto.Run
	Mail      *proto.Mail
	Queue     *proto.QueueState
	Reading   *proto.Reading
}

// Fields implements proto.Packable.
func (a *Answer) Fields(c *proto.Coder) {
	proto.Rare(c, 1, &a.Err)
	proto.Text(c, 2, &a.Leader)
	proto.Optional(c, 3, &a.Batch)
	proto.Rare(c, 4, &a.Stream)
	proto.Rare(c, 5, &a.Message)
	proto.RareList(c, 6, &a.Consumers)
	proto.Number(c, 7, &a.Total)
	proto.Rare(c, 8, &a.End)
	proto.Number(c, 9, &a.Index)
	proto.Text(c, 10, &a.Hash)
	proto.Rare(c, 11, &a.Run)
	proto.Rare(c, 12, &a.Mail)
	proto.Rare(c, 13, &a.Queue)
	proto.Rare(c, 14, &a.Reading)
}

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
