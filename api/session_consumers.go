package api

import (
	"context"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
)

// ConsumerInfo is Tenant.ConsumerInfo.
func (s *Session) ConsumerInfo(ctx context.Context, stream, name string) (*proto.ConsumerInfo, error) {
	return look(s, rules.Inspect, stream, func() (*proto.ConsumerInfo, error) { return s.tenant.ConsumerInfo(ctx, stream, name) })
}

// Consumers is Tenant.Consumers.
func (s *Session) Consumers(ctx context.Context, stream string, offset, limit int) (page []*proto.ConsumerInfo, total int, err error) {
	if err := s.allow(rules.Inspect, stream); err != nil {
		return nil, 0, err
	}
	return s.tenant.Consumers(ctx, stream, offset, limit)
}

// PutConsumer is Tenant.PutConsumer.
func (s *Session) PutConsumer(ctx context.Context, stream string, put proto.PutConsumer) (info *proto.ConsumerInfo, err error) {
	do := func() (err error) {
		if err = s.admitConsumer(ctx, stream, put.Config.Name); err == nil {
			info, err = s.tenant.PutConsumer(ctx, stream, put)
		}
		return err
	}
	if put.Config.Durable {
		err = s.declare(rules.PutConsumer, within(stream, put.Config.Name), s.revisionOf(stream), do)
	} else if err = s.use(rules.PutEphemeral, stream); err == nil {
		err = do()
	}
	return info, err
}

// within names a part of a stream, a queue or an exchange in the audit log.
func within(whole, part string) string {
	if part == "" {
		return whole
	}
	return whole + "/" + part
}

// DeleteConsumer is Tenant.DeleteConsumer.
func (s *Session) DeleteConsumer(ctx context.Context, stream, name string) error {
	do := func() error { return s.tenant.DeleteConsumer(ctx, stream, name) }
	// A group that this node has yet to hear of would pass for an ephemeral consumer.
	if a := s.tenant.Stream(stream); (a == nil || a.Config.Queue != nil) && s.May(rules.DeleteConsumer) {
		if err := s.service.meta.CatchUp(ctx); err != nil {
			return err
		}
	}
	switch a := s.tenant.Stream(stream); {
	case a != nil && a.Consumers[name] == nil:
		if err := s.use(rules.DeleteEphemeral, stream); err != nil {
			return err
		}
		return do()
	case a != nil && a.Config.Queue != nil: // it is a group, and holds messages
		return s.change(rules.DeleteQueue, within(stream, name), do)
	}
	return s.change(rules.DeleteConsumer, within(stream, name), do)
}

// PauseConsumer is Tenant.PauseConsumer.
func (s *Session) PauseConsumer(ctx context.Context, stream, name string, until int64) (*proto.ConsumerInfo, error) {
	return change(s, rules.PauseConsumer, within(stream, name), func() (*proto.ConsumerInfo, error) { return s.tenant.PauseConsumer(ctx, stream, name, until) })
}

// Unpin is Tenant.Unpin.
func (s *Session) Unpin(ctx context.Context, stream string, unpin proto.Unpin) error {
	return s.change(rules.UnpinConsumer, within(stream, unpin.Consumer), func() error { return s.tenant.Unpin(ctx, stream, unpin) })
}

// DeadLetterRoutes is Tenant.DeadLetterRoutes.
func (s *Session) DeadLetterRoutes(ctx context.Context) ([]proto.DeadLetterRoute, error) {
	return look(s, rules.Inspect, "", func() ([]proto.DeadLetterRoute, error) { return s.tenant.DeadLetterRoutes(ctx) })
}

// DeadLetters is Tenant.DeadLetters.
func (s *Session) DeadLetters(ctx context.Context, stream string, selection proto.DeadSelection) (*proto.DeadPage, error) {
	return look(s, rules.ReadMessages, stream, func() (*proto.DeadPage, error) { return s.tenant.DeadLetters(ctx, stream, selection) })
}

// Redrive is Tenant.Redrive.
func (s *Session) Redrive(ctx context.Context, stream string, selection proto.DeadSelection) (*proto.Redrive, error) {
	return change(s, rules.Redrive, stream, func() (*proto.Redrive, error) { return s.tenant.Redrive(ctx, stream, selection) })
}

// RedriveThese is Tenant.RedriveThese.
func (s *Session) RedriveThese(ctx context.Context, stream string, seqs []uint64) (*proto.Redrive, error) {
	return change(s, rules.Redrive, stream, func() (*proto.Redrive, error) { return s.tenant.RedriveThese(ctx, stream, seqs) })
}
