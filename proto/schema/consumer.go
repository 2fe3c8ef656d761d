package schema

import (
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// ConsumerConfig describes a consumer's settings.
type ConsumerConfig struct {
	Filters    []string          `json:"filters"`
	Start      proto.StartPolicy `json:"start"`
	StartSeq   uint64            `json:"start_seq,omitempty"`
	StartTime  time.Time         `json:"start_time,omitzero"`
	Ack        proto.AckPolicy   `json:"ack"`
	AckWait    Duration          `json:"ack_wait"`
	MaxDeliver uint64            `json:"max_deliver"`
	// MaxAckPending is -1 for no limit, since its default is one.
	MaxAckPending int `json:"max_ack_pending"`

	Description  string               `json:"description,omitempty"`
	Backoff      []Duration           `json:"backoff,omitempty"`
	IdleLimit    Duration             `json:"idle_limit,omitempty"`
	DeadLetter   string               `json:"dead_letter,omitempty"`
	OrderBy      proto.OrderBy        `json:"order_by,omitempty"`
	OrderHeader  string               `json:"order_header,omitempty"`
	HeadersOnly  bool                 `json:"headers_only,omitempty"`
	Replay       bool                 `json:"replay,omitempty"`
	SampleRate   string               `json:"sample_rate,omitempty"`
	Priority     proto.PriorityPolicy `json:"priority,omitempty"`
	Groups       []string             `json:"groups,omitempty"`
	PinTTL       Duration             `json:"pin_ttl,omitempty"`
	DeliverTo    string               `json:"deliver_to,omitempty"`
	DeliverGroup string               `json:"deliver_group,omitempty"`
	FlowControl  bool                 `json:"flow_control,omitempty"`
	Heartbeat    Duration             `json:"heartbeat,omitempty"`
	RateLimit    uint64               `json:"rate_limit,omitempty"`
}

// ConsumerPatch sets the fields of a ConsumerConfig that are not nil. The others stay
// as they are, or in a new consumer take their defaults.
type ConsumerPatch struct {
	Filters       *[]string          `json:"filters,omitempty"`
	Start         *proto.StartPolicy `json:"start,omitempty"`
	StartSeq      *uint64            `json:"start_seq,omitempty"`
	StartTime     *time.Time         `json:"start_time,omitempty"`
	Ack           *proto.AckPolicy   `json:"ack,omitempty"`
	AckWait       *Duration          `json:"ack_wait,omitempty"`
	MaxDeliver    *uint64            `json:"max_deliver,omitempty"`
	MaxAckPending *int               `json:"max_ack_pending,omitempty"`

	Description  *string               `json:"description,omitempty"`
	Backoff      *[]Duration           `json:"backoff,omitempty"`
	IdleLimit    *Duration             `json:"idle_limit,omitempty"`
	DeadLetter   *string               `json:"dead_letter,omitempty"`
	OrderBy      *proto.OrderBy        `json:"order_by,omitempty"`
	OrderHeader  *string               `json:"order_header,omitempty"`
	HeadersOnly  *bool                 `json:"headers_only,omitempty"`
	Replay       *bool                 `json:"replay,omitempty"`
	SampleRate   *string               `json:"sample_rate,omitempty"`
	Priority     *proto.PriorityPolicy `json:"priority,omitempty"`
	Groups       *[]string             `json:"groups,omitempty"`
	PinTTL       *Duration             `json:"pin_ttl,omitempty"`
	DeliverTo    *string               `json:"deliver_to,omitempty"`
	DeliverGroup *string               `json:"deliver_group,omitempty"`
	FlowControl  *bool                 `json:"flow_control,omitempty"`
	Heartbeat    *Duration             `json:"heartbeat,omitempty"`
	RateLimit    *uint64               `json:"rate_limit,omitempty"`
}

// Consumer describes a consumer.
type Consumer struct {
	Name         string         `json:"name"`
	Stream       string         `json:"stream"`
	Pending      uint64         `json:"pending"` // not yet delivered
	AckPending   int            `json:"ack_pending"`
	Redelivered  int            `json:"redelivered"`
	Waiting      int            `json:"waiting"` // pulls
	DeliveredSeq uint64         `json:"delivered_seq"`
	AckFloorSeq  uint64         `json:"ack_floor_seq"`
	LastDelivery time.Time      `json:"last_delivery,omitzero"`
	LastAck      time.Time      `json:"last_ack,omitzero"`
	Config       ConsumerConfig `json:"config"`

	Delayed     uint64    `json:"delayed,omitempty"`      // not in Pending until they are due
	DeadLetters int       `json:"dead_letters,omitempty"` // of AckPending, those in the outbox
	PausedUntil time.Time `json:"paused_until,omitzero"`  // zero once it has passed
	Pins        []Pin     `json:"pins,omitempty"`
	// Unavailable is set in the tenant's list if its stream did not answer. Its counts are then zero.
	Unavailable bool `json:"unavailable,omitempty"`
}

// Pin is the client that a priority group is pinned to.
type Pin struct {
	Group string    `json:"group"`
	ID    string    `json:"id"`
	Since time.Time `json:"since"`
}

// Pause holds a consumer's deliveries back, either Until a time or For a while.
type Pause struct {
	Until time.Time `json:"until,omitzero"`
	For   Duration  `json:"for,omitempty"`
}

// Unpin frees a priority group for the next client that pulls.
type Unpin struct {
	Group string `json:"group"`
}

// Consumers lists a stream's consumers, or a tenant's durable ones, by stream and name.
type Consumers struct {
	Consumers []Consumer `json:"consumers"`
	Total     int        `json:"total"` // on all pages
}
