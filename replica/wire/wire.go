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
	Stream proto.StreamID `cbor:"1,keyasint"`

	Batch *proto.Batch `cbor:"2,keyasint,omitempty"`
	Query *Query       `cbor:"3,keyasint,omitempty"`
	// Pull is answered when it ends. PullID is the gateway's number for it.
	Pull   *proto.Pull `cbor:"4,keyasint,omitempty"`
	PullID uint64      `cbor:"5,keyasint,omitempty"`
	Cancel uint64      `cbor:"6,keyasint,omitempty"` // a PullID
	// DigestAt is the index of an entry that a Digest query put in the log.
	DigestAt uint64 `cbor:"7,keyasint,omitempty"`
	// StepDown names the node to lead next, or is empty for any. The answer's
	// Leader is the one that does.
	StepDown *proto.NodeID `cbor:"8,keyasint,omitempty"`
	// LastReading asks any replica for what it has counted, which may be behind.
	LastReading bool `cbor:"9,keyasint,omitempty"`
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
	Err *proto.Error `cbor:"1,keyasint,omitempty"`
	// Leader may also come with CodeNotLeader.
	Leader proto.NodeID `cbor:"2,keyasint,omitempty"`

	Batch     *proto.BatchResult    `cbor:"3,keyasint,omitempty"`
	Stream    *proto.StreamInfo     `cbor:"4,keyasint,omitempty"`
	Message   *proto.Stored         `cbor:"5,keyasint,omitempty"`
	Consumers []*proto.ConsumerInfo `cbor:"6,keyasint,omitempty"`
	Total     int                   `cbor:"7,keyasint,omitempty"` // consumers, before paging
	End       *proto.PullEnd        `cbor:"8,keyasint,omitempty"`
	Index     uint64                `cbor:"9,keyasint,omitempty"`
	Hash      string                `cbor:"10,keyasint,omitempty"`
	Run       *proto.Run            `cbor:"11,keyasint,omitempty"`
	Mail      *proto.Mail           `cbor:"12,keyasint,omitempty"`
	Queue     *proto.QueueState     `cbor:"13,keyasint,omitempty"`
	Reading   *proto.Reading        `cbor:"14,keyasint,omitempty"`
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
func (c *Caller) Answer(a *Answer) { c.request.Reply(proto.Encode(a)) }

// Refuse ends the call with an error.
func (c *Caller) Refuse(err error) { c.Answer(&Answer{Err: proto.AsError(err)}) }

// ErrNotLeader refuses a call that changed nothing, and may be made elsewhere.
var ErrNotLeader = proto.Errorf(proto.CodeNotLeader, "this node does not lead the stream")

// ReadAnswer turns the outcome of a mesh call into an Answer. A call that the
// mesh lost may have been served.
func ReadAnswer(body []byte, err error) *Answer {
	a := new(Answer)
	if err == nil {
		err = proto.DecodeTransient(body, a)
	}
	if err != nil {
		return &Answer{Err: proto.Errorf(proto.CodeOutcomeUnknown, "%v", err)}
	}
	return a
}
