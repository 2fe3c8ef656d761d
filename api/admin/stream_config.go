package admin

import (
	"cmp"
	"math"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/proto/schema"
)

const usualReplicas = 3

// newStreamConfig fills in defaults.
func newStreamConfig(in schema.StreamConfig, cluster proto.ClusterInfo) (config proto.StreamConfig, err error) {
	in.Retention, in.Discard = cmp.Or(in.Retention, proto.RetainLimits), cmp.Or(in.Discard, schema.DiscardOld)
	in.Replicas = cmp.Or(in.Replicas, defaultReplicas(cluster))
	err = applyStreamConfig(&config, &in)
	return config, err
}

// defaultReplicas counts offline nodes too: an outage must not quietly make a
// stream less durable for life.
func defaultReplicas(cluster proto.ClusterInfo) int {
	staying := 0
	for _, n := range cluster.Nodes {
		if !n.Draining {
			staying++
		}
	}
	return min(max(staying, 1), usualReplicas)
}

// patchStreamConfig keeps all that the patch leaves out, including the settings
// that only another front door can make.
func patchStreamConfig(config proto.StreamConfig, in schema.StreamPatch) (proto.StreamConfig, error) {
	if in.Name != nil && *in.Name != config.Name {
		return config, badStreamConfig("name cannot be changed")
	}
	settings := describeStreamConfig(&config)
	overlay(&settings, in)
	if in.DuplicateWindow == nil && settings.MaxAge > 0 && config.Queue == nil { // it follows max_age down
		settings.DuplicateWindow = min(settings.DuplicateWindow, settings.MaxAge)
	}
	err := applyStreamConfig(&config, &settings)
	return config, err
}

// applyStreamConfig undoes describeStreamConfig.
func applyStreamConfig(c *proto.StreamConfig, in *schema.StreamConfig) error {
	if in.Discard != schema.DiscardOld && in.Discard != schema.DiscardNew {
		return badStreamConfig("discard must be %q or %q, not %.100q", schema.DiscardOld, schema.DiscardNew, in.Discard)
	}
	c.Name, c.Description, c.Subjects, c.Retention = in.Name, in.Description, in.Subjects, in.Retention
	c.Replicas, c.Tags, c.ExcludedTags, c.SpreadBy, c.Cluster = in.Replicas, in.Tags, in.ExcludedTags, in.SpreadBy, in.Cluster

	c.MaxMessages, c.MaxBytes, c.MaxPerSubject, c.MaxAge = in.MaxMessages, in.MaxBytes, in.MaxPerSubject, time.Duration(in.MaxAge)
	c.MaxMessageSize, c.DiscardNew, c.DuplicateWindow = in.MaxMessageSize, in.Discard == schema.DiscardNew, time.Duration(in.DuplicateWindow)
	c.MaxConsumers, c.ConsumerMaxAckPending, c.ConsumerIdleLimit = in.MaxConsumers, in.ConsumerMaxAckPending, time.Duration(in.ConsumerIdleLimit)

	c.Compress, c.FirstSeq, c.Counters, c.MarkerTTL = in.Compress, in.FirstSeq, in.Counters, time.Duration(in.MarkerTTL)
	c.Sealed, c.DenyDelete, c.DenyPurge, c.AllowDirect = in.Sealed, in.DenyDelete, in.DenyPurge, in.AllowDirect
	c.AllowRollup, c.AllowTTL, c.AllowAtomic, c.AllowSchedules = in.AllowRollup, in.AllowTTL, in.AllowAtomic, in.AllowSchedules
	if err := applyRouting(c, in); err != nil {
		return err
	}
	return complete(c)
}

// complete fills in the defaults that depend on other fields, and refuses what a
// NATS client could not have set, and so could not read back.
func complete(c *proto.StreamConfig) error {
	if len(c.Origins()) == 0 && c.Queue == nil { // a window would make a queue exactly-once
		c.DuplicateWindow = cmp.Or(c.DuplicateWindow, jsrules.DefaultDuplicateWindow(c.MaxAge))
		if len(c.Subjects) == 0 {
			c.Subjects = []string{c.Name}
		}
	}
	if len(c.Description) > jsrules.MaxDescriptionBytes {
		return badStreamConfig("description cannot exceed %d bytes", jsrules.MaxDescriptionBytes)
	}
	return cmp.Or(
		checkWindow("max_age", c.MaxAge), checkWindow("duplicate_window", c.DuplicateWindow),
		checkLimit("max_messages", c.MaxMessages, math.MaxInt64), checkLimit("max_bytes", c.MaxBytes, math.MaxInt64),
		checkLimit("max_per_subject", c.MaxPerSubject, math.MaxInt64), checkLimit("max_message_size", c.MaxMessageSize, math.MaxInt32),
		c.Validate(), jsrules.CheckSubjects(c.Subjects, c.NoAck),
	)
}

func checkWindow(field string, window time.Duration) error {
	if window != 0 && window < jsrules.ShortestWindow {
		return badStreamConfig("%s must be at least %v", field, jsrules.ShortestWindow)
	}
	return nil
}

func checkLimit(field string, limit, most uint64) error {
	if limit > most {
		return badStreamConfig("%s cannot exceed %d; 0 is no limit", field, most)
	}
	return nil
}

func badStreamConfig(format string, args ...any) error {
	return proto.Errorf(proto.CodeStreamConfig, format, args...)
}

func describeStreamConfig(c *proto.StreamConfig) schema.StreamConfig {
	discard := schema.DiscardOld
	if c.DiscardNew {
		discard = schema.DiscardNew
	}
	out := schema.StreamConfig{
		Name:            c.Name,
		Description:     c.Description,
		Subjects:        orEmpty(c.Subjects),
		Retention:       c.Retention,
		Replicas:        c.Replicas,
		Tags:            orEmpty(c.Tags),
		ExcludedTags:    orEmpty(c.ExcludedTags),
		SpreadBy:        c.SpreadBy,
		Cluster:         c.Cluster,
		MaxMessages:     c.MaxMessages,
		MaxBytes:        c.MaxBytes,
		MaxAge:          schema.Duration(c.MaxAge),
		MaxMessageSize:  c.MaxMessageSize,
		MaxPerSubject:   c.MaxPerSubject,
		MaxConsumers:    c.MaxConsumers,
		Discard:         discard,
		DuplicateWindow: schema.Duration(c.DuplicateWindow),

		Compress:              c.Compress,
		FirstSeq:              c.FirstSeq,
		Sealed:                c.Sealed,
		DenyDelete:            c.DenyDelete,
		DenyPurge:             c.DenyPurge,
		AllowDirect:           c.AllowDirect,
		AllowRollup:           c.AllowRollup,
		AllowTTL:              c.AllowTTL,
		AllowAtomic:           c.AllowAtomic,
		AllowSchedules:        c.AllowSchedules,
		Counters:              c.Counters,
		MarkerTTL:             schema.Duration(c.MarkerTTL),
		ConsumerIdleLimit:     schema.Duration(c.ConsumerIdleLimit),
		ConsumerMaxAckPending: c.ConsumerMaxAckPending,
	}
	describeRouting(&out, c)
	return out
}
