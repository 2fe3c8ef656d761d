package api

import (
	"context"

	"github.com/flotillamq/flotilla/api/ledger"
	"github.com/flotillamq/flotilla/proto"
)

// deleteMetered is the way out for every stream: remove deletes it, once its count is saved. The
// stream stays open meanwhile, since the deletion may yet fail, and the sheet then counts for nothing.
// Neither a stream without a leader nor an unavailable ledger holds it up for long.
func (s *Service) deleteMetered(ctx context.Context, a *proto.Assignment, remove func(context.Context, *proto.Assignment) error) error {
	tenant := s.record(a.Tenant)
	if tenant == nil || a.Internal() {
		return remove(ctx, a)
	}
	sheet := sheetOf(a, s.mesh.Now().UnixNano())
	sheet.Deleted = true
	if s.readStream(ctx, a, sheet); sheet.Stale {
		// It may be gone, and whoever deleted it has a better count.
		if err := s.meta.CatchUp(ctx); err != nil {
			return err
		}
		if s.meta.StreamByID(a.ID) == nil {
			return proto.StreamNotFound(a.Config.Name)
		}
	}
	subject := ledger.StreamSubject(tenant.AccountID, a.ID)
	if stalled := s.meter.submit(subject, sheet); !stalled {
		s.FlushUsage(ctx)
	}
	err := remove(ctx, a)
	if proto.CodeOf(err) == proto.CodeUnavailable {
		s.meter.withdraw(subject, sheet)
	}
	return err
}

// abandonRestore deletes an unfinished stream, unless it has since been opened or replaced.
func (s *Service) abandonRestore(ctx context.Context, a *proto.Assignment) error {
	return s.deleteMetered(ctx, a, s.meta.AbandonRestore)
}

func (m *meter) submit(subject string, sheet *ledger.Sheet) (stalled bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hold(subject, sheet)
	return m.stalled
}

// withdraw keeps a node that was cut off from writing over the sheet of a later deletion.
func (m *meter) withdraw(subject string, sheet *ledger.Sheet) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.unfiled[subject] == sheet {
		delete(m.unfiled, subject)
	}
}
