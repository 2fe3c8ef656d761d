package api

import (
	"context"
	"time"

	"github.com/flotillamq/flotilla/api/topology"
	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

// maxRecovery bounds the wait for a recovered group to have a leader.
const maxRecovery = time.Minute

// RenewReplica has a member that lost its log replaced by a new one on the same node.
// It fails, and may be called again, until the stream commits without that member:
// before then, the member's files may be all that a recovery would have.
func (s *Service) RenewReplica(ctx context.Context, id proto.StreamID, lost proto.MemberID) error {
	a := s.meta.StreamByID(id)
	if a == nil {
		return unavailable("stream %d is not in this node's map", id)
	}
	// A read waits for an entry that was proposed after it.
	if err := s.streams.Stream(a).AwaitRevision(ctx, a.Revision); err != nil {
		return err
	}
	return s.meta.Renew(ctx, id, lost)
}

// Recover founds a stream that has lost its majority again, on the named node's replica,
// and returns once it answers. What only the others had is lost. Without a survivor it
// fails, and says which is best. With force, that one need not be chosen.
func (t *Tenant) Recover(ctx context.Context, stream, survivor string, force bool) (*proto.StreamInfo, error) {
	a, err := t.latest(ctx, stream)
	if err != nil {
		return nil, err
	}
	var node proto.NodeInfo
	if survivor != "" {
		if node, err = t.service.findNode(ctx, survivor); err != nil {
			return nil, err
		}
	}
	// The reports alone would miss a group that is between two leaders in the middle of a move.
	if t.remote(a).AwaitRevision(ctx, 0) == nil {
		return nil, topology.NeedsNoRecovery(a)
	}
	c := t.service.survey(ctx)
	if err := ctx.Err(); err != nil {
		return nil, unavailable("the survey of the replicas was cut short: %v", err)
	}
	if err := c.CheckRecovery(a, node.ID, force); err != nil {
		return nil, err
	}
	if a, err = t.service.meta.RecoverStream(ctx, a.ID, a.Layout, node.ID); err != nil {
		return nil, err
	}
	t.service.log.Warn().Str("tenant", a.Tenant).Str("stream", stream).Str("survivor", survivor).Bool("forced", force).
		Msg("an operator recovered a stream from one replica")
	return t.infoOnceRecovered(ctx, a)
}

// infoOnceRecovered outwaits the usual limit on a stream without a leader, since the
// survivor first has to copy its log.
func (t *Tenant) infoOnceRecovered(ctx context.Context, a *proto.Assignment) (*proto.StreamInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, maxRecovery)
	defer cancel()
	for {
		info, err := t.info(ctx, a, proto.InfoOptions{}, a.Revision)
		if proto.CodeOf(err) != proto.CodeUnavailable || !wake.Sleep(ctx, openPoll) {
			return info, pendingIfUnavailable(err)
		}
	}
}
