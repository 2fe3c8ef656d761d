package admin

import (
	"cmp"
	"math"
	"time"

	"github.com/flotillamq/flotilla/api/admin/schema"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

const usualReplicas = 3

// newStreamConfig fills in defaults.
func newStreamConfig(in schema.StreamConfig, cluster proto.ClusterInfo) (proto.StreamConfig, error) {
	config := proto.StreamConfig{
		Name:            in.Name,
		Description:     in.Description,
		Subjects:        in.Subjects,
		Retention:       cmp.Or(in.Retention, proto.RetainLimits),
		Replicas:        cmp.Or(in.Replicas, defaultReplicas(cluster)),
		Tags:            in.Tags,
		ExcludedTags:    in.ExcludedTags,
		SpreadBy:        in.SpreadBy,
		Cluster:         in.Cluster,
		MaxMessages:     in.MaxMessages,
		MaxBytes:        in.MaxBytes,
		MaxAge:          time.Duration(in.MaxAge),
		MaxMessageSize:  in.MaxMessageSize,
		MaxPerSubject:   in.MaxPerSubject,
		MaxConsumers:    in.MaxConsumers,
		DuplicateWindow: time.Duration(in.DuplicateWindow),
	}
	err := cmp.Or(setDiscard(&config, cmp.Or(in.Discard, schema.DiscardOld)), complete(&config))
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
	set(&config.Description, in.Description)
	set(&config.Subjects, in.Subjects)
	set(&config.Retention, in.Retention)
	set(&config.Replicas, in.Replicas)
	set(&config.Tags, in.Tags)
	set(&config.ExcludedTags, in.ExcludedTags)
	set(&config.SpreadBy, in.SpreadBy)
	set(&config.Cluster, in.Cluster)
	set(&config.MaxMessages, in.MaxMessages)
	set(&config.MaxBytes, in.MaxBytes)
	set(&config.MaxAge, (*time.Duration)(in.MaxAge))
	set(&config.MaxMessageSize, in.MaxMessageSize)
	set(&config.MaxPerSubject, in.MaxPerSubject)
	set(&config.MaxConsumers, in.MaxConsumers)
	if config.MaxAge > 0 { // a window that the patch does not mention follows max_age down
		config.DuplicateWindow = min(config.DuplicateWindow, config.MaxAge)
	}
	set(&config.DuplicateWindow, (*time.Duration)(in.DuplicateWindow))
	if in.Discard != nil {
		if err := setDiscard(&config, *in.Discard); err != nil {
			return config, err
		}
	}
	err := complete(&config)
	return config, err
}

func set[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

func setDiscard(config *proto.StreamConfig, discard string) error {
	if discard != schema.DiscardOld && discard != schema.DiscardNew {
		return badStreamConfig("discard must be %q or %q, not %.100q", schema.DiscardOld, schema.DiscardNew, discard)
	}
	config.DiscardNew = discard == schema.DiscardNew
	return nil
}

// complete fills in the defaults that depend on other fields, and refuses what a
// NATS client could not have set, and so could not read back.
func complete(c *proto.StreamConfig) error {
	if len(c.Subjects) == 0 {
		c.Subjects = []string{c.Name}
	}
	c.DuplicateWindow = cmp.Or(c.DuplicateWindow, jsrules.DefaultDuplicateWindow(c.MaxAge))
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
	return schema.StreamConfig{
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
	}
}
