package api

import (
	"context"

	"github.com/flotillamq/flotilla/proto"
)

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
