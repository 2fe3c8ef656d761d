package api

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/api/tracing"
	"github.com/flotillamq/flotilla/api/traffic"
	"github.com/flotillamq/flotilla/proto"
)

// Session is the cluster as one client may use it, and all that a front door gets. Each method
// is that of Tenant or Service, behind the client's rights, its tenant's limits and the audit log.
//
// A refusal for want of rights is CodeForbidden, or for a guest CodeUnauthenticated. Once the
// session is revoked, it is Err. A limit's is CodeOverQuota or CodeRateLimited.
type Session struct {
	*visit
	// These are of the tenant that it acts on, which an administrator can choose.
	tenant  *Tenant
	account *account
	traffic *traffic.Meter
	spans   tracing.Scope
}

// visit is one login.
type visit struct {
	service  *Service
	proof    proof
	admitted admission
	remote   string
	lasting  bool
	permit   *rules.Permit
	flows    [2]rules.Flow
	// prepaid is one more than the size of a message that Post has spent, and Publish need not.
	prepaid atomic.Int64

	valid context.Context
	end   context.CancelCauseFunc
}

func (s *Service) openSession(login *proto.Login, shown proof, admitted admission) (*Session, error) {
	v := &visit{service: s, proof: shown, admitted: admitted, remote: login.Remote, lasting: login.Lasting, permit: rules.NewPermit(admitted.Rights.Permissions)}
	v.valid, v.end = context.WithCancelCause(context.Background())
	session := v.actingOn(admitted.Tenant)
	if err := session.account.join(session); err != nil {
		return nil, err
	}
	// A change between the login and the join was reviewed without it.
	if session.review(); session.Err() != nil {
		defer session.Close()
		return nil, session.Err()
	}
	return session, nil
}

func (v *visit) actingOn(tenant string) *Session {
	s := &Session{visit: v, tenant: v.service.TenantOf(tenant)}
	s.account, s.tenant.actor = s.tenant.account, s
	s.traffic, s.spans = s.account.trafficAt(v.proof.door), v.service.tracer.At(tenant, v.proof.door)
	return s
}

// Close frees the session's place among its tenant's connections. It may be repeated.
// What the client began goes on, and its deliveries can still be settled.
func (s *Session) Close() { s.account.leave(s) }

// Identity says who the client is.
func (s *Session) Identity() proto.Identity { return s.admitted.Identity }

// Revoked closes when the credential is revoked, or its tenant suspended or deleted. The
// door must then drop the client.
func (s *Session) Revoked() <-chan struct{} { return s.valid.Done() }

// Err is nil until the session is revoked, and then CodeRevoked or CodeSuspended.
func (s *Session) Err() error {
	if s.valid.Err() == nil {
		return nil
	}
	return context.Cause(s.valid)
}

// Limits returns those of the tenant.
func (s *Session) Limits() proto.TenantLimits { return *s.account.limits() }

// Within returns the session as it acts on a tenant. Any but its own is for an administrator of
// the cluster. The result needs no Close.
func (s *Session) Within(ctx context.Context, tenant string) (*Session, error) {
	if tenant == s.tenant.name {
		return s, nil
	}
	if err := s.Allow(rules.ActAsTenant); err != nil {
		return nil, err
	}
	if s.service.Tenant(tenant) == nil && tenant != proto.InternalTenant {
		if _, err := s.service.FindTenant(ctx, tenant); err != nil {
			return nil, err
		}
	}
	return s.actingOn(tenant), nil
}

// Allow is for what a door serves by itself, such as metrics, and for a refusal before a long upload.
func (s *Session) Allow(action proto.Action) error { return s.allow(action, "") }

// May is Allow for a choice of what to show. It leaves no audit record.
func (s *Session) May(action proto.Action) bool {
	return s.Err() == nil && rules.Check(&s.admitted.Rights, action, false) == nil
}

func (s *Session) allow(action proto.Action, target string) error {
	return s.allowOn(s.tenant.name, action, target)
}

