package api_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nkeys"

	"github.com/flotillamq/flotilla/api"
	"github.com/flotillamq/flotilla/proto"
)

const rootToken = "the token of the cluster's administrator"

var (
	rootRights = proto.Rights{Role: proto.RoleAdmin, Cluster: true}
	rootAccess = proto.Access{Credentials: []proto.LocalCredential{{
		Tenant: proto.DefaultTenant, Credential: proto.Credential{Name: "root", Kind: proto.KindToken, Login: proto.TokenLogin(rootToken), Rights: rootRights},
	}}}
)

func (r *rig) login(login proto.Login) *api.Session {
	r.t.Helper()
	s, err := r.service.Login(r.ctx, login)
	r.must(err)
	r.t.Cleanup(s.Close)
	return s
}

func (r *rig) wantLoginRefused(login proto.Login, code proto.Code) {
	r.t.Helper()
	_, err := r.service.Login(r.ctx, login)
	r.wantRefused(err, code)
}

// closed closes the rig, gives it these tenants, and returns its administrator.
func (r *rig) closed(tenants ...string) *api.Session {
	r.t.Helper()
	r.service.SetAccess(rootAccess)
	root := r.login(proto.Login{Door: proto.DoorAdmin, Token: rootToken})
	for _, name := range tenants {
		_, err := root.CreateTenant(r.ctx, name, proto.TenantLimits{})
		r.must(err)
	}
	return root
}

// token makes a credential that is named after its role.
func (r *rig) token(admin *api.Session, tenant string, role proto.Role) proto.Login {
	r.t.Helper()
	_, secret, err := admin.CreateCredential(r.ctx, tenant, proto.NewCredential{Name: string(role), Kind: proto.KindToken, Rights: proto.Rights{Role: role}})
	r.must(err)
	return proto.Login{Door: proto.DoorNATS, Remote: "127.0.0.1:1", Lasting: true, Token: secret}
}

