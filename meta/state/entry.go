package state

import (
	"errors"
	"fmt"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// Entry is one command in the meta log. It has at most one operation; with
// none it is a barrier. Its tags are permanent.
type Entry struct {
	Version uint32 `cbor:"1,keyasint"` // the cluster's, when the entry was proposed
	// Request is the same in every copy of a write that is retried. Only the
	// first copy acts, and the others repeat its outcome.
	Request string `cbor:"2,keyasint,omitempty"`
	// After is an index that the writer had applied before it sent any copy.
	After uint64 `cbor:"3,keyasint,omitempty"`
	Time  int64  `cbor:"4,keyasint,omitempty"` // the leader's clock

	CreateStream   *CreateStream   `cbor:"5,keyasint,omitempty"`
	UpdateStream   *UpdateStream   `cbor:"6,keyasint,omitempty"`
	DeleteStream   *DeleteStream   `cbor:"7,keyasint,omitempty"`
	PutConsumer    *PutConsumer    `cbor:"8,keyasint,omitempty"`
	DeleteConsumer *DeleteConsumer `cbor:"9,keyasint,omitempty"`
	AddPeer        *AddPeer        `cbor:"10,keyasint,omitempty"`
	RemovePeer     *RemovePeer     `cbor:"11,keyasint,omitempty"`
	Reassign       *Reassign       `cbor:"12,keyasint,omitempty"`
	Settle         *Settle         `cbor:"13,keyasint,omitempty"`
	SetDraining    *SetDraining    `cbor:"14,keyasint,omitempty"`
	Renew          *Renew          `cbor:"15,keyasint,omitempty"`
	RecoverStream  *RecoverStream  `cbor:"16,keyasint,omitempty"`
	Upgrade        *Upgrade        `cbor:"17,keyasint,omitempty"`

	DeclareExchange *DeclareExchange `cbor:"18,keyasint,omitempty"`
	DeleteExchange  *DeleteExchange  `cbor:"19,keyasint,omitempty"`
	Bind            *Bind            `cbor:"20,keyasint,omitempty"`
	Unbind          *Unbind          `cbor:"21,keyasint,omitempty"`

	ReviseQueue  *ReviseQueue  `cbor:"22,keyasint,omitempty"`
	CreateTenant *CreateTenant `cbor:"23,keyasint,omitempty"`
	DeleteTenant *DeleteTenant `cbor:"24,keyasint,omitempty"`
	AddKey       *AddKey       `cbor:"25,keyasint,omitempty"`
	RevokeKey    *RevokeKey    `cbor:"26,keyasint,omitempty"`

	// Owner, if set, is a tenant without which the operation is refused.
	Owner string `cbor:"27,keyasint,omitempty"`

	ChangeTenant     *ChangeTenant     `cbor:"28,keyasint,omitempty"`
	AddCredential    *AddCredential    `cbor:"29,keyasint,omitempty"`
	RevokeCredential *RevokeCredential `cbor:"30,keyasint,omitempty"`
	ResealKey        *ResealKey        `cbor:"31,keyasint,omitempty"`
}

// CreateStream assigns a stream, unless an equal one has the name.
type CreateStream struct {
	Tenant string             `cbor:"1,keyasint"`
	Config proto.StreamConfig `cbor:"2,keyasint"`
	// The leader fills in Members, or else Unplaced with the reason. It cannot
	// refuse by itself: only the log knows whether the stream exists by then.
	Members  []proto.MemberID `cbor:"3,keyasint,omitempty"`
	Unplaced string           `cbor:"4,keyasint,omitempty"`
	// Declare is set for a queue. Any stream that has the name then counts as equal.
	Declare *Declaration `cbor:"5,keyasint,omitempty"`
}

// Declaration is what the creation of a queue adds to that of its stream.
type Declaration struct {
	Consumers []proto.ConsumerConfig `cbor:"1,keyasint,omitempty"`
	// MaxQueues, if positive, bounds the tenant's classic queues that are not leased.
	MaxQueues int `cbor:"2,keyasint,omitempty"`
	// Cooldown is how long the deletion of a leased queue keeps its name from this one.
	Cooldown time.Duration `cbor:"3,keyasint,omitempty"`
}

// UpdateStream replaces the configuration of the stream that it names. A queue stays
// one, even if Config does not say so.
type UpdateStream struct {
	Tenant string             `cbor:"1,keyasint"`
	Config proto.StreamConfig `cbor:"2,keyasint"`
	// If the placement changes, the leader fills in Layout and Members as for a
	// Reassign, or else Refusal.
	Layout  uint64           `cbor:"3,keyasint,omitempty"`
	Members []proto.MemberID `cbor:"4,keyasint,omitempty"`
	Refusal *proto.Error     `cbor:"5,keyasint,omitempty"`
	// Restore must be the stream's proto.RestoreMarker: only the restore that is
	// filling a stream may update it.
	Restore string `cbor:"6,keyasint,omitempty"`
	// Imported, if set, is kept with the stream from now on.
	Imported *proto.Imported `cbor:"7,keyasint,omitempty"`
}

// Reassign changes a stream's target, if Layout is still the stream's.
type Reassign struct {
	Stream proto.StreamID `cbor:"1,keyasint"`
	Layout uint64         `cbor:"2,keyasint,omitempty"`
	// Members has a new id for each node, which counts only if the node holds none.
	Members []proto.MemberID `cbor:"3,keyasint"`
}

// Settle ends a change of members, if Layout is still the stream's.
type Settle struct {
	Stream proto.StreamID `cbor:"1,keyasint"`
	Layout uint64         `cbor:"2,keyasint,omitempty"`
}

// Renew replaces a member that has lost its log with a new one on the same node.
type Renew struct {
	Stream proto.StreamID `cbor:"1,keyasint"`
	Lost   proto.MemberID `cbor:"2,keyasint"`
	Member proto.MemberID `cbor:"3,keyasint"`
}

// RecoverStream founds a stream's group again, in a new epoch, on the files of one
// replica. It acts only if Layout is still the stream's.
type RecoverStream struct {
	Stream proto.StreamID `cbor:"1,keyasint"`
	Layout uint64         `cbor:"2,keyasint,omitempty"`
	// Survivor is a new member on the node that has those files.
	Survivor proto.MemberID `cbor:"3,keyasint"`
}

// DeleteStream removes a stream with its consumers.
type DeleteStream struct {
	Tenant string `cbor:"1,keyasint"`
	Name   string `cbor:"2,keyasint"`
	// Restore, if set, deletes only a stream that still has that proto.RestoreMarker.
	Restore string `cbor:"3,keyasint,omitempty"`
	// ID, if set, deletes only that stream, and no successor to its name.
	ID proto.StreamID `cbor:"4,keyasint,omitempty"`
}

// PutConsumer creates or updates a durable consumer.
type PutConsumer struct {
	Stream proto.StreamID    `cbor:"1,keyasint"`
	Put    proto.PutConsumer `cbor:"2,keyasint"`
}

// DeleteConsumer removes a durable consumer. An ID of zero matches any.
type DeleteConsumer struct {
	Stream proto.StreamID `cbor:"1,keyasint"`
	Name   string         `cbor:"2,keyasint"`
	ID     uint64         `cbor:"3,keyasint,omitempty"`
}

// DeclareExchange creates an exchange, or changes its kind and durability.
type DeclareExchange struct {
	Tenant  string             `cbor:"1,keyasint"`
	Name    string             `cbor:"2,keyasint"`
	Kind    proto.ExchangeKind `cbor:"3,keyasint"`
	Durable bool               `cbor:"4,keyasint,omitempty"`
	// Keep leaves an exchange that exists as it is, and refuses one of another kind.
	Keep bool `cbor:"5,keyasint,omitempty"`
}

// DeleteExchange removes an exchange with its bindings.
type DeleteExchange struct {
	Tenant string `cbor:"1,keyasint"`
	Name   string `cbor:"2,keyasint"`
}

// Bind adds the bindings that an exchange lacks.
type Bind struct {
	Tenant   string          `cbor:"1,keyasint"`
	Exchange string          `cbor:"2,keyasint"`
	Bindings []proto.Binding `cbor:"3,keyasint"`
}

// Unbind removes a binding, if there is one.
type Unbind struct {
	Tenant   string        `cbor:"1,keyasint"`
	Exchange string        `cbor:"2,keyasint"`
	Binding  proto.Binding `cbor:"3,keyasint"`
}

// AddPeer admits a node to the cluster, or changes its member, name, tags or version.
type AddPeer struct {
	Member  proto.MemberID `cbor:"1,keyasint"`
	Name    string         `cbor:"2,keyasint"`
	Tags    []string       `cbor:"3,keyasint,omitempty"`
	Version uint32         `cbor:"4,keyasint,omitempty"` // as in Peer
	// The leader fills in Supersedes with the peer that has the name, if that one is down.
	Supersedes proto.NodeID `cbor:"5,keyasint,omitempty"`
}

// Upgrade raises the cluster's semantics version, if every peer supports the new one.
type Upgrade struct {
	To uint32 `cbor:"1,keyasint"`
}

// RemovePeer expels a node that no stream names, for good, and frees its name.
type RemovePeer struct {
	Node proto.NodeID `cbor:"1,keyasint"`
}

// SetDraining marks a node as draining, or lifts the mark.
type SetDraining struct {
	Node     proto.NodeID `cbor:"1,keyasint"`
	Draining bool         `cbor:"2,keyasint,omitempty"`
}

// operation changes the state, and returns the stream that it concerned, if that
// still exists. It checks everything first, so that a refusal changes nothing.
type operation interface {
	apply(s *State, at stamp) (*proto.Assignment, error)
}

// stamp is where and when an operation happens.
type stamp struct {
	index uint64
	time  int64
}

func (e *Entry) operations() []operation {
	var all []operation
	add := func(op operation, present bool) {
		if present {
			all = append(all, op)
		}
	}
	add(e.CreateStream, e.CreateStream != nil)
	add(e.UpdateStream, e.UpdateStream != nil)
	add(e.DeleteStream, e.DeleteStream != nil)
	add(e.PutConsumer, e.PutConsumer != nil)
	add(e.DeleteConsumer, e.DeleteConsumer != nil)
	add(e.AddPeer, e.AddPeer != nil)
	add(e.RemovePeer, e.RemovePeer != nil)
	add(e.Reassign, e.Reassign != nil)
	add(e.Settle, e.Settle != nil)
	add(e.SetDraining, e.SetDraining != nil)
	add(e.Renew, e.Renew != nil)
	add(e.RecoverStream, e.RecoverStream != nil)
	add(e.Upgrade, e.Upgrade != nil)
	add(e.DeclareExchange, e.DeclareExchange != nil)
	add(e.DeleteExchange, e.DeleteExchange != nil)
	add(e.Bind, e.Bind != nil)
	add(e.Unbind, e.Unbind != nil)
	add(e.ReviseQueue, e.ReviseQueue != nil)
	add(e.CreateTenant, e.CreateTenant != nil)
	add(e.DeleteTenant, e.DeleteTenant != nil)
	add(e.AddKey, e.AddKey != nil)
	add(e.RevokeKey, e.RevokeKey != nil)
	add(e.ChangeTenant, e.ChangeTenant != nil)
	add(e.AddCredential, e.AddCredential != nil)
	add(e.RevokeCredential, e.RevokeCredential != nil)
	add(e.ResealKey, e.ResealKey != nil)
	return all
}

// Encode returns the entry as it is stored. Without a Version, it has the first.
func (e Entry) Encode() []byte {
	e.Version = max(e.Version, 1)
	return proto.Encode(&e)
}

// DecodeEntry reads what Encode made. An unknown version or field is
// proto.ErrNewerFormat.
func DecodeEntry(data []byte) (*Entry, error) {
	// The version is read alone, since a newer one may have changed any field.
	var head struct {
		Version uint32 `cbor:"1,keyasint"`
	}
	if err := proto.DecodeTransient(data, &head); err != nil {
		return nil, fmt.Errorf("malformed entry: %w", err)
	}
	if head.Version > proto.SemanticsVersion {
		return nil, fmt.Errorf("%w: entry version %d, but this release knows up to %d", proto.ErrNewerFormat, head.Version, proto.SemanticsVersion)
	}
	e := new(Entry)
	if err := proto.Decode(data, e); err != nil {
		return nil, err
	}
	if e.Version == 0 || len(e.operations()) > 1 {
		return nil, errors.New("malformed entry: it needs a version and at most one operation")
	}
	return e, nil
}
