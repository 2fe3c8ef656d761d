package jetstream

import (
	"cmp"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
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
	// Pedantic belongs to the request: it refuses a value that would be adjusted.
	Pedantic bool `json:"pedantic,omitempty"`
	unbuiltStreamFields
}

// unbuiltStreamFields is for refuseUnbuilt.
type unbuiltStreamFields struct {
	Mirror           any `json:"mirror,omitempty"`
	MirrorDirect     any `json:"mirror_direct,omitempty"`
	Sources          any `json:"sources,omitempty"`
	Republish        any `json:"republish,omitempty"`
	SubjectTransform any `json:"subject_transform,omitempty"`
	Compression      any `json:"compression,omitempty" off:"none"`
	Sealed           any `json:"sealed,omitempty"`
	FirstSeq         any `json:"first_seq,omitempty"`
	ConsumerLimits   any `json:"consumer_limits,omitempty"`
	AllowRollup      any `json:"allow_rollup_hdrs,omitempty" feature:"rollups, key-value and object stores"`
	AllowTTL         any `json:"allow_msg_ttl,omitempty"`
	MarkerTTL        any `json:"subject_delete_marker_ttl,omitempty"`
	AllowAtomic      any `json:"allow_atomic,omitempty" feature:"batch publishing"`
	AllowBatched     any `json:"allow_batched,omitempty" feature:"batch publishing"`
	AllowCounter     any `json:"allow_msg_counter,omitempty"`
	AllowSchedules   any `json:"allow_msg_schedules,omitempty"`
	PersistMode      any `json:"persist_mode,omitempty" off:"default"`
	TemplateOwner    any `json:"template_owner,omitempty"`
}

var (
	retentions = map[string]proto.Retention{
		"limits": proto.RetainLimits, "interest": proto.RetainInterest, "workqueue": proto.RetainWorkQueue,
	}
	discardsNew = map[string]bool{"old": false, "new": true}
	inMemory    = map[string]bool{"file": false, "memory": true}
)

// parse checks the configuration of the named stream, and fills in defaults. What
// holds for every protocol is left to the engine to check.
func (c *streamConfig) parse(name string) (proto.StreamConfig, error) {
	if c.Name = cmp.Or(c.Name, name); c.Name != name {
		return proto.StreamConfig{}, errStreamMismatch
	}
	if len(c.Subjects) == 0 {
		c.Subjects = []string{c.Name}
	}
	err := cmp.Or(refuseUnbuilt(c.unbuiltStreamFields), c.checkValues(), c.checkPlacement(), jsrules.CheckSubjects(c.Subjects, c.NoAck))
	if err != nil {
		return proto.StreamConfig{}, err
	}
	return c.toEngine()
}

func (c *streamConfig) checkValues() error {
	tooShort := func(d time.Duration) bool { return d > 0 && d < jsrules.ShortestWindow }
	_, metadataBytes := userMetadata(c.Metadata)
	switch {
	case c.Replicas < 0:
		return errNegativeReplicas
	case len(c.Description) > jsrules.MaxDescriptionBytes:
		return errStreamConfig.saying("stream description is longer than %d bytes", jsrules.MaxDescriptionBytes)
	case metadataBytes > maxMetadataBytes:
		return errStreamConfig.saying("stream metadata is larger than %d bytes", maxMetadataBytes)
	case tooShort(c.MaxAge), tooShort(c.DuplicateWindow):
		return errStreamConfig.saying("max_age and duplicate_window are in nanoseconds, and must be at least %v", jsrules.ShortestWindow)
	case c.Pedantic && min(c.MaxConsumers, c.MaxMsgs, c.MaxBytes, c.MaxMsgsPerSubject, int64(c.MaxMsgSize)) < -1:
		return errPedantic.saying("pedantic mode: a limit cannot be below -1")
	case c.Pedantic && c.DuplicateWindow == 0 && c.MaxAge > 0 && c.MaxAge < jsrules.DefaultDuplicateWindow(0):
		return errPedantic.saying("pedantic mode: the default duplicate window is longer than max_age")
	}
	return nil
}

func (c *streamConfig) toEngine() (proto.StreamConfig, error) {
	retention, retentionErr := choose("retention", c.Retention, "limits", retentions)
	discardNew, discardErr := choose("discard", c.Discard, "old", discardsNew)
	memory, storageErr := choose("storage", c.Storage, "file", inMemory)
	metadata, _ := userMetadata(c.Metadata)
	delete(metadata, spreadByKey)
	tags, excludedTags := c.Placement.splitTags()
	return proto.StreamConfig{
		Name:                 c.Name,
		Description:          c.Description,
		Metadata:             metadata,
		Subjects:             c.Subjects,
		Retention:            retention,
		Replicas:             cmp.Or(c.Replicas, 1),
		Tags:                 tags,
		ExcludedTags:         excludedTags,
		SpreadBy:             c.Metadata[spreadByKey],
		Cluster:              c.Placement.engineCluster(),
		MaxMessages:          toLimit(c.MaxMsgs),
		MaxBytes:             toLimit(c.MaxBytes),
		MaxAge:               c.MaxAge,
		MaxMessageSize:       toLimit(int64(c.MaxMsgSize)),
		MaxPerSubject:        toLimit(c.MaxMsgsPerSubject),
		MaxConsumers:         int(max(c.MaxConsumers, 0)),
		DiscardNew:           discardNew,
		DiscardNewPerSubject: c.DiscardNewPerSubject,
		DuplicateWindow:      cmp.Or(c.DuplicateWindow, jsrules.DefaultDuplicateWindow(c.MaxAge)),
		DenyDelete:           c.DenyDelete,
		DenyPurge:            c.DenyPurge,
		Memory:               memory,
		AllowDirect:          c.AllowDirect,
		NoAck:                c.NoAck,
	}, cmp.Or(retentionErr, discardErr, storageErr)
}

func describeStreamConfig(c *proto.StreamConfig) streamConfig {
	return streamConfig{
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
		Metadata:             describeMetadata(c),
		// Clients expect to find these.
		unbuiltStreamFields: unbuiltStreamFields{
			Compression: "none", Sealed: false, AllowRollup: false, MirrorDirect: false, ConsumerLimits: struct{}{},
		},
	}
}
