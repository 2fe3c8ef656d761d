package schema

import (
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// ConsumerConfig puts a durable consumer, and describes one.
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
}

// Consumers lists a stream's consumers, by name.
type Consumers struct {
	Consumers []Consumer `json:"consumers"`
}
