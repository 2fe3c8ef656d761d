package api

import (
	"cmp"
	"context"
	"time"

	"github.com/flotillamq/flotilla/api/ledger"
	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

const (
	bookInterval = 15 * time.Minute
	// closeAfter is how long after midnight a day is closed. That allows for clocks that differ.
	closeAfter = time.Hour
	// foldAfter is the age at which a deleted stream's sheet goes into the book. By then no
	// deletion is under way that could write it again, and no query that found the stream alive.
	foldAfter = 10 * time.Minute
	// patienceDays is how long a day stays open for a stream or a node that does not answer.
	patienceDays = 3
)

// bookkeeper moves usage from the streams and the sheets to the books. Any node could, since
// a book is replaced only if it is still the one that was read.
type bookkeeper struct {
	service *Service
	// closed has the accounts that are known to be closed before open, so that their streams are woken once a day.
	open   proto.Day
	closed map[string]bool
}

func (s *Service) keepBooks() {
	b := bookkeeper{service: s}
	for ctx := s.serving; wake.Sleep(ctx, bookInterval); {
		if leader, ok := s.meta.Leader(); !ok || leader != s.mesh.Self() {
			continue
		}
		if err := b.round(ctx, s.mesh.Now); err != nil && ctx.Err() == nil {
			s.log.Warn().Err(err).Msg("could not bring the ledger of usage up to date")
		}
	}
}

// round goes on past an account that fails, and returns the first failure.
func (b *bookkeeper) round(ctx context.Context, now func() time.Time) (err error) {
	s := b.service
	if open := proto.DayOf(now().Add(-closeAfter).UnixNano()); open != b.open {
		b.open, b.closed = open, map[string]bool{}
	}
	tenants, err := s.billed(ctx, "")
	if err != nil {
		return err
	}
	active := ledger.Accounts{}
	if err := s.readLedger(ctx, active, ledger.StreamSheets(ledger.Any), ledger.NodeSheets(ledger.Any)); err != nil {
		return err
	}
	for _, t := range tenants {
		if len(s.meta.Streams(t.Name)) > 0 {
			active.Of(t.AccountID, t.Name)
		}
	}
	for id, a := range active {
		if !b.closed[id] || len(a.Streams) > 0 {
			err = cmp.Or(err, b.settle(ctx, id, a.Tenant, now().UnixNano()))
		}
	}
	return err
}

func (b *bookkeeper) settle(ctx context.Context, id, tenant string, now int64) error {
	s, closing := b.service, !b.closed[id]
	if err := s.meta.CatchUp(ctx); err != nil {
		return err
	}
	var owner []*proto.Tenant
	if t := s.record(tenant); t != nil && t.AccountID == id {
		owner = append(owner, t)
	}
	g, err := s.gatherUsage(ctx, id, owner, now, closing)
	if err != nil {
		return err
	}
	a, open, before := g.accounts.Of(id, tenant), b.open, now-int64(foldAfter)
	switch {
	case !closing:
		open = 0
	case len(g.silentNodes)+len(g.silentStreams[id]) > 0:
		open -= patienceDays
	}
	if len(g.silentNodes) > 0 {
		// One may yet write a sheet again, which is harmless only if all its days are closed.
		before = min(before, max(open, a.Book.Open).Start()-int64(closeAfter))
	}
	book := a.Settle(proto.DayOf(now)-proto.UsageDays, open, before)
	if err := s.writeBook(ctx, a, &book); err != nil {
		return err
	}
	b.closed[id] = !closing || book.Open >= b.open
	return nil
}

func (s *Service) writeBook(ctx context.Context, a *ledger.Account, book *ledger.Book) error {
	if s.meta.Stream(proto.InternalTenant, ledger.Stream.Name) == nil && book.Trivial() {
		return nil
	}
	t, stream, err := s.internalStream(ctx, ledger.Stream)
	if err != nil {
		return err
	}
	if book.Open != a.Book.Open || book.Folded != a.Book.Folded {
		answer := make(chan proto.Receipt, 1)
		p := &proto.Publish{Message: proto.Message{Subject: ledger.BookSubject(a.ID), Body: proto.Encode(book)}, ExpectSubjectSeq: &a.BookSeq}
		t.Publish(ctx, stream, p, func(r proto.Receipt) { answer <- r })
		select {
		case r := <-answer:
			err = r.Err.Err()
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	for _, purge := range a.Spent(book) {
		if err == nil {
			_, err = t.Purge(ctx, ledger.Stream.Name, purge)
		}
	}
	return err
}
