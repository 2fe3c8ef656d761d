package jetstream

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

// defaultIdleLimit is JetStream's for an ephemeral consumer.
const defaultIdleLimit = 5 * time.Second

// ParseConsumerConfig translates from JetStream's JSON the configuration of a named
// consumer of the stream.
func ParseConsumerConfig(text []byte, stream *proto.StreamConfig) (proto.ConsumerConfig, error) {
	var in consumerConfig
	if err := decode(text, &in); err != nil {
		return proto.ConsumerConfig{}, err
	}
	in.Name = cmp.Or(in.Durable, in.Name)
	config, err := in.parse(stream)
	return config, cmp.Or(err, config.Validate(stream, &config))
}

// parse fills in the defaults of a configuration whose name is settled, and checks it.
func (c *consumerConfig) parse(stream *proto.StreamConfig) (proto.ConsumerConfig, error) {
	c.fillDefaults(stream)
	config, err := c.toEngine()
	return config, cmp.Or(c.refuseUnbuilt(), err, c.checkValues(), c.checkStart(config.Start))
}

func (c *consumerConfig) acks() bool {
	return ackPolicies[cmp.Or(c.AckPolicy, "none")] != proto.AckNone
}

func (c *consumerConfig) fillDefaults(stream *proto.StreamConfig) {
	pulled := c.DeliverSubject == ""
	if pulled {
		c.MaxWaiting = cmp.Or(max(c.MaxWaiting, 0), jsrules.DefaultMaxWaiting)
	}
	if pulled || c.acks() { // a push consumer without acks may have no such limit
		c.MaxAckPending = cmp.Or(c.MaxAckPending, stream.ConsumerMaxAckPending)
	}
	if c.acks() {
		c.AckWait = cmp.Or(c.AckWait, jsrules.DefaultAckWait)
		c.MaxAckPending = cmp.Or(c.MaxAckPending, jsrules.DefaultMaxAckPending)
	}
	if len(c.Backoff) > 0 {
		c.AckWait = c.Backoff[0]
	}
	c.InactiveThreshold = cmp.Or(max(c.InactiveThreshold, 0), stream.ConsumerIdleLimit)
	if c.Durable == "" {
		c.InactiveThreshold = cmp.Or(c.InactiveThreshold, defaultIdleLimit)
	}
	if priorityPolicies[c.PriorityPolicy] == proto.PriorityPinned {
		c.PinTTL = cmp.Or(max(c.PinTTL, 0), jsrules.DefaultPinTTL)
	}
}

func (c *consumerConfig) refuseUnbuilt() error {
	if c.AckPolicy == "flow_control" {
		return unsupported("ack_policy flow_control")
	}
	return cmp.Or(refuseUnbuilt(c.unbuiltConsumerFields), refuseUnknownKeys(c.Metadata, deadLetterKey, orderByKey))
}

// checkValues has the rules that are JetStream's rather than the engine's.
func (c *consumerConfig) checkValues() error {
	switch {
	case c.Replicas < 0:
		return errNegativeReplicas
	case len(c.Backoff) > 0 && slices.Min(c.Backoff) <= 0:
		return errBadBackoff
	case c.AckWait < 0:
		return errNegativeAckWait
	case c.MaxDeliver > 0 && int64(len(c.Backoff)) > c.MaxDeliver:
		return errBackoffTooLong
	case len(c.Description) > jsrules.MaxDescriptionBytes:
		return errConsumerDescription.saying("consumer description is too long, maximum allowed is %d", jsrules.MaxDescriptionBytes)
	case jsrules.Reserved(c.DeliverSubject):
		return errBadDeliverSubject
	case c.MaxExpires > 0 && c.MaxExpires < time.Millisecond:
		return errMaxExpiresTooSmall
	case c.Filter != "" && len(c.Filters) > 0:
		return errBothFilterFields
	case slices.Contains(c.Filters, ""):
		return errEmptyFilter
	case tooLong(c.Filter) || slices.ContainsFunc(c.Filters, tooLong):
		return errConsumerConfig.saying("a filter subject cannot exceed %d bytes", jsrules.MaxSubjectBytes)
	case metadataTooLarge(c.Metadata):
		return errConsumerMetadata.saying("consumer metadata exceeds maximum size of %dKB", maxMetadataBytes>>10)
	}
	return nil
}

func (c *consumerConfig) checkStart(start proto.StartPolicy) error {
	var fault string
	switch {
	case start == proto.StartAtSeq && c.StartSeq == 0:
		fault = "start sequence is not set"
	case start == proto.StartAtTime && c.StartTime == nil:
		fault = "start time is not set"
	case start == proto.StartAtTime && c.StartSeq != 0:
		fault = "start start sequence is also set" // as nats-server words it
	case start != proto.StartAtSeq && c.StartSeq != 0:
		fault = "start sequence is also set"
	case start != proto.StartAtTime && c.StartTime != nil:
		fault = "start time is also set"
	case start == proto.StartLastPerSubject && c.Filter == "" && len(c.Filters) == 0:
		fault = "filter subject is not set"
	default:
		return nil
	}
	policy := strings.ReplaceAll(nameOf(start, startPolicies), "_", " ")
	return errStartPolicy.saying("consumer delivery policy is deliver %s, but optional %s", policy, fault)
}

// checkPedantic refuses the values that parse would adjust.
func (c *consumerConfig) checkPedantic(stream *proto.StreamConfig) error {
	for _, field := range []struct {
		name  string
		value int64
	}{
		{"max_waiting", int64(c.MaxWaiting)}, {"max_batch", int64(c.MaxBatch)}, {"max_expires", int64(c.MaxExpires)},
		{"max_bytes", int64(c.MaxBytes)}, {"idle_heartbeat", int64(c.Heartbeat)},
		{"inactive_threshold", int64(c.InactiveThreshold)}, {"priority_timeout", int64(c.PinTTL)},
	} {
		if field.value < 0 {
			return pedantic(field.name + " must not be negative")
		}
	}
	switch {
	case c.MaxDeliver < -1:
		return pedantic("max_deliver must be set to -1")
	case c.MaxAckPending < -1:
		return pedantic("max_ack_pending must be set to -1")
	case len(c.Backoff) > 0 && c.Backoff[0] != cmp.Or(c.AckWait, jsrules.DefaultAckWait):
		return pedantic("first backoff value has to equal batch AckWait")
	case c.MaxAckPending == 0 && stream.ConsumerMaxAckPending > 0:
		return pedantic("max_ack_pending must be set if it's configured in stream limits")
	case c.InactiveThreshold == 0 && stream.ConsumerIdleLimit > 0:
		return pedantic("inactive_threshold must be set if it's configured in stream limits")
	}
	return nil
}
