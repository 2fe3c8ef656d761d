package proto

import (
	"bytes"
	"iter"
	"time"

	"github.com/flotillamq/flotilla/proto/subject"
)

// StartPolicy says where in the stream a new consumer begins.
type StartPolicy string

// The start policies.
const (
	StartAll            StartPolicy = "all"
	StartLast           StartPolicy = "last"
	StartNew            StartPolicy = "new"
	StartAtSeq          StartPolicy = "sequence"
	StartAtTime         StartPolicy = "time"
	StartLastPerSubject StartPolicy = "last_per_subject"
)

// AckPolicy says what settles a delivery.
type AckPolicy string

// The ack policies.
const (
	AckNone     AckPolicy = "none"
	AckAll      AckPolicy = "all" // an ack settles every earlier delivery too
	AckExplicit AckPolicy = "explicit"
)

// OrderBy says what a message's ordering key is. One without a key keeps no order.
type OrderBy string

// The sources of a key.
const (
	Unordered      OrderBy = ""
	OrderBySubject OrderBy = "subject"
	OrderByHeader  OrderBy = "header"
	OrderByKey     OrderBy = "key" // Message.OrderKey
)

// PriorityPolicy says which waiting pulls are served.
type PriorityPolicy string

// The priority policies.
const (
	PriorityNone     PriorityPolicy = ""         // all, in turn
	PriorityOverflow PriorityPolicy = "overflow" // those whose thresholds are met
	PriorityPinned   PriorityPolicy = "pinned"   // one client's, until it falls silent
	PriorityRanked   PriorityPolicy = "ranked"   // those of the lowest Rank
)

// ConsumerConfig is a consumer's configuration, with every default filled in
// by the front door.
type ConsumerConfig struct {
	Name        string            `json:"name"`
	Durable     bool              `json:"durable,omitempty"`
	Description string            `json:"description,omitempty"`
	Metadata    map[string]string `json:"metadata,omitempty"`
	Filters     subject.Filter    `json:"filters,omitempty"`

	Start     StartPolicy `json:"start"`
	StartSeq  uint64      `json:"start_seq,omitempty"`
	StartTime int64       `json:"start_time,omitempty"`

	Ack     AckPolicy     `json:"ack"`
	AckWait time.Duration `json:"ack_wait,omitempty"`
	// Backoff replaces AckWait, delivery by delivery. Its last value repeats.
	Backoff       []time.Duration `json:"backoff,omitempty"`
	MaxDeliver    uint64          `json:"max_deliver,omitempty"`
	MaxAckPending int             `json:"max_ack_pending,omitempty"`

	MaxWaiting     int           `json:"max_waiting,omitempty"`
	MaxPullBatch   int           `json:"max_pull_batch,omitempty"`
	MaxPullBytes   int           `json:"max_pull_bytes,omitempty"`
	MaxPullExpires time.Duration `json:"max_pull_expires,omitempty"`
	// IdleLimit removes the consumer after that long without a pull or an ack.
	IdleLimit time.Duration `json:"idle_limit,omitempty"`

	// DeadLetter is a subject prefix. A message that runs out of deliveries, is
	// terminated or passes its TTL moves there, and then counts as acknowledged.
	DeadLetter string `json:"dead_letter,omitempty"`
	// OrderBy lets each key have one message out at a time. OrderHeader goes with OrderByHeader.
	OrderBy     OrderBy `json:"order_by,omitempty"`
	OrderHeader string  `json:"order_header,omitempty"`

	// PauseUntil holds deliveries back. Only creation and PauseOnly set it.
	PauseUntil  int64 `json:"pause_until,omitempty"`
	HeadersOnly bool  `json:"headers_only,omitempty"`
	// Replay sends the messages that are older than the consumer at their original pace.
	Replay    bool   `json:"replay,omitempty"`
	RateLimit uint64 `json:"rate_limit,omitempty"` // bits a second
	// SampleRate is the client's text for the share of acks to report, such as "30%".
	SampleRate string `json:"sample_rate,omitempty"`

	// Priority picks among the waiting pulls, each of which must name one of Groups.
	Priority PriorityPolicy `json:"priority,omitempty"`
	Groups   []string       `json:"groups,omitempty"`
	// PinTTL is how long a pinned client may go without a pull.
	PinTTL time.Duration `json:"pin_ttl,omitempty"`

	// DeliverTo makes it a push consumer: the leader's node pulls from it, and sends
	// core messages to that subject. The other three are for that sender.
	DeliverTo    string        `json:"deliver_to,omitempty"`
	DeliverGroup string        `json:"deliver_group,omitempty"`
	FlowControl  bool          `json:"flow_control,omitempty"`
	Heartbeat    time.Duration `json:"heartbeat,omitempty"`

	// Relay marks the ephemeral consumer through which another stream copies this one.
	// It is not listed or counted, and gets delayed messages at once. Each put starts
	// it afresh, and settles what it had out from before its new start.
	Relay bool `json:"relay,omitempty"`

	// These are only kept for the client to read back. A consumer's state always
	// lives with its stream, on every replica.
	Replicas   int  `json:"replicas,omitempty"`
	Memory     bool `json:"memory,omitempty"`
	FilterList bool `json:"filter_list,omitempty"` // a lone filter was given as a list
}

