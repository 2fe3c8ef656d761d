package schema

import (
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// The values of StreamConfig.Discard: which message goes when a stream is full.
const (
	DiscardOld = "old"
	DiscardNew = "new"
)

// StreamConfig creates a stream, plans its placement, and describes it.
type StreamConfig struct {
	Name            string          `json:"name"`
	Subjects        []string        `json:"subjects"`
	Replicas        int             `json:"replicas"`
	Retention       proto.Retention `json:"retention"`
	MaxMessages     uint64          `json:"max_messages"`
	MaxBytes        uint64          `json:"max_bytes"`
	MaxAge          Duration        `json:"max_age"`
	MaxMessageSize  uint64          `json:"max_message_size"`
	MaxPerSubject   uint64          `json:"max_per_subject"`
	MaxConsumers    int             `json:"max_consumers"`
	Discard         string          `json:"discard"`
	DuplicateWindow Duration        `json:"duplicate_window"`
	Description     string          `json:"description"`
	Tags            []string        `json:"tags"`
	ExcludedTags    []string        `json:"excluded_tags"`
	SpreadBy        string          `json:"spread_by"`
	Cluster         string          `json:"cluster"`

	Compress              bool      `json:"compress,omitempty"`
	FirstSeq              uint64    `json:"first_seq,omitempty"`
	Sealed                bool      `json:"sealed,omitempty"`
	DenyDelete            bool      `json:"deny_delete,omitempty"`
	DenyPurge             bool      `json:"deny_purge,omitempty"`
	AllowDirect           bool      `json:"allow_direct,omitempty"`
	AllowRollup           bool      `json:"allow_rollup,omitempty"`
	AllowTTL              bool      `json:"allow_ttl,omitempty"`
	AllowAtomic           bool      `json:"allow_atomic,omitempty"`
	AllowSchedules        bool      `json:"allow_schedules,omitempty"`
	Counters              bool      `json:"counters,omitempty"`
	MarkerTTL             Duration  `json:"marker_ttl,omitempty"`
	ConsumerIdleLimit     Duration  `json:"consumer_idle_limit,omitempty"`
	ConsumerMaxAckPending int       `json:"consumer_max_ack_pending,omitempty"`
	Transform             Transform `json:"transform,omitzero"`
	Republish             Republish `json:"republish,omitzero"`
	Mirror                Source    `json:"mirror,omitzero"`
	Sources               []Source  `json:"sources,omitempty"`
}

// StreamPatch changes the fields of a StreamConfig that are not nil.
type StreamPatch struct {
	Name            *string          `json:"name,omitempty"` // must be the stream's own
	Subjects        *[]string        `json:"subjects,omitempty"`
	Replicas        *int             `json:"replicas,omitempty"`
	Retention       *proto.Retention `json:"retention,omitempty"`
	MaxMessages     *uint64          `json:"max_messages,omitempty"`
	MaxBytes        *uint64          `json:"max_bytes,omitempty"`
	MaxAge          *Duration        `json:"max_age,omitempty"`
	MaxMessageSize  *uint64          `json:"max_message_size,omitempty"`
	MaxPerSubject   *uint64          `json:"max_per_subject,omitempty"`
	MaxConsumers    *int             `json:"max_consumers,omitempty"`
	Discard         *string          `json:"discard,omitempty"`
	DuplicateWindow *Duration        `json:"duplicate_window,omitempty"`
	Description     *string          `json:"description,omitempty"`
	Tags            *[]string        `json:"tags,omitempty"`
	ExcludedTags    *[]string        `json:"excluded_tags,omitempty"`
	SpreadBy        *string          `json:"spread_by,omitempty"`
	Cluster         *string          `json:"cluster,omitempty"`

	Compress              *bool      `json:"compress,omitempty"`
	FirstSeq              *uint64    `json:"first_seq,omitempty"`
	Sealed                *bool      `json:"sealed,omitempty"`
	DenyDelete            *bool      `json:"deny_delete,omitempty"`
	DenyPurge             *bool      `json:"deny_purge,omitempty"`
	AllowDirect           *bool      `json:"allow_direct,omitempty"`
	AllowRollup           *bool      `json:"allow_rollup,omitempty"`
	AllowTTL              *bool      `json:"allow_ttl,omitempty"`
	AllowAtomic           *bool      `json:"allow_atomic,omitempty"`
	AllowSchedules        *bool      `json:"allow_schedules,omitempty"`
	Counters              *bool      `json:"counters,omitempty"`
	MarkerTTL             *Duration  `json:"marker_ttl,omitempty"`
	ConsumerIdleLimit     *Duration  `json:"consumer_idle_limit,omitempty"`
	ConsumerMaxAckPending *int       `json:"consumer_max_ack_pending,omitempty"`
	Transform             *Transform `json:"transform,omitempty"`
	Republish             *Republish `json:"republish,omitempty"`
	Mirror                *Source    `json:"mirror,omitempty"`
	Sources               *[]Source  `json:"sources,omitempty"`
}

// Transform maps the subjects that match Source. The zero one is none.
type Transform struct {
	Source string `json:"source,omitempty"`
	Dest   string `json:"dest,omitempty"`
}

// Republish sends stored messages on as core messages. The zero one is none.
type Republish struct {
	Source      string `json:"source,omitempty"`
	Dest        string `json:"dest,omitempty"`
	HeadersOnly bool   `json:"headers_only,omitempty"`
}

// Source is a stream to copy from. As a mirror, the zero one is none.
type Source struct {
	Stream     string      `json:"stream,omitempty"`
	StartSeq   uint64      `json:"start_seq,omitempty"`
	StartTime  time.Time   `json:"start_time,omitzero"`
	Filter     string      `json:"filter,omitempty"`
	Transforms []Transform `json:"transforms,omitempty"`
}

// Stream describes a stream. Without a leader, its counts are unknown and zero.
type Stream struct {
	Name      string       `json:"name"`
	Leader    string       `json:"leader"`
	Messages  uint64       `json:"messages"`
	Bytes     uint64       `json:"bytes"`
	FirstSeq  uint64       `json:"first_seq"`
	LastSeq   uint64       `json:"last_seq"`
	Consumers int          `json:"consumers"`
	Moving    bool         `json:"moving"` // its members are changing
	Replicas  []Replica    `json:"replicas"`
	Config    StreamConfig `json:"config"`

	// Restoring streams take no traffic: a restore or an import has not finished.
	// Importing says that it is an import.
	Restoring bool          `json:"restoring,omitempty"`
	Importing bool          `json:"importing,omitempty"`
	Delayed   uint64        `json:"delayed,omitempty"` // of Messages, those that are not yet due
	Outbox    Outbox        `json:"outbox,omitzero"`
	Sources   []SourceState `json:"sources,omitempty"` // the mirror's, or one for each source

	// Queue names the queue that the stream holds, if it holds one, and QueueMode is that queue's.
	Queue     string `json:"queue,omitempty"`
	QueueMode string `json:"queue_mode,omitempty"`
}

// Outbox describes the messages that wait to move to another stream.
type Outbox struct {
	Letters int    `json:"letters"`
	Problem string `json:"problem,omitempty"`
	// Dropped counts the letters whose messages a limit or a user removed while they waited.
	Dropped uint64 `json:"dropped,omitempty"`
}

// SourceState is how far a stream has copied another.
type SourceState struct {
	Stream  string `json:"stream"`
	Seq     uint64 `json:"seq"` // the last one copied
	Lag     uint64 `json:"lag"`
	Problem string `json:"problem,omitempty"`
}

// Replica is one copy of a stream.
type Replica struct {
	Node    string `json:"node"`
	Leader  bool   `json:"leader"`
	Online  bool   `json:"online"`
	Current bool   `json:"current"`
	Lag     uint64 `json:"lag"` // log entries
	Joining bool   `json:"joining"`
	Leaving bool   `json:"leaving"`
}

// Streams lists a tenant's streams, by name.
type Streams struct {
	Streams []Stream `json:"streams"`
	Total   int      `json:"total"` // on all pages
}

// Purge removes the messages under Filter, or all: those below sequence Before
// if that is set, and sparing the newest Keep.
type Purge struct {
	Filter string `json:"filter,omitempty"`
	Before uint64 `json:"before,omitempty"`
	Keep   uint64 `json:"keep,omitempty"`
}

// Purged answers a Purge.
type Purged struct {
	Purged uint64 `json:"purged"`
}

// Move puts a stream on exactly these nodes.
type Move struct {
	Nodes []string `json:"nodes"`
}

// Replace moves one replica off Node, to any node that fits if With is empty.
type Replace struct {
	Node string `json:"node"`
	With string `json:"with,omitempty"`
}
