package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/api/ledger"
	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

const (
	// maxReadingWait outlasts an election, and maxLastReadingWait is for the replicas of a stream that had none.
	maxReadingWait     = 2 * time.Second
	maxLastReadingWait = 500 * time.Millisecond
	// maxGatherWait must stay far below foldAfter.
	maxGatherWait = time.Minute

	ledgerPage = 4096
)

// Usage reports what one tenant has used or, for those who monitor the cluster, what all have.
// It has all that was acknowledged before it began, but for what it says is missing.
func (s *Session) Usage(ctx context.Context, q proto.UsageQuery) (*proto.UsageReport, error) {
	var err error
	if q.Tenant == "" {
		err = s.allow(rules.Monitor, "")
	} else {
		err = s.allowOn(q.Tenant, rules.ViewTenant, q.Tenant)
	}
	if err != nil {
		return nil, err
	}
	return s.service.usage(ctx, q, s.service.mesh.Now().UnixNano())
}

func (s *Service) usage(ctx context.Context, q proto.UsageQuery, now int64) (*proto.UsageReport, error) {
	today := proto.DayOf(now)
	report := &proto.UsageReport{From: max(q.From, today-proto.UsageDays), To: min(cmp.Or(q.To, today), today), Tenants: []proto.TenantUsage{}}
	if report.From > report.To {
		return nil, proto.Errorf(proto.CodeBadRequest, "the range has no day whose usage is kept: those are %s to %s, in UTC", today-proto.UsageDays, today)
	}
	tenants, err := s.billed(ctx, q.Tenant)
	if err != nil {
		return nil, err
	}
	account := ledger.Any
	if q.Tenant != "" {
		account = tenants[0].AccountID
	}
	g, err := s.gatherUsage(ctx, account, tenants, now, true)
	if err != nil {
		return nil, err
	}
	for id, a := range g.accounts {
		u := a.Usage(report.From, report.To)
		if u.Deleted = id != proto.DefaultAccountID && s.meta.TenantByAccount(id) == nil; u.Incomplete {
			u.SilentStreams = g.silentStreams[id]
		}
		if !u.Deleted || len(u.Days) > 0 || q.Tenant != "" {
			report.Tenants = append(report.Tenants, u)
		}
	}
	slices.SortFunc(report.Tenants, func(a, b proto.TenantUsage) int {
		return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.AccountID, b.AccountID))
	})
	report.SilentNodes = g.silentNodes
	return report, nil
}

// billed returns the tenant or, for none, all that there are. It catches up with the meta leader.
func (s *Service) billed(ctx context.Context, tenant string) ([]*proto.Tenant, error) {
	first, err := s.FindTenant(ctx, cmp.Or(tenant, proto.DefaultTenant))
	if err != nil || tenant != "" {
		return []*proto.Tenant{first}, err
	}
	others := slices.DeleteFunc(s.meta.Tenants(), func(t *proto.Tenant) bool { return t.Name == proto.DefaultTenant })
	return append(others, first), nil
}

// gathered is some accounts' usage, and who failed to add to it.
type gathered struct {
	accounts      ledger.Accounts
	silentStreams map[string][]string // by account
	silentNodes   []string
}

// gatherUsage reads the streams of those tenants, or without ask only lists them, and the ledger's
// records of an account or of ledger.Any. The order matters: a stream's sheet is with some
// node before the stream goes, and in the ledger once the nodes have flushed.
func (s *Service) gatherUsage(ctx context.Context, account string, tenants []*proto.Tenant, now int64, ask bool) (*gathered, error) {
	ctx, cancel := context.WithTimeout(ctx, maxGatherWait)
	defer cancel()
	g := &gathered{accounts: ledger.Accounts{}, silentStreams: map[string][]string{}}
	var asking errgroup.Group
	asking.SetLimit(concurrentInfos)
	for _, t := range tenants {
		live := g.accounts.Of(t.AccountID, t.Name).Live
		for _, a := range s.meta.Streams(t.Name) {
			sheet := sheetOf(a, now)
			if live[a.ID] = sheet; ask {
				asking.Go(func() error {
					s.readStream(ctx, a, sheet)
					return nil
				})
			}
		}
	}
	_ = asking.Wait() // each failure shows in its sheet
	for id, a := range g.accounts {
		for stream, sheet := range a.Live {
			switch held := s.meta.StreamByID(stream); {
			case !sheet.Stale:
			case held == nil:
				delete(a.Live, stream)
			default:
				g.silentStreams[id] = append(g.silentStreams[id], held.Config.Name)
			}
		}
		slices.Sort(g.silentStreams[id])
	}
	g.silentNodes = s.flushNodes(ctx)
	return g, s.readLedger(ctx, g.accounts, ledger.Records(account))
}

func sheetOf(a *proto.Assignment, now int64) *ledger.Sheet {
	return &ledger.Sheet{Tenant: a.Tenant, Created: a.Created, Until: now, Queue: a.Config.Queue != nil}
}

// readStream makes do with a replica's count if there is no leader.
func (s *Service) readStream(ctx context.Context, a *proto.Assignment, sheet *ledger.Sheet) {
	stream := s.streams.Stream(a)
	leader, cancel := context.WithTimeout(ctx, maxReadingWait)
	defer cancel()
	reading, err := stream.Reading(leader)
	if sheet.Stale = err != nil; sheet.Stale {
		replicas, cancel := context.WithTimeout(ctx, maxLastReadingWait)
		defer cancel()
		reading = stream.LastReading(replicas, a.Holders())
	}
	sheet.Reading = *reading
}

func (s *Service) readLedger(ctx context.Context, into ledger.Accounts, filter ...string) error {
	t := s.TenantOf(proto.InternalTenant)
	for scan := (proto.Scan{Filter: subject.Filter(filter), Limit: ledgerPage}); ; {
		run, err := t.Scan(ctx, ledger.Stream.Name, scan)
		switch proto.CodeOf(err) {
		case "":
		case proto.CodeStreamNotFound, proto.CodeMessageNotFound:
			return nil
		default:
			return unavailable("the ledger of usage cannot be read: %v", err)
		}
		for i := range run.Messages {
			stored := &run.Messages[i]
			if err := into.Take(stored); err != nil {
				return proto.Errorf(proto.CodeInternal, "record %d in the ledger of usage cannot be read: %v", stored.Seq, err)
			}
			scan.From = stored.Seq + 1
		}
		if run.Pending == 0 {
			return nil
		}
	}
}
