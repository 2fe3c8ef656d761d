package jetstream

import (
	"cmp"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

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

	DeliverSubject string        `json:"deliver_subject,omitempty"`
	DeliverGroup   string        `json:"deliver_group,omitempty"`
	FlowControl    bool          `json:"flow_control,omitempty"`
	Heartbeat      time.Duration `json:"idle_heartbeat,omitempty"`
	RateLimit      uint64        `json:"rate_limit_bps,omitempty"`
	HeadersOnly    bool          `json:"headers_only,omitempty"`
	ReplayPolicy   string        `json:"replay_policy"`
	SampleRate     string        `json:"sample_freq,omitempty"`
	PauseUntil     *time.Time    `json:"pause_until,omitempty"`
	Groups         []string      `json:"priority_groups,omitempty"`
	PriorityPolicy string        `json:"priority_policy,omitempty"`
	PinTTL         time.Duration `json:"priority_timeout,omitempty"`
	unbuiltConsumerFields
}

// unbuiltConsumerFields is for refuseUnbuilt.
type unbuiltConsumerFields struct {
	Direct   any `json:"direct,omitempty" feature:"consumers for another server's mirrors and sources"`
	Sourcing any `json:"sourcing,omitempty" feature:"consumers for another server's mirrors and sources"`
}

var (
	startPolicies = map[string]proto.StartPolicy{
		"all": proto.StartAll, "last": proto.StartLast, "new": proto.StartNew, "by_start_sequence": proto.StartAtSeq,
		"by_start_time": proto.StartAtTime, "last_per_subject": proto.StartLastPerSubject,
	}
	ackPolicies = map[string]proto.AckPolicy{"none": proto.AckNone, "all": proto.AckAll, "explicit": proto.AckExplicit}
	replays     = map[string]bool{"instant": false, "original": true}
)

// toEngine translates a configuration whose name is settled and whose defaults are filled in.
func (c *consumerConfig) toEngine() (proto.ConsumerConfig, error) {
	start, startErr := choose("deliver_policy", c.DeliverPolicy, "all", startPolicies)
	ack, ackErr := choose("ack_policy", c.AckPolicy, "none", ackPolicies)
	replay, replayErr := choose("replay_policy", c.ReplayPolicy, "instant", replays)
	priority, priorityErr := choose("priority_policy", c.PriorityPolicy, "none", priorityPolicies)
	out := proto.ConsumerConfig{
		Name:           c.Name,
		Durable:        c.Durable != "",
		Description:    c.Description,
		Metadata:       userMetadata(c.Metadata),
		Filters:        subject.FilterOf(c.Filter),
		Start:          start,
		StartSeq:       c.StartSeq,
		StartTime:      clampedNanos(c.StartTime),
		Ack:            ack,
		AckWait:        c.AckWait,
		Backoff:        c.Backoff,
		MaxDeliver:     toLimit(c.MaxDeliver),
		MaxWaiting:     max(c.MaxWaiting, 0),
		MaxPullBatch:   max(c.MaxBatch, 0),
		MaxPullBytes:   max(c.MaxBytes, 0),
		MaxPullExpires: max(c.MaxExpires, 0),
		IdleLimit:      max(c.InactiveThreshold, 0),
		MaxAckPending:  max(c.MaxAckPending, 0),
		Replicas:       c.Replicas,
		Memory:         c.Memory,

		DeliverTo:    c.DeliverSubject,
		DeliverGroup: c.DeliverGroup,
		FlowControl:  c.FlowControl,
		Heartbeat:    max(c.Heartbeat, 0),
		RateLimit:    c.RateLimit,
		HeadersOnly:  c.HeadersOnly,
		Replay:       replay,
		SampleRate:   c.SampleRate,
		PauseUntil:   clampedNanos(c.PauseUntil),
		Groups:       c.Groups,
		Priority:     priority,
		PinTTL:       max(c.PinTTL, 0),
		DeadLetter:   c.Metadata[deadLetterKey],
	}
	out.OrderBy, out.OrderHeader = parseOrderBy(c.Metadata[orderByKey])
	if len(c.Filters) > 0 {
		out.Filters, out.FilterList = c.Filters, len(c.Filters) == 1
	}
	return out, cmp.Or(startErr, ackErr, replayErr, priorityErr)
}

func describeConsumerConfig(c *proto.ConsumerConfig) consumerConfig {
	out := consumerConfig{
		Name:              c.Name,
		Description:       c.Description,
		DeliverPolicy:     nameOf(c.Start, startPolicies),
		StartSeq:          c.StartSeq,
		AckPolicy:         nameOf(c.Ack, ackPolicies),
		AckWait:           c.AckWait,
		MaxDeliver:        fromLimit(c.MaxDeliver),
		Backoff:           c.Backoff,
		MaxWaiting:        c.MaxWaiting,
		MaxAckPending:     c.MaxAckPending,
		MaxBatch:          c.MaxPullBatch,
		MaxExpires:        c.MaxPullExpires,
		MaxBytes:          c.MaxPullBytes,
		InactiveThreshold: c.IdleLimit,
		Replicas:          c.Replicas,
		Memory:            c.Memory,
		Metadata:          describeConsumerMetadata(c),

		DeliverSubject: c.DeliverTo,
		DeliverGroup:   c.DeliverGroup,
		FlowControl:    c.FlowControl,
		Heartbeat:      c.Heartbeat,
		RateLimit:      c.RateLimit,
		HeadersOnly:    c.HeadersOnly,
		ReplayPolicy:   nameOf(c.Replay, replays),
		SampleRate:     c.SampleRate,
		PauseUntil:     optionalTime(c.PauseUntil),
		Groups:         c.Groups,
		PinTTL:         c.PinTTL,
	}
	if c.Priority != proto.PriorityNone {
		out.PriorityPolicy = nameOf(c.Priority, priorityPolicies)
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
