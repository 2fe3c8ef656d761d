package proto

import (
	"time"

	"github.com/flotillamq/flotilla/proto/subject"
)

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

	Delayed uint64      `json:"delayed,omitempty"` // of Messages, those that are not yet due
	Outbox  OutboxState `json:"outbox,omitzero"`
	// Sources has one for each of the configuration's Origins, in that order.
	Sources []SourceState `json:"sources,omitempty"`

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
	// Delayed messages are not in Pending until they are due. DeadLetters wait in the
	// outbox, and are in AckPending until they have left it.
	Delayed     uint64 `json:"delayed,omitempty"`
	DeadLetters int    `json:"dead_letters,omitempty"`
	// Pins has one for each priority group.
	Pins  []Pin     `json:"pins,omitempty"`
	Group GroupInfo `json:"group"`
}

// Pin is the client that a priority group is pinned to. ID is empty for none.
type Pin struct {
	Group string `json:"group"`
	ID    string `json:"id,omitempty"`
	Since int64  `json:"since,omitempty"`
}

// Lookup finds one message: the last under LastOf, the first under NextOf at or
// after Seq, or else the one at Seq. Time, if set, stands for Seq, and finds the
// first that was stored no earlier.
type Lookup struct {
	Seq    uint64 `json:"seq,omitempty"`
	LastOf string `json:"last_of,omitempty"`
	NextOf string `json:"next_of,omitempty"`
	Time   int64  `json:"time,omitempty"`
}

// Scan reads a run of messages, in order of sequence.
type Scan struct {
	Filter   subject.Filter `json:"filter,omitempty"`
	From     uint64         `json:"from,omitempty"`
	FromTime int64          `json:"from_time,omitempty"`
	// LastPerSubject takes each subject's last message up to UpTo or UpToTime, or the
	// end. It is refused with CodeTooManyResults beyond MaxScanSubjects.
	LastPerSubject bool   `json:"last_per_subject,omitempty"`
	UpTo           uint64 `json:"up_to,omitempty"`
	UpToTime       int64  `json:"up_to_time,omitempty"`
	// The run ends at Limit messages, or with the one that brings their sizes to
	// MaxBytes. That is MaxScanBytes at most.
	Limit    int `json:"limit,omitempty"`
	MaxBytes int `json:"max_bytes,omitempty"`
}

// Bounds on a Scan.
const (
	MaxScanSubjects = 1024
	MaxScanBytes    = 4 << 20
)

// Run is what a Scan found.
type Run struct {
	Messages []Stored `json:"messages,omitempty"`
	Pending  uint64   `json:"pending,omitempty"` // the matches behind them
	UpTo     uint64   `json:"up_to,omitempty"`   // what LastPerSubject went up to
}
