package jetstream

import (
	"cmp"
	"context"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

type consumerInfo struct {
	Stream      string         `json:"stream_name"`
	Name        string         `json:"name"`
	Created     time.Time      `json:"created"`
	Config      consumerConfig `json:"config"`
	Delivered   position       `json:"delivered"`
	AckFloor    position       `json:"ack_floor"`
	AckPending  int            `json:"num_ack_pending"`
	Redelivered int            `json:"num_redelivered"`
	Waiting     int            `json:"num_waiting"`
	Pending     uint64         `json:"num_pending"`
	Cluster     clusterInfo    `json:"cluster"`
	PushBound   bool           `json:"push_bound,omitempty"`
	Paused      bool           `json:"paused,omitempty"`
	PauseLeft   time.Duration  `json:"pause_remaining,omitempty"`
	Groups      []groupState   `json:"priority_groups,omitempty"`
	Now         time.Time      `json:"ts"`
}

type position struct {
	Consumer   uint64    `json:"consumer_seq"`
	Stream     uint64    `json:"stream_seq"`
	LastActive time.Time `json:"last_active,omitzero"`
}

func (s *scope) describeConsumer(stream string, info *proto.ConsumerInfo) consumerInfo {
	describe := func(p proto.Position) position { return position{p.Consumer, p.Stream, timestamp(p.Time)} }
	out := consumerInfo{
		Stream:      stream,
		Name:        info.Config.Name,
		Created:     timestamp(info.Created),
		Config:      describeConsumerConfig(&info.Config),
		Delivered:   describe(info.Delivered),
		AckFloor:    describe(info.AckFloor),
		AckPending:  info.AckPending,
		Redelivered: info.Redelivered,
		Waiting:     info.Waiting,
		Pending:     info.Pending,
		Cluster:     s.describeGroup(&info.Group),
		PauseLeft:   pauseRemaining(info.Config.PauseUntil),
		Groups:      convertAll(info.Pins, describePin),
		Now:         time.Now().UTC(),
	}
	out.Paused = out.PauseLeft > 0
	if c := &info.Config; c.DeliverTo != "" {
		out.PushBound = s.tenant.HasSubscriber(c.DeliverTo, c.DeliverGroup)
		out.Waiting = 0 // its one pull is the sender's
	}
	return out
}

type consumerResponse struct {
	envelope
	consumerInfo
}

type consumerRequest struct {
	Stream   string          `json:"stream_name"`
	Config   *consumerConfig `json:"config"`
	Action   string          `json:"action"`
	Pedantic bool            `json:"pedantic"`
}

var putModes = map[string]proto.PutMode{"": proto.CreateOrUpdate, "create": proto.CreateOnly, "update": proto.UpdateOnly}

// parsePutConsumer reads any form of create, and checks the body against the
// subject, which is what permissions are granted on.
func (s *scope) parsePutConsumer(req request) (proto.PutConsumer, error) {
	var in consumerRequest
	if err := decode(req.body, &in); err != nil {
		return proto.PutConsumer{}, err
	}
	if err := in.checkAgainst(req); err != nil {
		return proto.PutConsumer{}, err
	}
	stream := cmp.Or(s.configOf(req.stream), &proto.StreamConfig{}) // the engine reports a missing one
	if in.Pedantic {
		if err := in.Config.checkPedantic(stream); err != nil {
			return proto.PutConsumer{}, err
		}
	}
	in.Config.Name = cmp.Or(req.consumer, in.Config.Name, proto.RandomID())
	mode, modeErr := choose("action", in.Action, "", putModes)
	config, configErr := in.Config.parse(stream)
	return proto.PutConsumer{Config: config, Mode: mode}, cmp.Or(modeErr, configErr)
}

func (in *consumerRequest) checkAgainst(req request) error {
	switch config := in.Config; {
	case in.Stream != req.stream:
		return errStreamMismatch
	case config == nil:
		return errNoConsumerConfig
	case config.Durable != "" && req.consumer == "":
		return errDurableNotExpected
	case config.Durable != "" && config.Durable != req.consumer:
		return errDurableMismatch
	case hasSeparator(req.consumer):
		return errConsumerSeparator
	case req.filter != "" && len(config.Filters) > 0:
		return errFiltersInSubject
	case req.filter != "" && req.filter != config.Filter:
		return errFilterMismatch
	}
	return nil
}

func (s *scope) createConsumer(ctx context.Context, req request) (response, error) {
	put, err := s.parsePutConsumer(req)
	if err != nil {
		return nil, err
	}
	return s.putConsumer(ctx, req.stream, put)
}

// createDurable serves the form that predates named ephemeral consumers.
func (s *scope) createDurable(ctx context.Context, req request) (response, error) {
	put, err := s.parsePutConsumer(req)
	if err != nil {
		return nil, err
	}
	if !put.Config.Durable {
		return nil, errDurableNotSet
	}
	return s.putConsumer(ctx, req.stream, put)
}

func (s *scope) putConsumer(ctx context.Context, stream string, put proto.PutConsumer) (response, error) {
	a := s.tenant.Stream(stream)
	var old *proto.ConsumerConfig
	if a != nil {
		if durable := a.Consumers[put.Config.Name]; durable != nil {
			old = &durable.Config
		}
		if err := s.checkFit(put, &a.Config, old); err != nil {
			return nil, err
		}
	}
	info, err := s.tenant.PutConsumer(ctx, stream, put)
	switch code := proto.CodeOf(err); {
	case code == proto.CodeConsumerNotFound && put.Mode == proto.UpdateOnly:
		return nil, errNoConsumerToUpdate
	case code == proto.CodeWorkQueueAck && put.Config.Ack == proto.AckNone && put.Config.DeliverTo == "":
		return nil, errWorkQueueWithoutAck
	case code == proto.CodeConsumerConfig && a != nil: // find out which rule it breaks
		return nil, cmp.Or(put.Config.Validate(&a.Config, old), err)
	case err != nil:
		return nil, err
	}
	return &consumerResponse{consumerInfo: s.describeConsumer(stream, info)}, nil
}

// checkFit has JetStream's rules for a consumer of that stream, beyond the engine's.
func (s *scope) checkFit(put proto.PutConsumer, stream *proto.StreamConfig, old *proto.ConsumerConfig) error {
	c := &put.Config
	moves := old != nil && put.Mode != proto.CreateOnly && old.DeliverTo != "" && c.DeliverTo != "" && c.DeliverTo != old.DeliverTo
	switch {
	case c.Replicas > stream.Replicas:
		return errConsumerReplicas
	case c.Replicas != 0 && c.Replicas != stream.Replicas && stream.Retention != proto.RetainLimits:
		return errReplicasDiffer
	case moves && s.tenant.HasInterest(old.DeliverTo): // it would be taken from a subscriber
		return errConsumerInUse
	}
	return nil
}

func (s *scope) consumerInfo(ctx context.Context, req request) (response, error) {
	if err := checkEmpty(req.body); err != nil {
		return nil, err
	}
	info, err := s.tenant.ConsumerInfo(ctx, req.stream, req.consumer)
	if err != nil {
		return nil, err
	}
	return &consumerResponse{consumerInfo: s.describeConsumer(req.stream, info)}, nil
}

func (s *scope) deleteConsumer(ctx context.Context, req request) (response, error) {
	if err := checkEmpty(req.body); err != nil {
		return nil, err
	}
	return &successResponse{Success: true}, s.tenant.DeleteConsumer(ctx, req.stream, req.consumer)
}

type consumersResponse[T any] struct {
	envelope
	paging
	Consumers []T `json:"consumers"`
}

func (s *scope) consumerNames(ctx context.Context, req request) (response, error) {
	return pageOfConsumers(ctx, s.tenant, req, namesPerPage, func(_ string, info *proto.ConsumerInfo) string { return info.Config.Name })
}

func (s *scope) listConsumers(ctx context.Context, req request) (response, error) {
	return pageOfConsumers(ctx, s.tenant, req, infosPerPage, s.describeConsumer)
}

func pageOfConsumers[T any](ctx context.Context, tenant consumers, req request, limit int, describe func(string, *proto.ConsumerInfo) T) (response, error) {
	var in struct {
		Offset int `json:"offset"`
	}
	if err := decode(req.body, &in); err != nil {
		return nil, err
	}
	offset := max(in.Offset, 0)
	page, total, err := tenant.Consumers(ctx, req.stream, offset, limit)
	if err != nil {
		return nil, err
	}
	out := &consumersResponse[T]{paging: paging{Total: total, Offset: min(offset, total), Limit: limit}, Consumers: []T{}}
	for _, info := range page {
		out.Consumers = append(out.Consumers, describe(req.stream, info))
	}
	return out, nil
}