func (r *rig) await(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (r *rig) awaitEnd(s *api.Session, code proto.Code) {
	r.t.Helper()
	r.await("a session to end", func() bool { return s.Err() != nil })
	<-s.Revoked()
	_, err := s.Streams(r.ctx)
	r.wantRefused(err, code)
}

func TestTheFirstCredentialClosesAClusterForGood(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	guest := r.login(proto.Login{Door: proto.DoorNATS, User: "any", Password: "thing"})
	_, err := guest.CreateTenant(r.ctx, "acme", proto.TenantLimits{})
	if r.must(err); !r.service.Open() {
		t.Error("an access key closed the cluster")
	}
	_, _, err = guest.CreateCredential(r.ctx, "acme", proto.NewCredential{Name: "a", Kind: proto.KindToken, Rights: proto.Rights{Role: proto.RoleAdmin}})
	r.wantRefused(err, proto.CodeUnsafe)
	_, secret, err := guest.CreateCredential(r.ctx, proto.DefaultTenant, proto.NewCredential{Name: "first", Kind: proto.KindToken, Rights: rootRights})
	r.must(err)
	r.awaitEnd(guest, proto.CodeRevoked)
	first := r.login(proto.Login{Door: proto.DoorAdmin, Token: secret})
	r.wantRefused(first.RevokeCredential(r.ctx, proto.DefaultTenant, "first"), proto.CodeUnsafe)

	r.must(r.closed().RevokeCredential(r.ctx, proto.DefaultTenant, "first"))
	r.service.SetAccess(proto.Access{})
	r.wantLoginRefused(proto.Login{Door: proto.DoorNATS}, proto.CodeUnauthenticated)
	r.wantLoginRefused(proto.Login{Door: proto.DoorSQS, AccessKey: "anything"}, proto.CodeUnauthenticated)
}

func TestEachKindOfCredential(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	root, app := r.closed("acme"), proto.Rights{Role: proto.RoleApp}
	create := func(kind proto.CredentialKind, identity string) (proto.Credential, string) {
		c, secret, err := root.CreateCredential(r.ctx, "acme", proto.NewCredential{Name: string(kind), Kind: kind, Rights: app, Identity: identity})
		r.must(err)
		return c, secret
	}
	user, password := create(proto.KindPassword, "")
	_, token := create(proto.KindToken, "")
	nkey, seed := create(proto.KindNKey, "")
	create(proto.KindCertificate, "worker.example")
	key, err := root.CreateKey(r.ctx, "acme", proto.RoleApp)
	r.must(err)
	pair, err := nkeys.FromSeed([]byte(seed))
	r.must(err)
	signature, err := pair.Sign([]byte("nonce"))
	r.must(err)
	signedWith := func(secret string) func(string) bool { return func(given string) bool { return given == secret } }

	for name, c := range map[string]struct{ right, wrong proto.Login }{
		"password":    {proto.Login{User: user.Login, Password: password}, proto.Login{User: "password", Password: password}},
		"token":       {proto.Login{Token: token}, proto.Login{Token: proto.TokenLogin(token)}},
		"nkey":        {proto.Login{NKey: nkey.Login, Nonce: []byte("nonce"), Signature: signature}, proto.Login{NKey: nkey.Login, Nonce: []byte("other"), Signature: signature}},
		"certificate": {proto.Login{Certified: []string{"other", "worker.example"}}, proto.Login{Certified: []string{"other"}}},
		key.AccessKey: {proto.Login{AccessKey: key.AccessKey, Signed: signedWith(key.Secret)}, proto.Login{AccessKey: key.AccessKey, Signed: signedWith("")}},
	} {
		s := r.login(c.right)
		if id := s.Identity(); id.Tenant != "acme" || id.Name != name || id.Rights != app || id.AccountID != key.ID {
			t.Errorf("%s logged in as %+v", name, id)
		}
		r.wantLoginRefused(c.wrong, proto.CodeUnauthenticated)
		stored, err := json.Marshal(r.meta.Tenant("acme"))
		r.must(err)
		for _, secret := range []string{password, token, seed, key.Secret} {
			if bytes.Contains(stored, []byte(secret)) {
				t.Errorf("the map has a secret: %s", stored)
			}
		}
		if name == key.AccessKey {
			r.must(root.RevokeKey(r.ctx, "acme", name))
		} else {
			r.must(root.RevokeCredential(r.ctx, "acme", name))
		}
		r.awaitEnd(s, proto.CodeRevoked)
		r.wantLoginRefused(c.right, proto.CodeUnauthenticated)
	}
}

func TestATenantsAdminGainsNothingBeyondIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	root := r.closed("acme", "rival")
	_, _, err := root.CreateCredential(r.ctx, proto.DefaultTenant, proto.NewCredential{Name: "ops", Kind: proto.KindToken, Rights: rootRights})
	r.must(err)
	for _, tenant := range []string{"acme", proto.DefaultTenant} {
		admin := r.login(r.token(root, tenant, proto.RoleAdmin))
		for _, wanted := range []proto.NewCredential{
			{Name: "x", Kind: proto.KindToken, Rights: rootRights},
			{Name: "x", Kind: proto.KindCertificate, Identity: "rival.example", Rights: proto.Rights{Role: proto.RoleRead}},
		} {
			_, _, err := admin.CreateCredential(r.ctx, tenant, wanted)
			r.wantRefused(err, proto.CodeForbidden)
		}
		r.wantRefused(admin.RevokeCredential(r.ctx, tenant, "ops"), proto.CodeCredentialNotFound)
		r.wantRefused(admin.ChangeTenant(r.ctx, tenant, proto.TenantChange{Limits: &proto.TenantLimits{}}), proto.CodeForbidden)
		if listed, err := admin.Credentials(r.ctx, tenant); err != nil || len(listed) != 1 || listed[0].Login != "" {
			t.Errorf("got %+v, %v", listed, err)
		}
		_, exists := admin.FindTenant(r.ctx, "rival")
		_, missing := admin.FindTenant(r.ctx, "nobody")
		if r.wantRefused(exists, proto.CodeForbidden); exists.Error() != missing.Error() {
			t.Errorf("%q and %q tell which tenant exists", exists, missing)
		}
	}
}