// PutMode says whether putting a consumer may create it, update it or both.
type PutMode string

// The put modes.
const (
	CreateOrUpdate PutMode = ""
	CreateOnly     PutMode = "create"
	UpdateOnly     PutMode = "update"
	PauseOnly      PutMode = "pause" // an update of PauseUntil alone
)

// Resolve returns the put that p amounts to, given the consumer of that name or
// nil. Its mode is not PauseOnly.
func (p PutConsumer) Resolve(old *ConsumerConfig) PutConsumer {
	pausing, until := p.Mode == PauseOnly, p.Config.PauseUntil
	if pausing {
		p.Mode = UpdateOnly
	}
	switch {
	case old == nil:
	case pausing:
		p.Config = *old
		p.Config.PauseUntil = until
	default:
		p.Config.PauseUntil = old.PauseUntil
	}
	return p
}

// Equal reports whether two configurations mean the same.
func (c *ConsumerConfig) Equal(other *ConsumerConfig) bool {
	return bytes.Equal(Encode(c), Encode(other))
}

// BearingOn yields those of a stream's consumers that Admit must see to decide on a name. Mostly
// that is only the one that has the name, so that a new consumer costs the same beside thousands.
func BearingOn[C any](name string, stream *StreamConfig, byName map[string]*C, configOf func(*C) *ConsumerConfig) iter.Seq[*ConsumerConfig] {
	return func(yield func(*ConsumerConfig) bool) {
		mayBeFull := stream.MaxConsumers > 0 && len(byName) >= stream.MaxConsumers
		if stream.Retention != RetainWorkQueue && !mayBeFull {
			if c := byName[name]; c != nil {
				yield(configOf(c))
			}
			return
		}
		for _, c := range byName {
			if !yield(configOf(c)) {
				return
			}
		}
	}
}

// Admit decides whether c may be put on a stream that has the given consumers,
// and reports whether that would change anything.
func (c *ConsumerConfig) Admit(mode PutMode, stream *StreamConfig, existing iter.Seq[*ConsumerConfig]) (changed bool, err error) {
	var old *ConsumerConfig
	var rivals []*ConsumerConfig
	others := 0
	for other := range existing {
		if other.Name == c.Name {
			old = other
			continue
		}
		if !other.Relay {
			others++
		}
		if stream.Retention == RetainWorkQueue {
			rivals = append(rivals, other)
		}
	}
	if err := c.Validate(stream, old); err != nil {
		return false, err
	}
	conflict := c.checkRivals(rivals)
	switch {
	case old == nil && mode == UpdateOnly:
		return false, ConsumerNotFound(c.Name)
	case old != nil && old.Relay != c.Relay:
		return false, Errorf(CodeConsumerExists, "consumer %q exists with another configuration", c.Name)
	case old != nil && c.Relay:
		return conflict == nil, conflict
	case old == nil && !c.Relay && stream.MaxConsumers > 0 && others >= stream.MaxConsumers:
		return false, Errorf(CodeMaxConsumers, "stream %q is at its limit of %d consumers", stream.Name, stream.MaxConsumers)
	case old == nil:
		return conflict == nil, conflict
	case c.Equal(old):
		return false, nil
	case mode == CreateOnly:
		return false, Errorf(CodeConsumerExists, "consumer %q exists with another configuration", c.Name)
	}
	if err := c.checkUpdate(old); err != nil {
		return false, err
	}
	return conflict == nil, conflict
}

func (c *ConsumerConfig) checkUpdate(old *ConsumerConfig) error {
	fixed := func(field string) error { return Errorf(CodeConsumerImmutable, "%s can not be updated", field) }
	switch {
	case c.Durable != old.Durable:
		return fixed("durability")
	case c.Start != old.Start:
		return fixed("deliver policy")
	case c.Memory != old.Memory:
		return fixed("storage type")
	case c.StartSeq != old.StartSeq:
		return fixed("start sequence")
	case c.StartTime != old.StartTime:
		return fixed("start time")
	case c.Ack != old.Ack:
		return fixed("ack policy")
	case c.Replay != old.Replay:
		return fixed("replay policy")
	case c.Heartbeat != old.Heartbeat:
		return fixed("heart beats")
	case c.FlowControl != old.FlowControl:
		return fixed("flow control")
	case c.DeliverTo != "" && old.DeliverTo == "":
		return Errorf(CodeConsumerImmutable, "can not update pull consumer to push based")
	case c.DeliverTo == "" && old.DeliverTo != "":
		return Errorf(CodeConsumerImmutable, "can not update push consumer to pull based")
	case c.MaxWaiting != old.MaxWaiting:
		return fixed("max waiting")
	case c.OrderBy != old.OrderBy || c.OrderHeader != old.OrderHeader:
		return fixed("ordering key")
	}
	return nil
}
