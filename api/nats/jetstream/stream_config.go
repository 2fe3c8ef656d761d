package jetstream

import (
	"cmp"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// streamConfig is a stream's configuration in JetStream's JSON.
type streamConfig struct {
	Name                 string            `json:"name"`
	Description          string            `json:"description,omitempty"`
	Subjects             []string          `json:"subjects,omitempty"`
	Retention            string            `json:"retention"`
	MaxConsumers         int64             `json:"max_consumers"`
	MaxMsgs              int64             `json:"max_msgs"`
	MaxBytes             int64             `json:"max_bytes"`
	MaxAge               time.Duration     `json:"max_age"`
	MaxMsgsPerSubject    int64             `json:"max_msgs_per_subject"`
	MaxMsgSize           int32             `json:"max_msg_size"`
	Discard              string            `json:"discard"`
	DiscardNewPerSubject bool              `json:"discard_new_per_subject,omitempty"`
	Storage              string            `json:"storage"`
	Replicas             int               `json:"num_replicas"`
	NoAck                bool              `json:"no_ack,omitempty"`
	DuplicateWindow      time.Duration     `json:"duplicate_window,omitempty"`
	Placement            placement         `json:"placement,omitzero"`
	AllowDirect          bool              `json:"allow_direct"`
	DenyDelete           bool              `json:"deny_delete"`
	DenyPurge            bool              `json:"deny_purge"`
	Metadata             map[string]string `json:"metadata,omitempty"`

	Mirror         *source        `json:"mirror,omitempty"`
	MirrorDirect   bool           `json:"mirror_direct"`
	Sources        []source       `json:"sources,omitempty"`
	Transform      *transform     `json:"subject_transform,omitempty"`
	Republish      republish      `json:"republish,omitzero"`
	Compression    string         `json:"compression"`
	PersistMode    string         `json:"persist_mode,omitempty"`
	Sealed         bool           `json:"sealed"`
	FirstSeq       uint64         `json:"first_seq,omitempty"`
	ConsumerLimits consumerLimits `json:"consumer_limits"`
	AllowRollup    bool           `json:"allow_rollup_hdrs"`
	AllowTTL       bool           `json:"allow_msg_ttl"`
	MarkerTTL      time.Duration  `json:"subject_delete_marker_ttl,omitempty"`
	AllowAtomic    bool           `json:"allow_atomic,omitempty"`
	Counters       bool           `json:"allow_msg_counter,omitempty"`
	AllowSchedules bool           `json:"allow_msg_schedules,omitempty"`
	// AllowBatched permits what is refused anyway. "nats bench" sets it on every stream.
	AllowBatched bool `json:"allow_batched,omitempty"`

	// Pedantic belongs to the request: it refuses a value that would be adjusted.
	Pedantic bool `json:"pedantic,omitempty"`
	unbuiltStreamFields
}

// unbuiltStreamFields is for refuseUnbuilt.
type unbuiltStreamFields struct {
	TemplateOwner any `json:"template_owner,omitempty" feature:"stream templates"`
}

type consumerLimits struct {
	InactiveThreshold time.Duration `json:"inactive_threshold,omitempty"`
	MaxAckPending     int           `json:"max_ack_pending,omitempty"`
}

var (
	retentions = map[string]proto.Retention{
		"limits": proto.RetainLimits, "interest": proto.RetainInterest, "workqueue": proto.RetainWorkQueue,
	}
	discardsNew   = map[string]bool{"old": false, "new": true}
	inMemory      = map[string]bool{"file": false, "memory": true}
	compresses    = map[string]bool{"none": false, "s2": true}
	persistsAsync = map[string]bool{"default": false, "async": true}
)

// toEngine translates a configuration whose defaults are filled in.
func (c *streamConfig) toEngine(ownCluster string) (proto.StreamConfig, error) {
	retention, retentionErr := choose("retention", c.Retention, "limits", retentions)
	discardNew, discardErr := choose("discard", c.Discard, "old", discardsNew)
	memory, storageErr := choose("storage", c.Storage, "file", inMemory)
	compress, compressionErr := choose("compression", c.Compression, "none", compresses)
	async, persistErr := choose("persist_mode", c.PersistMode, "default", persistsAsync)
	tags, excludedTags := c.Placement.splitTags()
	out := proto.StreamConfig{
		Name:                 c.Name,
		Description:          c.Description,
		Metadata:             userMetadata(c.Metadata),
		Subjects:             c.Subjects,
		Retention:            retention,
		Replicas:             cmp.Or(c.Replicas, 1),
		Tags:                 tags,
		ExcludedTags:         excludedTags,
		SpreadBy:             c.Metadata[spreadByKey],
		Cluster:              c.Placement.engineCluster(ownCluster),
		MaxMessages:          toLimit(c.MaxMsgs),
		MaxBytes:             toLimit(c.MaxBytes),
		MaxAge:               c.MaxAge,
		MaxMessageSize:       toLimit(int64(c.MaxMsgSize)),
		MaxPerSubject:        toLimit(c.MaxMsgsPerSubject),
		MaxConsumers:         int(max(c.MaxConsumers, 0)),
		DiscardNew:           discardNew,
		DiscardNewPerSubject: c.DiscardNewPerSubject,
		DuplicateWindow:      c.DuplicateWindow,
		DenyDelete:           c.DenyDelete,
		DenyPurge:            c.DenyPurge,
		Memory:               memory,
		AllowDirect:          c.AllowDirect,
		NoAck:                c.NoAck,

		MirrorDirect:          c.MirrorDirect,
		Sources:               convertAll(c.Sources, source.toEngine),
		Transform:             (*proto.Transform)(c.Transform),
		Compress:              compress,
		AsyncPersist:          async,
		Sealed:                c.Sealed,
		FirstSeq:              c.FirstSeq,
		ConsumerIdleLimit:     max(c.ConsumerLimits.InactiveThreshold, 0),
		ConsumerMaxAckPending: max(c.ConsumerLimits.MaxAckPending, 0),
		AllowRollup:           c.AllowRollup,
		AllowTTL:              c.AllowTTL,
		MarkerTTL:             c.MarkerTTL,
		AllowAtomic:           c.AllowAtomic,
		Counters:              c.Counters,
		AllowSchedules:        c.AllowSchedules,
		FastBatches:           c.AllowBatched,
	}
	if c.Mirror != nil {
		out.Mirror = new(c.Mirror.toEngine())
	}
	if r := c.Republish; r != (republish{}) {
		out.Republish = &proto.Republish{Transform: proto.Transform{Source: r.Source, Dest: r.Dest}, HeadersOnly: r.HeadersOnly}
	}
	return out, cmp.Or(retentionErr, discardErr, storageErr, compressionErr, persistErr)
}

func describeStreamConfig(c *proto.StreamConfig) streamConfig {
	out := streamConfig{
		Name:                 c.Name,
		Description:          c.Description,
		Subjects:             c.Subjects,
		Retention:            nameOf(c.Retention, retentions),
		MaxConsumers:         fromLimit(c.MaxConsumers),
		MaxMsgs:              fromLimit(c.MaxMessages),
		MaxBytes:             fromLimit(c.MaxBytes),
		MaxAge:               c.MaxAge,
		MaxMsgsPerSubject:    fromLimit(c.MaxPerSubject),
		MaxMsgSize:           int32(fromLimit(c.MaxMessageSize)),
		Discard:              nameOf(c.DiscardNew, discardsNew),
		DiscardNewPerSubject: c.DiscardNewPerSubject,
		Storage:              nameOf(c.Memory, inMemory),
		Replicas:             c.Replicas,
		NoAck:                c.NoAck,
		DuplicateWindow:      c.DuplicateWindow,
		Placement:            describePlacement(c),
		AllowDirect:          c.AllowDirect,
		DenyDelete:           c.DenyDelete,
		DenyPurge:            c.DenyPurge,
		Metadata:             describeStreamMetadata(c),

		MirrorDirect:   c.MirrorDirect,
		Sources:        convertAll(c.Sources, describeSource),
		Transform:      (*transform)(c.Transform),
		Compression:    nameOf(c.Compress, compresses),
		Sealed:         c.Sealed,
		FirstSeq:       c.FirstSeq,
		ConsumerLimits: consumerLimits{c.ConsumerIdleLimit, c.ConsumerMaxAckPending},
		AllowRollup:    c.AllowRollup,
		AllowTTL:       c.AllowTTL,
		MarkerTTL:      c.MarkerTTL,
		AllowAtomic:    c.AllowAtomic,
		Counters:       c.Counters,
		AllowSchedules: c.AllowSchedules,
		AllowBatched:   c.FastBatches,
	}
	if c.AsyncPersist {
		out.PersistMode = nameOf(true, persistsAsync)
	}
	if c.Mirror != nil {
		out.Mirror = new(describeSource(*c.Mirror))
	}
	if r := c.Republish; r != nil {
		out.Republish = republish{r.Source, r.Dest, r.HeadersOnly}
	}
	return out
}