func TestSubjectPermissionsCannotBeLeftAtAnotherDoor(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	narrow := proto.Rights{Role: proto.RoleAdmin, Permissions: &proto.Permissions{Publish: proto.SubjectRule{Allow: []string{"a"}}}}
	_, token, err := r.closed("acme").CreateCredential(r.ctx, "acme", proto.NewCredential{Name: "narrow", Kind: proto.KindToken, Rights: narrow})
	r.must(err)
	r.wantLoginRefused(proto.Login{Door: proto.DoorAdmin, Token: token}, proto.CodeUnauthenticated)
	s := r.login(proto.Login{Door: proto.DoorNATS, Token: token})
	r.must(s.MayPublish("a"))
	r.wantRefused(s.MayPublish("b"), proto.CodeForbidden)
}

func TestASuspendedTenantKeepsItsDataAndADeletedOneNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	root := r.closed("acme")
	login := r.token(root, "acme", proto.RoleApp)
	app := r.login(login)
	_, err := app.DeclareQueue(r.ctx, proto.QueueSpec{Name: "jobs"})
	r.must(err)
	r.must(root.ChangeTenant(r.ctx, "acme", proto.TenantChange{Suspended: new(true)}))
	r.awaitEnd(app, proto.CodeSuspended)
	r.wantLoginRefused(login, proto.CodeSuspended)
	r.must(root.ChangeTenant(r.ctx, "acme", proto.TenantChange{Suspended: new(false)}))
	app = r.login(login)
	_, err = app.FindQueue(r.ctx, "jobs")
	r.must(err)

	r.wantRefused(root.DeleteTenant(r.ctx, "acme", false), proto.CodeConflict)
	r.must(root.DeleteTenant(r.ctx, "acme", true))
	r.awaitEnd(app, proto.CodeSuspended)
	r.closed("acme")
	r.wantLoginRefused(login, proto.CodeUnauthenticated)
	heir := r.login(r.token(root, "acme", proto.RoleAdmin))
	page, err := heir.Audit(r.ctx, proto.AuditQuery{})
	if r.must(err); len(page.Records) != 2 {
		t.Errorf("a new tenant of the same name sees %+v", page.Records)
	}
}

func TestANodesOwnSettingsMakeTenantsAndCanBeWithdrawn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	access := func(password string) proto.Access {
		return proto.Access{
			Credentials: []proto.LocalCredential{{Tenant: "acme", Credential: proto.Credential{
				Name: "ann", Kind: proto.KindPassword, Login: "ann", Hash: password, Rights: proto.Rights{Role: proto.RoleApp},
			}}},
			Tenants: []proto.LocalTenant{{Name: "acme", Limits: &proto.TenantLimits{Streams: 7}}},
			Guests:  map[proto.Door]proto.Guest{proto.DoorQueueHTTP: {Tenant: proto.DefaultTenant, Rights: proto.Rights{Role: proto.RoleRead}}},
		}
	}
	r.service.SetAccess(access("old"))
	ann := r.login(proto.Login{Door: proto.DoorNATS, User: "ann", Password: "old"})
	if r.service.SetAccess(access("old")); ann.Err() != nil || ann.Limits().Streams != 7 {
		t.Errorf("after a reload that changed nothing: %v, %+v", ann.Err(), ann.Limits())
	}
	r.service.SetAccess(access("new"))
	r.wantRefused(ann.Err(), proto.CodeRevoked)
	_, err := r.login(proto.Login{Door: proto.DoorQueueHTTP}).DeclareQueue(r.ctx, proto.QueueSpec{Name: "jobs"})
	r.wantRefused(err, proto.CodeUnauthenticated)
}

func TestSecretsFollowTheClusterKey(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.service.SetSecretKeys([]byte("the old key"))
	_, key := r.newTenant("acme")
	if r.service.SetSecretKeys([]byte("the new key"), []byte("the old key")); r.service.StaleSecrets() != 1 {
		t.Fatal("the secret is not under the old key")
	}
	go r.service.RunAccess(r.ctx)
	r.await("the secret to be sealed anew", func() bool { return r.service.StaleSecrets() == 0 })
	r.login(proto.Login{Door: proto.DoorSQS, AccessKey: key.AccessKey, Signed: func(secret string) bool { return secret == key.Secret }})
}

