package jetstream

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/proto/subject"
)

// defaultIdleLimit is JetStream's for an ephemeral consumer.
const defaultIdleLimit = 5 * time.Second

// consumerConfig is a consumer's configuration in JetStream's JSON.
type consumerConfig struct {
	Durable           string            `json:"durable_name,omitempty"`
	Name              string            `json:"name,omitempty"`
	Description       string            `json:"description,omitempty"`
	DeliverPolicy     string            `json:"deliver_policy"`
	StartSeq          uint64            `json:"opt_start_seq,omitempty"`
	StartTime         *time.Time        `json:"opt_start_time,omitempty"`
	AckPolicy         string            `json:"ack_policy"`
	AckWait           time.Duration     `json:"ack_wait,omitempty"`
	MaxDeliver        int64             `json:"max_deliver,omitempty"`
	Backoff           []time.Duration   `json:"backoff,omitempty"`
	Filter            string            `json:"filter_subject,omitempty"`
	Filters           []string          `json:"filter_subjects,omitempty"`
	MaxWaiting        int               `json:"max_waiting,omitempty"`
	MaxAckPending     int               `json:"max_ack_pending,omitempty"`
	MaxBatch          int               `json:"max_batch,omitempty"`
	MaxExpires        time.Duration     `json:"max_expires,omitempty"`
	MaxBytes          int               `json:"max_bytes,omitempty"`
	InactiveThreshold time.Duration     `json:"inactive_threshold,omitempty"`
	Replicas          int               `json:"num_replicas"`
	Memory            bool              `json:"mem_storage,omitempty"`
	Metadata          map[string]string `json:"metadata,omitempty"`
	unbuiltConsumerFields
}

// unbuiltConsumerFields is for refuseUnbuilt.
type unbuiltConsumerFields struct {
	DeliverSubject  any `json:"deliver_subject,omitempty" feature:"push consumers"`
	DeliverGroup    any `json:"deliver_group,omitempty" feature:"push consumers"`
	FlowControl     any `json:"flow_control,omitempty" feature:"push consumers"`
	IdleHeartbeat   any `json:"idle_heartbeat,omitempty" feature:"push consumers"`
	RateLimit       any `json:"rate_limit_bps,omitempty"`
	HeadersOnly     any `json:"headers_only,omitempty"`
	ReplayPolicy    any `json:"replay_policy,omitempty" off:"instant" feature:"replay at the original pace"`
	SampleFrequency any `json:"sample_freq,omitempty" off:"0,0%" feature:"ack sampling"`
	PauseUntil      any `json:"pause_until,omitempty" off:"0001-01-01T00:00:00Z"`
	PriorityGroups  any `json:"priority_groups,omitempty"`
	PriorityPolicy  any `json:"priority_policy,omitempty" off:"none"`
	PriorityTimeout any `json:"priority_timeout,omitempty"`
	Direct          any `json:"direct,omitempty" feature:"mirrors and sources"`
	Sourcing        any `json:"sourcing,omitempty" feature:"mirrors and sources"`
}

var (
	startPolicies = map[string]proto.StartPolicy{
		"all": proto.StartAll, "last": proto.StartLast, "new": proto.StartNew, "by_start_sequence": proto.StartAtSeq,
		"by_start_time": proto.StartAtTime, "last_per_subject": proto.StartLastPerSubject,
	}
	ackPolicies = map[string]proto.AckPolicy{"none": proto.AckNone, "all": proto.AckAll, "explicit": proto.AckExplicit}
)

// toEngine checks a configuration whose name is settled, and fills in defaults.
// What holds for every protocol is left to the engine to check.
func (c *consumerConfig) toEngine() (proto.ConsumerConfig, error) {
	start, startErr := choose("deliver_policy", c.DeliverPolicy, "all", startPolicies)
	ack, ackErr := choose("ack_policy", c.AckPolicy, "none", ackPolicies)
	if err := cmp.Or(c.refuseUnbuilt(), startErr, ackErr, c.checkValues(), c.checkStart(start)); err != nil {
		return proto.ConsumerConfig{}, err
	}
	metadata, _ := userMetadata(c.Metadata)
	out := proto.ConsumerConfig{
		Name:           c.Name,
		Durable:        c.Durable != "",
		Description:    c.Description,
		Metadata:       metadata,
		Filters:        subject.FilterOf(c.Filter),
		Start:          start,
		StartSeq:       c.StartSeq,
		StartTime:      clampedNanos(c.StartTime),
		Ack:            ack,
		AckWait:        c.AckWait,
		MaxDeliver:     toLimit(c.MaxDeliver),
		MaxWaiting:     cmp.Or(max(c.MaxWaiting, 0), jsrules.DefaultMaxWaiting),
		MaxPullBatch:   max(c.MaxBatch, 0),
		MaxPullBytes:   max(c.MaxBytes, 0),
		MaxPullExpires: max(c.MaxExpires, 0),
		IdleLimit:      max(c.InactiveThreshold, 0),
		MaxAckPending:  max(c.MaxAckPending, 0),
		Replicas:       c.Replicas,
		Memory:         c.Memory,
	}
	if len(c.Filters) > 0 {
		out.Filters, out.FilterList = c.Filters, len(c.Filters) == 1
	}
	if ack != proto.AckNone {
		out.AckWait = cmp.Or(c.AckWait, jsrules.DefaultAckWait)
		out.MaxAckPending = max(cmp.Or(c.MaxAckPending, jsrules.DefaultMaxAckPending), 0)
	}
	if len(c.Backoff) > 0 {
		out.Backoff, out.AckWait = c.Backoff, c.Backoff[0]
	}
	if !out.Durable {
		out.IdleLimit = cmp.Or(out.IdleLimit, defaultIdleLimit)
	}
	return out, nil
}

