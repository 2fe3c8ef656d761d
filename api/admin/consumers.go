package admin

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

const consumersPerPage = 256

func listConsumers(c *call, _ none) (*schema.Consumers, error) {
	infos, total, err := listPage(c, c.allConsumers, func(info *proto.ConsumerInfo) string { return info.Config.Name })
	list := convert(infos, func(info *proto.ConsumerInfo) schema.Consumer { return *describeConsumer(c.stream, info) })
	return &schema.Consumers{Consumers: orEmpty(list), Total: total}, err
}

// allConsumers asks the call's stream, which alone knows the names of its ephemeral ones.
func (c *call) allConsumers(ctx context.Context) (all []*proto.ConsumerInfo, err error) {
	if _, err := c.locate(); err != nil {
		return nil, err
	}
	for {
		page, total, err := c.tenant.Consumers(ctx, c.stream, len(all), consumersPerPage)
		if all = append(all, page...); err != nil || len(page) == 0 || len(all) >= total {
			return all, err
		}
	}
}

func listDurables(c *call, _ none) (*schema.Consumers, error) {
	durables, total, err := listPage(c, c.tenant.Durables, func(d proto.Durable) string { return d.Stream.Config.Name + "/" + d.Name })
	if err != nil {
		return nil, err
	}
	list := make([]schema.Consumer, len(durables))
	for i, info := range c.tenant.DescribeDurables(c.ctx(), durables) {
		stream, name := durables[i].Stream, durables[i].Name
		list[i] = *describeConsumer(stream.Config.Name, cmp.Or(info, &proto.ConsumerInfo{Config: stream.Consumers[name].Config}))
		list[i].Unavailable = info == nil
	}
	return &schema.Consumers{Consumers: list, Total: total}, nil
}

func getConsumer(c *call, _ none) (*schema.Consumer, error) {
	if _, err := c.locate(); err != nil {
		return nil, err
	}
	return c.describe(c.tenant.ConsumerInfo(c.ctx(), c.stream, c.consumer))
}

// putConsumer keeps every setting of an existing consumer that the request does not name.
func putConsumer(c *call, in schema.ConsumerPatch) (*schema.Consumer, error) {
	stream, err := c.locate()
	if err != nil {
		return nil, err
	}
	var old *proto.ConsumerConfig
	switch info, err := c.tenant.ConsumerInfo(c.ctx(), c.stream, c.consumer); {
	case err == nil:
		old = &info.Config
	case proto.CodeOf(err) == proto.CodeConsumerNotFound:
		c.status = http.StatusCreated
	default:
		return nil, err
	}
	config, err := patchConsumerConfig(c.consumer, old, in, &stream.Config)
	if err != nil {
		return nil, err
	}
	return c.describe(c.tenant.PutConsumer(c.ctx(), c.stream, proto.PutConsumer{Config: config}))
}

func deleteConsumer(c *call, _ none) (*none, error) {
	if _, err := c.locate(); err != nil {
		return nil, err
	}
	return &none{}, c.tenant.DeleteConsumer(c.ctx(), c.stream, c.consumer)
}

func pauseConsumer(c *call, in schema.Pause) (*schema.Consumer, error) {
	if in.Until.IsZero() == (in.For == 0) {
		return nil, badRequest(`give either field "until" or field "for"`)
	}
	now := time.Now()
	until := cmp.Or(in.Until, now.Add(time.Duration(in.For)))
	if !until.After(now) || !fitsEngine(until) {
		return nil, badRequest("a pause must end in the future, and %s", timeRange)
	}
	return c.pauseUntil(until)
}

func resumeConsumer(c *call, _ none) (*schema.Consumer, error) { return c.pauseUntil(time.Time{}) }

func (c *call) pauseUntil(until time.Time) (*schema.Consumer, error) {
	if _, err := c.locate(); err != nil {
		return nil, err
	}
	return c.describe(c.tenant.PauseConsumer(c.ctx(), c.stream, c.consumer, nanosOf(until)))
}

func unpinConsumer(c *call, in schema.Unpin) (*schema.Consumer, error) {
	if err := proto.CheckGroupName(in.Group); err != nil {
		return nil, badRequest(`field "group": %v`, err)
	}
	if _, err := c.locate(); err != nil {
		return nil, err
	}
	if err := c.tenant.Unpin(c.ctx(), c.stream, proto.Unpin{Consumer: c.consumer, Group: in.Group}); err != nil {
		return nil, err
	}
	return c.describe(c.tenant.ConsumerInfo(c.ctx(), c.stream, c.consumer))
}

func (c *call) describe(info *proto.ConsumerInfo, err error) (*schema.Consumer, error) {
	if err != nil {
		return nil, err
	}
	return describeConsumer(c.stream, info), nil
}

func describeConsumer(stream string, info *proto.ConsumerInfo) *schema.Consumer {
	out := &schema.Consumer{
		Name: info.Config.Name, Stream: stream, Config: describeConsumerConfig(&info.Config),
		Pending: info.Pending, AckPending: info.AckPending, Redelivered: info.Redelivered, Waiting: info.Waiting,
		DeliveredSeq: info.Delivered.Stream, AckFloorSeq: info.AckFloor.Stream,
		LastDelivery: timeOf(info.Delivered.Time), LastAck: timeOf(info.AckFloor.Time),
		Delayed: info.Delayed, DeadLetters: info.DeadLetters,
	}
	if until := timeOf(info.Config.PauseUntil); until.After(time.Now()) {
		out.PausedUntil = until
	}
	for _, pin := range info.Pins {
		if pin.ID != "" {
			out.Pins = append(out.Pins, schema.Pin{Group: pin.Group, ID: pin.ID, Since: timeOf(pin.Since)})
		}
	}
	return out
}