func TestTheAuditLogSaysWhoDidWhat(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	root := r.closed("acme", "rival")
	login := r.token(root, "acme", proto.RoleApp)
	app, admin := r.login(login), r.login(r.token(root, "acme", proto.RoleAdmin))
	for range 2 {
		_, err := app.CreateStream(r.ctx, proto.StreamConfig{Name: "S", Subjects: []string{"s"}, Retention: proto.RetainLimits, Replicas: 1})
		r.must(err)
	}
	r.must(send(r, app, "made", 1))
	r.must(root.ChangeTenant(r.ctx, "acme", proto.TenantChange{AuditData: new(true)}))
	r.must(send(r, app, "made", 1))
	r.wantRefused(app.DeleteStream(r.ctx, "S"), proto.CodeForbidden)
	r.wantLoginRefused(proto.Login{Door: proto.DoorNATS, Token: login.Token + "x"}, proto.CodeUnauthenticated)

	lines := func(s *api.Session, q proto.AuditQuery) string {
		page, err := s.Audit(r.ctx, q)
		r.must(err)
		var text strings.Builder
		for _, record := range page.Records {
			text.WriteString(strings.Join([]string{record.Tenant, record.Actor, string(record.Action), record.Target, record.Outcome}, "|") + "\n")
		}
		return text.String()
	}
	want := `acme||tenant.create|acme|ok
acme||credential.create|app|ok
acme||credential.create|admin|ok
acme|app|stream.create|S|ok
acme|app|queue.create|made|ok
acme||tenant.update|acme|ok
acme|app|message.publish|made|ok
acme|app|stream.delete|S|forbidden
`
	if got := lines(admin, proto.AuditQuery{}); got != want {
		t.Errorf("the tenant sees:\n%swant:\n%s", got, want)
	}
	if got := lines(root, proto.AuditQuery{}); !strings.Contains(got, "rival|root|tenant.create|rival|ok") || !strings.Contains(got, "||login||unauthenticated") {
		t.Errorf("the cluster's administrator sees:\n%s", got)
	}
	_, err := admin.Audit(r.ctx, proto.AuditQuery{Tenant: "rival"})
	r.wantRefused(err, proto.CodeForbidden)

	own, err := root.Within(r.ctx, proto.InternalTenant)
	r.must(err)
	_, err = own.Verify(r.ctx, "AUDIT")
	r.must(err)
	_, err = own.Purge(r.ctx, "AUDIT", proto.Purge{})
	r.wantRefused(err, proto.CodeForbidden)
	r.wantRefused(own.DeleteStream(r.ctx, "AUDIT"), proto.CodeForbidden)
	own.Publish(r.ctx, own.Stream("AUDIT"), &proto.Publish{}, func(receipt proto.Receipt) { r.wantRefused(receipt.Err.Err(), proto.CodeForbidden) })
	if stats, err := root.Stats(r.ctx); err != nil || stats.Streams != 2 {
		t.Errorf("got %+v, %v, want the tenant's two streams", stats, err)
	}
}

func TestTheAuditLogHasWhatALimitRefusedAndNoTentativeLogin(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	root, login := r.limited(proto.TenantLimits{Streams: 1, ConnectionRates: proto.Traffic{BytesIn: 10}})
	r.must(root.ChangeTenant(r.ctx, "acme", proto.TenantChange{AuditData: new(true)}))
	s := r.login(login)
	r.must(send(r, s, "jobs", 10_000))
	r.wantRefused(send(r, s, "late", 1), proto.CodeRateLimited)
	_, err := s.DeclareQueue(r.ctx, proto.QueueSpec{Name: "second"})
	r.wantRefused(err, proto.CodeOverQuota)
	r.wantLoginRefused(proto.Login{Door: proto.DoorQueue, Certified: []string{"nobody"}, Tentative: true}, proto.CodeUnauthenticated)

	page, err := root.Audit(r.ctx, proto.AuditQuery{})
	r.must(err)
	var failures []string
	for _, record := range page.Records {
		if record.Outcome != "ok" {
			failures = append(failures, fmt.Sprint(record.Action, " ", record.Target, " ", record.Outcome))
		}
	}
	if want := []string{"message.publish late " + string(proto.CodeRateLimited), "queue.create second over_quota"}; !slices.Equal(failures, want) {
		t.Errorf("got %q, want %q", failures, want)
	}
}

