package api_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/api"
	"github.com/flotillamq/flotilla/api/ledger"
	"github.com/flotillamq/flotilla/proto"
)

func (r *rig) usageAt(now time.Time) *proto.UsageReport {
	r.t.Helper()
	report, err := r.service.UsageAt(r.ctx, proto.UsageQuery{Tenant: proto.DefaultTenant}, now)
	r.must(err)
	return report
}

// wantUsage leaves out what depends on how long the test takes.
func (r *rig) wantUsage(got proto.TenantUsage, want proto.Usage) {
	r.t.Helper()
	if got.StoredByteSeconds, got.LifetimeSeconds = 0, 0; got.Usage != want || got.Incomplete {
		r.t.Errorf("%s has used\n got %+v\nwant %+v", got.Tenant, got, want)
	}
}

func (r *rig) postAs(s *api.Session, body string) {
	r.t.Helper()
	_, err := s.Post(r.ctx, &proto.CoreMessage{Subject: "core", Body: []byte(body)}, false)
	r.must(err)
}

func (r *rig) ledgerRecords() uint64 {
	r.t.Helper()
	info, err := r.service.TenantOf(proto.InternalTenant).StreamInfo(r.ctx, ledger.Stream.Name, proto.InfoOptions{})
	if proto.CodeOf(err) == proto.CodeStreamNotFound {
		return 0
	}
	r.must(err)
	return info.State.Messages
}

func TestUsageIsTheSameOnceItIsInTheBooks(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.create(streamOf("KEPT", "kept"))
	later := time.Now().Add(72 * time.Hour)
	r.must(r.service.SettleUsageAt(r.ctx, later))
	r.wantUsage(r.usageAt(later).Tenants[0], proto.Usage{StreamsCreated: 1})
	if r.meta.Stream(proto.InternalTenant, ledger.Stream.Name) != nil {
		t.Fatal("the ledger was created for nothing")
	}

	r.create(streamOf("GONE", "gone"))
	r.store("kept", "12345")
	r.store("gone", "123")
	r.Emit(&proto.CoreMessage{Subject: "gone", Body: []byte("an advisory")})
	r.await("the advisory", func() bool { return r.stateOf("GONE").Messages == 2 })
	r.must(r.DeleteStream(r.ctx, "GONE"))
	r.postAs(r.login(proto.Login{Door: proto.DoorNATS}), "12")
	before, bytes := r.usageAt(later), r.stateOf("KEPT").Bytes
	r.wantUsage(before.Tenants[0], proto.Usage{MessagesIn: 3, BytesIn: 10, StreamsCreated: 2, StoredBytes: bytes, MessagesRemoved: 2})
	if slept := before.Tenants[0].Days[2]; slept.StoredByteSeconds != float64(bytes*86_400) {
		t.Errorf("a day of storing %d bytes gave %+v", bytes, slept)
	}

	for _, at := range []time.Time{time.Now().Add(30 * time.Minute), later, later} {
		r.must(r.service.SettleUsageAt(r.ctx, at))
		after := r.usageAt(later)
		r.wantUsage(after.Tenants[0], proto.Usage{MessagesIn: 3, BytesIn: 10, StreamsCreated: 2, StoredBytes: bytes, MessagesRemoved: 2})
		if got, want := after.Tenants[0].Days[2], before.Tenants[0].Days[2]; got != want {
			t.Errorf("a day was %+v, and is now %+v", want, got)
		}
	}
	if records := r.ledgerRecords(); records != 1 {
		t.Errorf("the ledger has %d records, and should have only the book", records)
	}
}

func TestANewTenantOfAnOldNameStartsAtZero(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	root := r.closed("acme", "other")
	old := r.login(r.token(root, "acme", proto.RoleOperator))
	_, err := old.CreateStream(r.ctx, streamOf("S", "s"))
	r.must(err)
	r.postAs(old, "123")
	r.must(root.DeleteTenant(r.ctx, "acme", true))
	_, err = root.CreateTenant(r.ctx, "acme", proto.TenantLimits{})
	r.must(err)

	reader := r.login(r.token(root, "acme", proto.RoleRead))
	own, err := reader.Usage(r.ctx, proto.UsageQuery{Tenant: "acme"})
	r.must(err)
	r.wantUsage(own.Tenants[0], proto.Usage{})
	for _, tenant := range []string{"", "other", "nobody"} {
		_, err = reader.Usage(r.ctx, proto.UsageQuery{Tenant: tenant})
		r.wantRefused(err, proto.CodeForbidden)
	}

	all, err := root.Usage(r.ctx, proto.UsageQuery{})
	r.must(err)
	deleted := map[string]bool{}
	for _, u := range all.Tenants {
		if deleted[u.AccountID] = u.Deleted; u.Deleted {
			r.wantUsage(u, proto.Usage{MessagesIn: 1, BytesIn: 3, StreamsCreated: 1})
		}
	}
	want := map[string]bool{
		proto.DefaultAccountID: false, r.meta.Tenant("other").AccountID: false, reader.Identity().AccountID: false, old.Identity().AccountID: true,
	}
	if !reflect.DeepEqual(deleted, want) {
		t.Errorf("the deleted accounts are %v, want %v", deleted, want)
	}
}

func TestAUsageQueryTakesARangeOfDays(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.create(streamOf("S", "s"))
	root, born := r.closed(), proto.DayOf(r.Stream("S").Created)
	for q, created := range map[proto.UsageQuery]uint64{{From: born, To: born}: 1, {From: 1, To: born + 9}: 1, {To: born - 1}: 0} {
		report, err := root.Usage(r.ctx, q)
		r.must(err)
		r.wantUsage(report.Tenants[0], proto.Usage{StreamsCreated: created})
	}
	for _, q := range []proto.UsageQuery{{From: born, To: born - 1}, {From: born + 2}, {To: born - proto.UsageDays - 1}} {
		_, err := root.Usage(r.ctx, q)
		r.wantRefused(err, proto.CodeBadRequest)
	}
	_, err := root.Usage(r.ctx, proto.UsageQuery{Tenant: "nobody"})
	r.wantRefused(err, proto.CodeTenantNotFound)
}

func TestAStreamIsDeletedThoughTheLedgerTakesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.create(streamOf("FIRST", "first"))
	r.must(r.DeleteStream(r.ctx, "FIRST"))
	r.create(streamOf("S", "s"))
	r.create(streamOf("PROBE", "probe"))
	r.store("s", "123")
	var probes uint64
	awaitRoom := func(want bool) {
		r.await("the node's room to change", func() bool {
			receipt := make(chan proto.Receipt, 1)
			r.Publish(r.ctx, r.Route("probe"), &proto.Publish{Message: proto.Message{Subject: "probe"}}, func(got proto.Receipt) { receipt <- got })
			stored := (<-receipt).Err == nil
			if stored {
				probes++
			}
			return stored == want
		})
	}
	r.short.Store(uint32(proto.ShortOfDisk))
	awaitRoom(false)
	r.must(r.DeleteStream(r.ctx, "S"))
	if report := r.usageAt(time.Now()); len(report.SilentNodes) != 1 {
		t.Errorf("a report that lacks a stream passes for whole: %+v", report)
	}
	r.short.Store(0)
	awaitRoom(true)
	r.wantUsage(r.usageAt(time.Now()).Tenants[0], proto.Usage{
		MessagesIn: 1 + probes, BytesIn: 3, StreamsCreated: 3, StoredBytes: r.stateOf("PROBE").Bytes, MessagesRemoved: 1,
	})
}
