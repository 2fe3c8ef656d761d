package api_test

import (
	"bytes"
	"errors"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/api"
	"github.com/flotillamq/flotilla/proto"
)

func (r *rig) wantRefused(err error, code proto.Code) {
	r.t.Helper()
	if proto.CodeOf(err) != code {
		r.t.Errorf("got %v, want %s", err, code)
	}
}

func (r *rig) newTenant(name string) (*api.Tenant, proto.Account) {
	r.t.Helper()
	account, err := r.service.CreateTenant(r.ctx, name, proto.TenantLimits{})
	r.must(err)
	return r.service.Tenant(name), account
}

func (r *rig) knows(account proto.Account) bool {
	r.t.Helper()
	signed := func(secret string) bool { return secret == account.Secret }
	session, err := r.service.Login(r.ctx, proto.Login{Door: proto.DoorSQS, AccessKey: account.AccessKey, Signed: signed})
	r.must(err)
	defer session.Close()
	who := session.Identity()
	return who.Tenant == account.Tenant && who.AccountID == account.ID
}

func TestATenantsLeasedQueueIsItsOwn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	acme, account := r.newTenant("acme")
	r.declare(proto.QueueSpec{Name: "jobs"})
	_, err := r.CreateLeased(r.ctx, proto.QueueSpec{Name: "jobs"}, 0)
	r.wantRefused(err, proto.CodeStreamExists)
	first, err := acme.CreateLeased(r.ctx, proto.QueueSpec{Name: "jobs"}, 0)
	r.must(err)
	again, err := acme.CreateLeased(r.ctx, proto.QueueSpec{Name: "jobs", MaxAge: time.Hour}, 0)
	if r.must(err); again != first || first.QueueSpec().MaxDeliveries != 0 {
		t.Errorf("%+v became %+v", first.QueueSpec(), again.QueueSpec())
	}
	_, err = r.LeasedQueue(r.ctx, "jobs")
	r.wantRefused(err, proto.CodeQueueNotFound)

	r.wantRefused(r.service.DeleteTenant(r.ctx, "acme"), proto.CodeConflict)
	r.must(acme.DeleteQueue(r.ctx, "jobs", ""))
	_, err = acme.CreateLeased(r.ctx, proto.QueueSpec{Name: "jobs"}, time.Hour)
	r.wantRefused(err, proto.CodeTooSoon)
	r.must(r.service.DeleteTenant(r.ctx, "acme"))
	_, err = acme.CreateLeased(r.ctx, proto.QueueSpec{Name: "late"}, 0)
	r.wantRefused(err, proto.CodeTenantNotFound)
	r.wantRefused(acme.DeclareExchange(r.ctx, "late", proto.Topic, false), proto.CodeTenantNotFound)
	if r.knows(account) || r.service.HasAccountID(account.ID) || r.service.Tenant("acme") != nil {
		t.Error("the tenant is still known")
	}
}

func TestRevisionsOfAQueueLoseNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	first, err := r.CreateLeased(r.ctx, proto.QueueSpec{Name: "q", QueueConfig: proto.QueueConfig{Lease: &proto.LeaseConfig{Tags: map[string]string{"k": ""}}}}, 0)
	r.must(err)
	// An operator's edit gets in between the first revision's read and its write.
	edit := sync.OnceValue(func() error {
		config := first.Config
		config.Description = "edited"
		_, err := r.UpdateStream(r.ctx, config)
		return err
	})
	failures := make([]error, 5)
	var revising sync.WaitGroup
	for i := range failures {
		revising.Go(func() {
			failures[i] = r.ReviseLeased(r.ctx, "q", func(spec *proto.QueueSpec) error {
				spec.Lease.Tags[strconv.Itoa(i)], spec.DeadLetter = "", "dead"
				spec.MaxDeliveries++
				return edit()
			})
		})
	}
	revising.Wait()
	r.must(errors.Join(failures...))
	a, err := r.CurrentLeasedQueue(r.ctx, "q")
	r.must(err)
	if spec := a.QueueSpec(); len(spec.Lease.Tags) != 6 || spec.MaxDeliveries != 5 || spec.DeadLetter != "dead" || a.Config.Description != "edited" {
		t.Errorf("got %+v, with %+v and %q", spec, spec.Lease.Tags, a.Config.Description)
	}
	if tags := first.Config.Leased().Tags; len(tags) != 1 {
		t.Errorf("a shared assignment got the tags %v", tags)
	}
}

func TestABackupHoldsTenantsAndTheirLeases(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	acme, account := r.newTenant("acme")
	queue, err := acme.CreateLeased(r.ctx, proto.QueueSpec{Name: "jobs", AckTimeout: time.Minute}, 0)
	r.must(err)
	r.must(acme.Enqueue(r.ctx, queue, []proto.LeasedMessage{{Body: []byte("hello")}})[0].Err.Err())
	peek := func(tenant *api.Tenant) proto.LeasedDelivery {
		queue, err := tenant.LeasedQueue(r.ctx, "jobs")
		r.must(err)
		got, err := tenant.Lease(r.ctx, queue, proto.LeaseRequest{Max: 1, Wait: 20 * time.Second})
		if r.must(err); len(got) != 1 {
			t.Fatalf("got %+v", got)
		}
		return got[0]
	}
	before := peek(acme)
	var file bytes.Buffer
	r.must(r.service.Backup(r.ctx, &file))

	other := newRig(t)
	restore := func() error {
		_, err := other.service.Restore(r.ctx, bytes.NewReader(file.Bytes()), proto.RestoreOptions{})
		return err
	}
	other.newTenant("acme")
	r.wantRefused(restore(), proto.CodeTenantExists)
	r.must(other.service.DeleteTenant(r.ctx, "acme"))
	_, err = other.Restore(r.ctx, bytes.NewReader(file.Bytes()), proto.RestoreOptions{})
	if r.must(err); other.knows(account) || peek(other.Tenant).ID != before.ID {
		t.Error("a restore into the default tenant made another, or changed the message")
	}
	r.must(restore())
	after := peek(other.service.Tenant("acme"))
	if !other.knows(account) || after.ID != before.ID || after.Count != 2 || after.FirstReceived != before.FirstReceived || after.Sent != before.Sent {
		t.Errorf("the key is lost, or %+v became %+v", before, after)
	}

	r.must(other.service.RevokeKey(r.ctx, "acme", account.AccessKey))
	r.must(other.service.Tenant("acme").DeleteQueue(r.ctx, "jobs", ""))
	if r.must(restore()); other.knows(account) {
		t.Error("a restore brought back a revoked key")
	}
}
