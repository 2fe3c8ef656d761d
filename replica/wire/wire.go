// Package wire is what gateways and replicas say to each other over the mesh.
//
// Invariants:
//   - Field tags are permanent, and unknown ones are skipped, since nodes of
//     neighbouring releases must talk.
//   - A call that the mesh loses is answered with CodeOutcomeUnknown.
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