// allowOn says the same of a tenant that exists and of one that does not.
func (s *Session) allowOn(tenant string, action proto.Action, target string) error {
	if err := s.Err(); err != nil {
		return err
	}
	refusal := rules.Check(&s.admitted.Rights, action, tenant != s.admitted.Tenant)
	if refusal == nil && tenant == proto.InternalTenant && !s.service.mayTend(action, target) {
		return s.refuse(action, target, errInternal)
	}
	if refusal == nil {
		return nil
	}
	if s.admitted.Anonymous() {
		refusal.Code = proto.CodeUnauthenticated
	}
	return s.refuse(action, target, refusal)
}

func (s *Session) refuse(action proto.Action, target string, refusal *proto.Error) error {
	s.service.audit.tally(s.auditRecord(s.admitted.Tenant, action, target, refusal), s.admitted.AccountID)
	return refusal
}

// use is allow for an operation on data, which the tenant may want in the audit log.
func (s *Session) use(action proto.Action, target string) error {
	if err := s.allow(action, target); err != nil {
		return err
	}
	return s.used(action, target, nil)
}

// used follows allow where a limit may still refuse. It records that verdict, and returns it.
func (s *Session) used(action proto.Action, target string, verdict error) error {
	if record := s.account.record.Load(); record.AuditData && rules.Of(action).Audit != rules.Never {
		s.service.audit.tally(s.auditRecord(s.tenant.name, action, target, verdict), record.AccountID)
	}
	return verdict
}

// look is for a request that changes nothing.
func look[T any](s *Session, action proto.Action, target string, do func() (T, error)) (result T, err error) {
	if err := s.use(action, target); err != nil {
		return result, err
	}
	return do()
}

// change is for a request that the audit log records, with its outcome.
func change[T any](s *Session, action proto.Action, target string, do func() (T, error)) (result T, err error) {
	err = s.changeOn(s.tenant.name, action, target, func() (err error) {
		result, err = do()
		return err
	})
	return result, err
}

func (s *Session) change(action proto.Action, target string, do func() error) error {
	return s.changeOn(s.tenant.name, action, target, do)
}

// changeOn takes no tenant for what concerns the cluster alone.
func (s *Session) changeOn(tenant string, action proto.Action, target string, do func() error) error {
	if err := s.allowOn(tenant, action, target); err != nil {
		return err
	}
	before := s.service.record(tenant)
	err := do()
	s.record(tenant, before, action, target, err)
	return err
}

// declare is change for a request that clients repeat whenever they connect. It is recorded
// only if state, which must be comparable, shows that it did something, or if it may have.
func (s *Session) declare(action proto.Action, target string, state func() any, do func() error) error {
	if err := s.allow(action, target); err != nil {
		return err
	}
	before := state()
	err := do()
	if err == nil && state() != before || notable(err) {
		s.record(s.tenant.name, nil, action, target, err)
	}
	return err
}

// notable is true of the failures of a declaration that the audit log has.
func notable(err error) bool {
	code := proto.CodeOf(err)
	return code == proto.CodeOutcomeUnknown || code == proto.CodeOverQuota
}

// record takes the tenant as it was, in case the action has deleted it.
func (s *Session) record(tenant string, was *proto.Tenant, action proto.Action, target string, err error) {
	r, accountID := s.auditRecord(tenant, action, target, err), ""
	if was == nil {
		was = s.service.record(tenant)
	}
	if was != nil {
		accountID = was.AccountID
	}
	if err == nil || proto.CodeOf(err) == proto.CodeOutcomeUnknown {
		s.service.audit.write(r, accountID)
	} else {
		s.service.audit.tally(r, accountID)
	}
}

func (s *Session) auditRecord(tenant string, action proto.Action, target string, err error) proto.AuditRecord {
	return proto.AuditRecord{
		Tenant: tenant, Actor: s.admitted.Name, ActorTenant: s.admitted.Tenant, Door: s.proof.door, Remote: s.remote,
		Action: action, Target: target, Outcome: outcomeOf(err),
	}
}

// untilRevoked is for a request that may wait long.
func untilRevoked[T any](ctx context.Context, s *Session, do func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.valid, func() { cancel(errRevoked) })()
	result, err := do(ctx)
	if err != nil && errors.Is(context.Cause(ctx), errRevoked) {
		err = s.Err()
	}
	return result, err
}
