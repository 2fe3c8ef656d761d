package proto

import (
	"crypto/rand"
	"encoding/hex"
	"slices"
	"strings"
)

// DefaultTenant owns everything that anonymous clients do.
const DefaultTenant = "$G"

// SystemAccount is for clients that only operate the cluster. It has subjects, but can store nothing.
const SystemAccount = "$SYS"

// InternalTenant owns the cluster's own streams and subjects. No client is ever of it.
const InternalTenant = "$FLOTILLA"

// ClusterID is minted once, when the founders bootstrap.
type ClusterID string

// NodeID names a data directory for life: a wiped node has a new one.
type NodeID string

// StreamID is the meta index that created the stream, so it is never reused.
type StreamID uint64

// MemberID names one life of a node in one Raft group. It is also the
// member's Raft address.
type MemberID string

// RandomID returns 64 random bits in hexadecimal.
func RandomID() string {
	var b [8]byte
	_, _ = rand.Read(b[:]) // documented never to fail
	return hex.EncodeToString(b[:])
}

// NewMemberID returns a new incarnation of node.
func NewMemberID(node NodeID) MemberID {
	return MemberID(string(node) + "." + RandomID())
}

// Node returns the node that hosts the member.
func (m MemberID) Node() NodeID {
	node, _, _ := strings.Cut(string(m), ".")
	return NodeID(node)
}

// Assignment is what the meta group wants of one stream. Once shared, an
// Assignment and all that it points to are immutable: a change makes a copy.
type Assignment struct {
	ID      StreamID     `json:"id"`
	Tenant  string       `json:"tenant"`
	Config  StreamConfig `json:"config"`
	Created int64        `json:"created"`
	// Revision is the meta index of the last change, to consumers too.
	Revision uint64 `json:"revision"`
	// Epoch rises when an operator recovers the group from a minority.
	Epoch uint64 `json:"epoch"`
	// Version is the semantics version that the cluster has agreed on. Zero means 1.
	Version uint32 `json:"version,omitempty"`
	// Founders alone bootstrap the group. They change only with the epoch, to the survivor.
	Founders []MemberID `json:"founders"`
	// Members is the target, in order of preference for leadership. It is shorter
	// than Config.Replicas while no node can take the rest.
	Members []MemberID `json:"members"`
	// Joining are the Members that may not vote yet, and Leaving the former ones
	// that may still. Both are emptied when the group reports that its own
	// configuration is the target; only then do a leaver's files go.
	Joining []MemberID `json:"joining,omitempty"`
	Leaving []MemberID `json:"leaving,omitempty"`
	// Lost are former members whose files are gone. The group may count them as
	// voters until it settles, but they never answer again.
	Lost []MemberID `json:"lost,omitempty"`
	// Layout is the meta index that last changed Members, or zero.
	Layout    uint64                         `json:"layout,omitempty"`
	Consumers map[string]*ConsumerAssignment `json:"consumers,omitempty"`
	// Imported is set if an import opened the stream. It is no part of Config, since a
	// client that creates the stream again must find the configuration that it knows.
	Imported *Imported `json:"imported,omitempty"`
}

// Settled reports whether no change of members is under way.
func (a *Assignment) Settled() bool { return len(a.Joining)+len(a.Leaving) == 0 }

// Internal reports whether the stream is the cluster's own. Such a stream makes do with the
// nodes that there are, and is left out of counts and of balancing.
func (a *Assignment) Internal() bool { return a.Tenant == InternalTenant }

// Holders returns the members and then the leavers. No two are on one node.
func (a *Assignment) Holders() []MemberID {
	if len(a.Leaving) == 0 {
		return a.Members
	}
	return slices.Concat(a.Members, a.Leaving)
}

// MemberOn returns the member or leaver that node hosts.
func (a *Assignment) MemberOn(node NodeID) (MemberID, bool) {
	for _, m := range a.Holders() {
		if m.Node() == node {
			return m, true
		}
	}
	return "", false
}

// ConsumerAssignment is a durable consumer.
type ConsumerAssignment struct {
	// ID is the meta index that created it, and Revision that of its last change.
	ID       uint64         `json:"id"`
	Revision uint64         `json:"revision"`
	Config   ConsumerConfig `json:"config"`
	Created  int64          `json:"created"`
}

// Durable names one of a stream's Consumers.
type Durable struct {
	Stream *Assignment
	Name   string
}
