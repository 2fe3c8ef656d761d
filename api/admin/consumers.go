package admin

import (
	"cmp"
	"math"
	"net/http"
	"time"

	"github.com/flotillamq/flotilla/api/admin/schema"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

const (
	consumersPerPage = 256
	unlimited        = -1 // as max_ack_pending
)

func listConsumers(c *call, _ none) (*schema.Consumers, error) {
	if _, err := c.locate(); err != nil {
		return nil, err
	}
	list := []schema.Consumer{}
	for {
		page, total, err := c.tenant.Consumers(c.ctx(), c.stream, len(list), consumersPerPage)
		if err != nil {
			return nil, err
		}
		for _, info := range page {
			list = append(list, *describeConsumer(c.stream, info))
		}
		if len(page) == 0 || len(list) >= total {
			return &schema.Consumers{Consumers: list}, nil
		}
	}
}

func getConsumer(c *call, _ none) (*schema.Consumer, error) {
	if _, err := c.locate(); err != nil {
		return nil, err
	}
	info, err := c.tenant.ConsumerInfo(c.ctx(), c.stream, c.consumer)
	if err != nil {
		return nil, err
	}
	return describeConsumer(c.stream, info), nil
}

// putConsumer keeps the settings of an existing consumer that only another front
// door can make.
func putConsumer(c *call, in schema.ConsumerConfig) (*schema.Consumer, error) {
	in.Start, in.Ack = cmp.Or(in.Start, impliedStart(in)), cmp.Or(in.Ack, proto.AckExplicit)
	if err := checkConsumerConfig(in); err != nil {
		return nil, err
	}
	if _, err := c.locate(); err != nil {
		return nil, err
	}
	config := proto.ConsumerConfig{Name: c.consumer, MaxWaiting: jsrules.DefaultMaxWaiting}
	switch old, err := c.tenant.ConsumerInfo(c.ctx(), c.stream, c.consumer); {
	case err == nil:
		config = old.Config
	case proto.CodeOf(err) == proto.CodeConsumerNotFound:
		c.status = http.StatusCreated
	default:
		return nil, err
	}
	applyConsumerConfig(&config, in)
	info, err := c.tenant.PutConsumer(c.ctx(), c.stream, proto.PutConsumer{Config: config})
	if err != nil {
		return nil, err
	}
	return describeConsumer(c.stream, info), nil
}

func deleteConsumer(c *call, _ none) (*none, error) {
	if _, err := c.locate(); err != nil {
		return nil, err
	}
	return &none{}, c.tenant.DeleteConsumer(c.ctx(), c.stream, c.consumer)
}

func impliedStart(in schema.ConsumerConfig) proto.StartPolicy {
	switch {
	case in.StartSeq != 0:
		return proto.StartAtSeq
	case !in.StartTime.IsZero():
		return proto.StartAtTime
	}
	return proto.StartAll
}

// checkConsumerConfig leaves what holds for every protocol to the engine.
func checkConsumerConfig(in schema.ConsumerConfig) error {
	var problem string
	switch timed := !in.StartTime.IsZero(); {
	case (in.Start == proto.StartAtSeq) != (in.StartSeq != 0):
		problem = `start_seq and start "sequence" need each other`
	case (in.Start == proto.StartAtTime) != timed:
		problem = `start_time and start "time" need each other`
	case timed && (in.StartTime.Before(time.Unix(0, 0)) || in.StartTime.After(time.Unix(0, math.MaxInt64))):
		problem = "start_time must be between 1970 and 2262"
	case in.Start == proto.StartLastPerSubject && len(in.Filters) == 0:
		problem = `start "last_per_subject" needs filters`
	case in.AckWait < 0:
		problem = "ack_wait cannot be negative"
	case in.MaxAckPending < unlimited:
		problem = "max_ack_pending cannot be below -1, which is no limit"
	case in.MaxDeliver > math.MaxInt64:
		problem = "max_deliver is too large; 0 is no limit"
	default:
		return nil
	}
	return proto.Errorf(proto.CodeConsumerConfig, "%s", problem)
}

func applyConsumerConfig(config *proto.ConsumerConfig, in schema.ConsumerConfig) {
	config.Durable = true
	config.Filters, config.FilterList = in.Filters, config.FilterList && len(in.Filters) == 1
	config.Start, config.StartSeq, config.StartTime = in.Start, in.StartSeq, 0
	if in.Start == proto.StartAtTime {
		config.StartTime = in.StartTime.UnixNano()
	}
	config.Ack, config.MaxDeliver = in.Ack, in.MaxDeliver
	config.AckWait, config.MaxAckPending = time.Duration(in.AckWait), max(in.MaxAckPending, 0)
	if in.Ack != proto.AckNone {
		config.AckWait = cmp.Or(config.AckWait, jsrules.DefaultAckWait)
		config.MaxAckPending = max(cmp.Or(in.MaxAckPending, jsrules.DefaultMaxAckPending), 0)
	}
	// A backoff would override a new ack_wait.
	if len(config.Backoff) > 0 && (in.AckWait == 0 || config.AckWait == config.Backoff[0]) {
		config.AckWait = config.Backoff[0]
	} else {
		config.Backoff = nil
	}
}

func describeConsumer(stream string, info *proto.ConsumerInfo) *schema.Consumer {
	c := &info.Config
	config := schema.ConsumerConfig{
		Filters: orEmpty(c.Filters), Start: c.Start, StartSeq: c.StartSeq,
		Ack: c.Ack, AckWait: schema.Duration(c.AckWait), MaxDeliver: c.MaxDeliver, MaxAckPending: cmp.Or(c.MaxAckPending, unlimited),
	}
	if c.Start == proto.StartAtTime {
		config.StartTime = time.Unix(0, c.StartTime).UTC()
	}
	return &schema.Consumer{
		Name: c.Name, Stream: stream, Config: config,
		Pending: info.Pending, AckPending: info.AckPending, Redelivered: info.Redelivered, Waiting: info.Waiting,
		DeliveredSeq: info.Delivered.Stream, AckFloorSeq: info.AckFloor.Stream,
		LastDelivery: timeOf(info.Delivered.Time), LastAck: timeOf(info.AckFloor.Time),
	}
}
