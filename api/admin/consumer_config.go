package admin

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/proto/schema"
)

const unlimited = -1 // as max_ack_pending

// patchConsumerConfig returns a durable consumer's configuration. old is nil for a new one.
func patchConsumerConfig(name string, old *proto.ConsumerConfig, in schema.ConsumerPatch, stream *proto.StreamConfig) (proto.ConsumerConfig, error) {
	config, settings := proto.ConsumerConfig{Name: name}, schema.ConsumerConfig{}
	if old != nil {
		config, settings = *old, describeConsumerConfig(old)
	}
	overlay(&settings, in)
	if in.Start == nil && (in.StartSeq != nil || in.StartTime != nil) {
		settings.Start = ""
	}
	if len(settings.Backoff) > 0 && (in.AckWait == nil || *in.AckWait == 0) {
		settings.AckWait = settings.Backoff[0]
	}
	if old == nil || in.IdleLimit != nil {
		settings.IdleLimit = cmp.Or(settings.IdleLimit, schema.Duration(stream.ConsumerIdleLimit))
	}
	fillConsumerDefaults(&settings, stream)
	applyConsumerConfig(&config, &settings)
	return config, checkConsumerConfig(&settings)
}

func fillConsumerDefaults(s *schema.ConsumerConfig, stream *proto.StreamConfig) {
	s.Start, s.Ack = cmp.Or(s.Start, impliedStart(s)), cmp.Or(s.Ack, proto.AckExplicit)
	if s.Ack != proto.AckNone {
		s.AckWait = cmp.Or(s.AckWait, schema.Duration(jsrules.DefaultAckWait))
		s.MaxAckPending = cmp.Or(s.MaxAckPending, stream.ConsumerMaxAckPending, jsrules.DefaultMaxAckPending)
	}
	if s.Priority == proto.PriorityPinned {
		s.PinTTL = cmp.Or(s.PinTTL, schema.Duration(jsrules.DefaultPinTTL))
	}
}

func impliedStart(s *schema.ConsumerConfig) proto.StartPolicy {
	switch {
	case s.StartSeq != 0:
		return proto.StartAtSeq
	case !s.StartTime.IsZero():
		return proto.StartAtTime
	}
	return proto.StartAll
}

// checkConsumerConfig leaves what holds for every protocol to the engine.
func checkConsumerConfig(s *schema.ConsumerConfig) error {
	var problem string
	switch {
	case (s.Start == proto.StartAtSeq) != (s.StartSeq != 0):
		problem = `start_seq and start "sequence" need each other`
	case (s.Start == proto.StartAtTime) == s.StartTime.IsZero():
		problem = `start_time and start "time" need each other`
	case !fitsEngine(s.StartTime):
		problem = "start_time must be " + timeRange
	case s.Start == proto.StartLastPerSubject && len(s.Filters) == 0:
		problem = `start "last_per_subject" needs filters`
	case s.AckWait < 0:
		problem = "ack_wait cannot be negative"
	case s.MaxAckPending < unlimited:
		problem = "max_ack_pending cannot be below -1, which is no limit"
	case s.MaxDeliver > math.MaxInt64:
		problem = "max_deliver is too large; 0 is no limit"
	case len(s.Backoff) > 0 && s.AckWait != s.Backoff[0]:
		problem = "the backoff takes the place of ack_wait; change that, or make it empty"
	case s.MaxDeliver > 0 && uint64(len(s.Backoff)) > s.MaxDeliver:
		problem = "backoff cannot have more steps than max_deliver"
	case len(s.Description) > jsrules.MaxDescriptionBytes:
		problem = fmt.Sprintf("description cannot exceed %d bytes", jsrules.MaxDescriptionBytes)
	default:
		return nil
	}
	return proto.Errorf(proto.CodeConsumerConfig, "%s", problem)
}

// applyConsumerConfig undoes describeConsumerConfig.
func applyConsumerConfig(c *proto.ConsumerConfig, s *schema.ConsumerConfig) {
	c.Durable, c.Description, c.IdleLimit = true, s.Description, time.Duration(s.IdleLimit)
	c.Filters, c.FilterList = s.Filters, c.FilterList && len(s.Filters) == 1
	c.Start, c.StartSeq, c.StartTime = s.Start, s.StartSeq, nanosOf(s.StartTime)

	c.Ack, c.AckWait, c.MaxDeliver, c.MaxAckPending = s.Ack, time.Duration(s.AckWait), s.MaxDeliver, max(s.MaxAckPending, 0)
	c.Backoff = convert(s.Backoff, func(d schema.Duration) time.Duration { return time.Duration(d) })
	c.DeadLetter, c.OrderBy, c.OrderHeader = s.DeadLetter, s.OrderBy, s.OrderHeader
	c.HeadersOnly, c.Replay, c.SampleRate = s.HeadersOnly, s.Replay, s.SampleRate

	c.Priority, c.Groups, c.PinTTL = s.Priority, s.Groups, time.Duration(s.PinTTL)
	c.DeliverTo, c.DeliverGroup, c.RateLimit = s.DeliverTo, s.DeliverGroup, s.RateLimit
	c.FlowControl, c.Heartbeat = s.FlowControl, time.Duration(s.Heartbeat)
	if c.DeliverTo == "" {
		c.MaxWaiting = cmp.Or(c.MaxWaiting, jsrules.DefaultMaxWaiting)
	}
}

func describeConsumerConfig(c *proto.ConsumerConfig) schema.ConsumerConfig {
	out := schema.ConsumerConfig{
		Description: c.Description, IdleLimit: schema.Duration(c.IdleLimit),
		Filters: orEmpty(c.Filters), Start: c.Start, StartSeq: c.StartSeq,

		Ack: c.Ack, AckWait: schema.Duration(c.AckWait), MaxDeliver: c.MaxDeliver, MaxAckPending: cmp.Or(c.MaxAckPending, unlimited),
		Backoff:    convert(c.Backoff, func(d time.Duration) schema.Duration { return schema.Duration(d) }),
		DeadLetter: c.DeadLetter, OrderBy: c.OrderBy, OrderHeader: c.OrderHeader,
		HeadersOnly: c.HeadersOnly, Replay: c.Replay, SampleRate: c.SampleRate,

		Priority: c.Priority, Groups: c.Groups, PinTTL: schema.Duration(c.PinTTL),
		DeliverTo: c.DeliverTo, DeliverGroup: c.DeliverGroup, RateLimit: c.RateLimit,
		FlowControl: c.FlowControl, Heartbeat: schema.Duration(c.Heartbeat),
	}
	if c.Start == proto.StartAtTime {
		out.StartTime = time.Unix(0, c.StartTime).UTC()
	}
	return out
}
