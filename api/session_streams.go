package api

import (
	"context"
	"io"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

// The lookups that cannot fail need no more than any role has.

// Stream is Tenant.Stream.
func (s *Session) Stream(name string) *proto.Assignment { return s.tenant.Stream(name) }

// Route is Tenant.Route.
func (s *Session) Route(subject string) *proto.Assignment { return s.tenant.Route(subject) }

// Mirrors is Tenant.Mirrors.
func (s *Session) Mirrors(origin string) []string { return s.tenant.Mirrors(origin) }

// StreamInfos is Tenant.StreamInfos.
func (s *Session) StreamInfos(ctx context.Context, streams []*proto.Assignment) []*proto.StreamInfo {
	return s.tenant.StreamInfos(ctx, streams)
}

// Streams is Tenant.Streams.
func (s *Session) Streams(ctx context.Context) ([]*proto.Assignment, error) {
	return look(s, rules.Inspect, "", func() ([]*proto.Assignment, error) { return s.tenant.Streams(ctx) })
}

// StreamInfo is Tenant.StreamInfo.
func (s *Session) StreamInfo(ctx context.Context, name string, options proto.InfoOptions) (*proto.StreamInfo, error) {
	return look(s, rules.Inspect, name, func() (*proto.StreamInfo, error) { return s.tenant.StreamInfo(ctx, name, options) })
}

// CreateStream is Tenant.CreateStream.
func (s *Session) CreateStream(ctx context.Context, config proto.StreamConfig) (info *proto.StreamInfo, err error) {
	err = s.declare(rules.CreateStream, config.Name, s.revisionOf(config.Name), func() (err error) {
		info, err = s.tenant.CreateStream(ctx, config)
		return err
	})
	return info, err
}

// UpdateStream is Tenant.UpdateStream.
func (s *Session) UpdateStream(ctx context.Context, config proto.StreamConfig) (info *proto.StreamInfo, err error) {
	err = s.declare(rules.UpdateStream, config.Name, s.revisionOf(config.Name), func() (err error) {
		info, err = s.tenant.UpdateStream(ctx, config)
		return err
	})
	return info, err
}

// revisionOf relies on an assignment being replaced, and never modified.
func (s *Session) revisionOf(stream string) func() any {
	return func() any { return s.tenant.Stream(stream) }
}

// Purge is Tenant.Purge. Key-value and object stores clean up with purges by subject, which
// an app may make where a publish could roll the same messages up.
func (s *Session) Purge(ctx context.Context, stream string, purge proto.Purge) (uint64, error) {
	do := func() (uint64, error) { return s.tenant.Purge(ctx, stream, purge) }
	if a := s.tenant.Stream(stream); a != nil && a.Config.AllowRollup && purge.Filter != "" && subject.Literal(purge.Filter) {
		return look(s, rules.RollUp, stream, do)
	}
	return change(s, rules.PurgeStream, stream, do)
}

// DeleteStream is Tenant.DeleteStream.
func (s *Session) DeleteStream(ctx context.Context, name string) error {
	return s.change(rules.DeleteStream, name, func() error { return s.tenant.DeleteStream(ctx, name) })
}

// RemoveMessage is Tenant.RemoveMessage.
func (s *Session) RemoveMessage(ctx context.Context, stream string, remove proto.Remove) error {
	return s.change(rules.DeleteMessage, stream, func() error { return s.tenant.RemoveMessage(ctx, stream, remove) })
}

// Verify is Tenant.Verify.
func (s *Session) Verify(ctx context.Context, stream string) (*proto.Verification, error) {
	return change(s, rules.VerifyStream, stream, func() (*proto.Verification, error) { return s.tenant.Verify(ctx, stream) })
}

// StepDown is Tenant.StepDown.
func (s *Session) StepDown(ctx context.Context, stream, to string) (string, error) {
	return change(s, rules.StepDownStream, stream, func() (string, error) { return s.tenant.StepDown(ctx, stream, to) })
}

// Move is Tenant.Move.
func (s *Session) Move(ctx context.Context, stream string, nodes []string) error {
	return s.change(rules.MoveStream, stream, func() error { return s.tenant.Move(ctx, stream, nodes) })
}

// ReplacePeer is Tenant.ReplacePeer.
func (s *Session) ReplacePeer(ctx context.Context, stream, node, with string) error {
	return s.change(rules.MoveStream, stream, func() error { return s.tenant.ReplacePeer(ctx, stream, node, with) })
}

// AwaitSettled is Tenant.AwaitSettled.
func (s *Session) AwaitSettled(ctx context.Context, stream string) error {
	if err := s.allow(rules.Inspect, stream); err != nil {
		return err
	}
	return s.tenant.AwaitSettled(ctx, stream)
}

// Recover is Tenant.Recover.
func (s *Session) Recover(ctx context.Context, stream, survivor string, force bool) (*proto.StreamInfo, error) {
	return change(s, rules.RecoverStream, stream, func() (*proto.StreamInfo, error) { return s.tenant.Recover(ctx, stream, survivor, force) })
}

// Backup is Tenant.Backup.
func (s *Session) Backup(ctx context.Context, stream string, w io.Writer) error {
	return s.change(rules.BackUpStream, stream, func() error {
		_, err := untilRevoked(ctx, s, func(ctx context.Context) (any, error) { return nil, s.tenant.Backup(ctx, stream, w) })
		return err
	})
}

// Restore is Tenant.Restore, but opens anyone's archive for an admin of the cluster.
func (s *Session) Restore(ctx context.Context, r io.Reader, options proto.RestoreOptions) (*proto.Restored, error) {
	return change(s, rules.RestoreStream, options.Only, func() (*proto.Restored, error) {
		if err := s.account.checkStorage(); err != nil {
			return nil, err
		}
		r := s.account.withinStorage(r)
		scope := s.tenant.scope()
		if s.May(rules.RestoreCluster) {
			scope = clusterScope
		}
		return untilRevoked(ctx, s, func(ctx context.Context) (*proto.Restored, error) { return s.tenant.restore(ctx, r, options, scope) })
	})
}

// Import is Tenant.Import. The audit log has the steps that create, replace or open the copy.
func (s *Session) Import(ctx context.Context, in *proto.Import) (state *proto.ImportState, err error) {
	err = s.declare(rules.ImportStream, in.Config.Name, s.revisionOf(in.Config.Name), func() (err error) {
		if err = s.account.checkStorage(); err == nil {
			state, err = s.tenant.Import(ctx, in)
		}
		return err
	})
	return state, err
}