func (c *consumerConfig) refuseUnbuilt() error {
	if c.AckPolicy == "flow_control" {
		return unsupported("ack_policy flow_control (push consumers)")
	}
	for _, key := range slices.Sorted(maps.Keys(c.Metadata)) {
		if strings.HasPrefix(key, ownKeyPrefix) {
			return unsupported("consumer metadata %.100s", key)
		}
	}
	return refuseUnbuilt(c.unbuiltConsumerFields)
}

func (c *consumerConfig) checkValues() error {
	_, metadataBytes := userMetadata(c.Metadata)
	switch {
	case c.Replicas < 0:
		return errNegativeReplicas
	case c.AckWait < 0:
		return errNegativeAckWait
	case len(c.Backoff) > 0 && slices.Min(c.Backoff) <= 0:
		return errBadBackoff
	case c.MaxDeliver > 0 && int64(len(c.Backoff)) > c.MaxDeliver:
		return errBackoffTooLong
	case c.MaxExpires > 0 && c.MaxExpires < time.Millisecond:
		return errMaxExpiresTooSmall
	case c.Filter != "" && len(c.Filters) > 0:
		return errBothFilterFields
	case slices.Contains(c.Filters, ""):
		return errEmptyFilter
	case tooLong(c.Filter) || slices.ContainsFunc(c.Filters, tooLong):
		return errConsumerConfig.saying("a filter subject cannot exceed %d bytes", jsrules.MaxSubjectBytes)
	case len(c.Description) > jsrules.MaxDescriptionBytes:
		return errConsumerDescription.saying("consumer description is longer than %d bytes", jsrules.MaxDescriptionBytes)
	case metadataBytes > maxMetadataBytes:
		return errConsumerMetadata.saying("consumer metadata is larger than %d bytes", maxMetadataBytes)
	}
	return nil
}

func (c *consumerConfig) checkStart(start proto.StartPolicy) error {
	switch {
	case (start == proto.StartAtSeq) != (c.StartSeq != 0):
		return errStartPolicy.saying("opt_start_seq and deliver policy by_start_sequence need each other")
	case (start == proto.StartAtTime) != (c.StartTime != nil):
		return errStartPolicy.saying("opt_start_time and deliver policy by_start_time need each other")
	case start == proto.StartLastPerSubject && c.Filter == "" && len(c.Filters) == 0:
		return errStartPolicy.saying("deliver policy last_per_subject needs a filter subject")
	}
	return nil
}

// checkPedantic refuses the values that toEngine would adjust.
func (c *consumerConfig) checkPedantic() error {
	switch {
	case min(c.MaxDeliver, int64(c.MaxAckPending)) < -1:
		return errPedantic.saying("pedantic mode: max_deliver and max_ack_pending cannot be below -1")
	case min(c.MaxWaiting, c.MaxBatch, c.MaxBytes) < 0, min(c.MaxExpires, c.InactiveThreshold) < 0:
		return errPedantic.saying("pedantic mode: the limits of pulls and inactive_threshold cannot be negative")
	case len(c.Backoff) > 0 && c.Backoff[0] != cmp.Or(c.AckWait, jsrules.DefaultAckWait):
		return errPedantic.saying("pedantic mode: the first backoff must equal ack_wait")
	}
	return nil
}

// clampedNanos maps a time outside the engine's range to the nearest within it.
func clampedNanos(t *time.Time) int64 {
	switch {
	case t == nil || t.Before(time.Unix(0, 0)):
		return 0
	case t.After(time.Unix(0, math.MaxInt64)):
		return math.MaxInt64
	}
	return t.UnixNano()
}

func describeConsumerConfig(c *proto.ConsumerConfig) consumerConfig {
	out := consumerConfig{
		Name:                  c.Name,
		Description:           c.Description,
		DeliverPolicy:         nameOf(c.Start, startPolicies),
		StartSeq:              c.StartSeq,
		AckPolicy:             nameOf(c.Ack, ackPolicies),
		AckWait:               c.AckWait,
		MaxDeliver:            fromLimit(c.MaxDeliver),
		Backoff:               c.Backoff,
		MaxWaiting:            c.MaxWaiting,
		MaxAckPending:         c.MaxAckPending,
		MaxBatch:              c.MaxPullBatch,
		MaxExpires:            c.MaxPullExpires,
		MaxBytes:              c.MaxPullBytes,
		InactiveThreshold:     c.IdleLimit,
		Replicas:              c.Replicas,
		Memory:                c.Memory,
		Metadata:              c.Metadata,
		unbuiltConsumerFields: unbuiltConsumerFields{ReplayPolicy: "instant"},
	}
	if c.Durable {
		out.Durable = c.Name
	}
	if c.Start == proto.StartAtTime {
		out.StartTime = new(time.Unix(0, c.StartTime).UTC())
	}
	if c.Ack != proto.AckNone {
		out.MaxAckPending = int(fromLimit(c.MaxAckPending))
	}
	if len(c.Filters) == 1 && !c.FilterList {
		out.Filter = c.Filters[0]
	} else {
		out.Filters = c.Filters
	}
	return out
}
