package proto

import "time"

// InfoOptions asks for the costly parts of a StreamState.
type InfoOptions struct {
	Deleted bool `json:"deleted,omitempty"`
	// SubjectFilter selects the subjects to count, from SubjectOffset on, in order.
	SubjectFilter string `json:"subject_filter,omitempty"`
	SubjectOffset int    `json:"subject_offset,omitempty"`
}

// MaxListed bounds the subjects, and the deleted sequences, in a StreamState.
const MaxListed = 100_000

// StreamInfo describes a stream at one moment.
type StreamInfo struct {
	Config  StreamConfig `json:"config"`
	Created int64        `json:"created"`
	State   StreamState  `json:"state"`
	Group   GroupInfo    `json:"group"`
}

// StreamState counts a stream's contents. A stream that never had a message
// has first and last sequence 0; an emptied one has FirstSeq = LastSeq + 1.
type StreamState struct {
	Messages    uint64 `json:"messages"`
	Bytes       uint64 `json:"bytes"`
	FirstSeq    uint64 `json:"first_seq"`
	FirstTime   int64  `json:"first_time"` // zero when empty
	LastSeq     uint64 `json:"last_seq"`
	LastTime    int64  `json:"last_time"`
	NumSubjects int    `json:"num_subjects"`
	NumDeleted  uint64 `json:"num_deleted"` // gaps between first and last
	Consumers   int    `json:"consumers"`

	Deleted         []uint64          `json:"deleted,omitempty"`
	Subjects        map[string]uint64 `json:"subjects,omitempty"`
	SubjectsMatched int               `json:"subjects_matched,omitempty"` // before paging
}

// GroupInfo is a stream's Raft group as its leader sees it.
type GroupInfo struct {
	Stream      StreamID      `json:"stream"`
	Leader      string        `json:"leader"` // a node's name; empty when there is none
	LeaderSince int64         `json:"leader_since"`
	Replicas    []ReplicaInfo `json:"replicas"` // the leader included
}

// ReplicaInfo is one member of a stream's group.
type ReplicaInfo struct {
	Node    NodeID        `json:"node"`
	Name    string        `json:"name"`
	Leader  bool          `json:"leader"`
	Online  bool          `json:"online"`
	Current bool          `json:"current"`
	Lag     uint64        `json:"lag"`    // log entries
	Silent  time.Duration `json:"silent"` // since it last answered the leader
	// Joining and Leaving are set while the stream's members are changing.
	Joining bool `json:"joining,omitempty"`
	Leaving bool `json:"leaving,omitempty"`
}

// Position is a place in a consumer's deliveries and in its stream.
type Position struct {
	Consumer uint64 `json:"consumer"`
	Stream   uint64 `json:"stream"`
	Time     int64  `json:"time"` // of the last delivery or ack; zero before any
}

// ConsumerInfo describes a consumer at one moment.
type ConsumerInfo struct {
	Config      ConsumerConfig `json:"config"`
	Created     int64          `json:"created"`
	Delivered   Position       `json:"delivered"`
	AckFloor    Position       `json:"ack_floor"`
	AckPending  int            `json:"ack_pending"`
	Redelivered int            `json:"redelivered"`
	Pending     uint64         `json:"pending"` // messages not yet delivered
	Waiting     int            `json:"waiting"` // pulls
	Group       GroupInfo      `json:"group"`
}

// Lookup finds one message: the last under LastOf, the first under NextOf at or
// after Seq, or else the one at Seq.
type Lookup struct {
	Seq    uint64 `json:"seq,omitempty"`
	LastOf string `json:"last_of,omitempty"`
	NextOf string `json:"next_of,omitempty"`
}