func TestManyCredentialsCannotFloodTheAuditLog(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const clients = 900
	access := proto.Access{Credentials: slices.Clone(rootAccess.Credentials)}
	for i := range clients {
		c := proto.Credential{Name: fmt.Sprint(i), Kind: proto.KindCertificate, Login: fmt.Sprint(i), Rights: proto.Rights{Role: proto.RoleRead}}
		access.Credentials = append(access.Credentials, proto.LocalCredential{Tenant: proto.DefaultTenant, Credential: c})
	}
	r.service.SetAccess(access)
	for i := range clients {
		r.wantRefused(r.login(proto.Login{Certified: []string{fmt.Sprint(i)}}).DeleteStream(r.ctx, "S"), proto.CodeForbidden)
	}
	root := r.login(proto.Login{Token: rootToken})
	r.await("every refusal to be counted", func() bool {
		page, err := root.Audit(r.ctx, proto.AuditQuery{Limit: clients})
		if r.must(err); len(page.Records) == clients {
			t.Fatal("each has a record of its own")
		}
		var counted uint64
		for _, record := range page.Records {
			counted += max(record.Count, 1)
		}
		return counted == clients
	})
}

// impatient is the context of a client that is there for every check, and waits for nothing.
type impatient struct{ context.Context }

func (impatient) Done() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}

// wantBraked has a guesser book more than it may wait for, which only one with a record can.
func (r *rig) wantBraked(right proto.Login) {
	r.t.Helper()
	gone, leave := context.WithCancel(r.ctx)
	leave()
	for range 1000 {
		r.service.Login(gone, right) //nolint:errcheck // it cannot succeed
	}
	if _, err := r.service.Login(impatient{r.ctx}, right); proto.CodeOf(err) != proto.CodeBusy {
		r.t.Errorf("got %v, want the brake's refusal", err)
	}
}

func TestAGuesserCannotShakeOffTheBrake(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.service.SetAccess(proto.Access{Credentials: []proto.LocalCredential{
		{Tenant: proto.DefaultTenant, Credential: proto.Credential{Name: "short", Kind: proto.KindToken, Login: proto.TokenLogin("short"), Rights: rootRights}},
		{Tenant: proto.DefaultTenant, Credential: proto.Credential{Name: "ann", Kind: proto.KindPassword, Login: "ann", Hash: "right", Rights: rootRights}},
	}})
	r.wantLoginRefused(proto.Login{Token: "wrong", User: "one"}, proto.CodeUnauthenticated)
	r.wantBraked(proto.Login{Token: "short", User: "another"})

	for i := 0; ; i++ { // until a guess is given up before its turn
		remote := fmt.Sprintf("host%d:1", i)
		if _, err := r.service.Login(impatient{r.ctx}, proto.Login{Remote: remote, User: "ann", Password: "wrong"}); proto.CodeOf(err) == proto.CodeBusy {
			r.wantBraked(proto.Login{Remote: remote, User: "ann", Password: "right"})
			return
		}
	}
}

func TestADeletedTenantIsForgottenButBilled(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	root := r.closed("acme")
	_, err := r.login(r.token(root, "acme", proto.RoleApp)).Post(r.ctx, &proto.CoreMessage{Subject: "s"}, false)
	r.must(err)
	r.must(root.DeleteTenant(r.ctx, "acme", false))
	r.await("its account to go", func() bool { return !r.service.HasAccount("acme") })
	report, err := root.Usage(r.ctx, proto.UsageQuery{})
	if r.must(err); !slices.ContainsFunc(report.Tenants, func(u proto.TenantUsage) bool { return u.Deleted && u.MessagesIn == 1 }) {
		t.Errorf("got %+v", report.Tenants)
	}
}
