package api

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"

	"github.com/nats-io/nkeys"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
)

var (
	errNoCredentials = proto.Errorf(proto.CodeUnauthenticated, "credentials are required")
	errWrongLogin    = proto.Errorf(proto.CodeUnauthenticated, "the credentials are wrong")
	errRevoked       = proto.Errorf(proto.CodeRevoked, "the credentials are no longer valid")
)

// proof is what a login has shown. Without a kind, it is a guest's.
type proof struct {
	door proto.Door
	key  loginKey
}

// admission is what a proof is worth.
type admission struct {
	proto.Identity
	hash string // so that a new password ends the sessions of the old
}

// Login lets a client in. The session must be closed. A refusal is CodeUnauthenticated, and slow,
// or CodeSuspended, or CodeOverQuota for one connection too many. Other codes say nothing of
// the credentials.
//
// While the node is open, credentials that it does not know make a guest. So they do at a door
// that the node's settings give guests, other than that of NATS.
func (s *Service) Login(ctx context.Context, login proto.Login) (*Session, error) {
	shown, admitted, err := s.admit(ctx, &login)
	var session *Session
	if err == nil {
		session, err = s.openSession(&login, shown, admitted)
	}
	if code := proto.CodeOf(err); !login.Tentative && (code == proto.CodeUnauthenticated || code == proto.CodeSuspended || code == proto.CodeOverQuota) {
		s.auditRefusedLogin(&login, &admitted.Identity, code)
	}
	return session, err
}

// AccessKeyHolder names the tenant that has a key, so that a door can judge a request before it
// has read what is signed. It names none only when it is certain that the key is unknown.
func (s *Service) AccessKeyHolder(ctx context.Context, id string) (tenant string, err error) {
	if !proto.IsAccessKey(id) {
		return "", nil
	}
	admitted, err := s.identifyFresh(ctx, proof{proto.DoorSQS, loginKey{proto.KindAccessKey, id}})
	switch proto.CodeOf(err) {
	case "", proto.CodeSuspended:
		return admitted.Tenant, nil
	case proto.CodeUnauthenticated:
		return "", nil
	}
	return "", err
}

// TakesGuests reports whether a door lets in clients that show no credentials.
func (s *Service) TakesGuests(door proto.Door) bool {
	_, taken := s.guestAt(door)
	return taken
}

// admit returns, even with a refusal, whose credential was tried if that is known.
func (s *Service) admit(ctx context.Context, login *proto.Login) (proof, admission, error) {
	if !s.meta.Synced() && s.meta.CheckQuorum() == nil {
		// A credential may have been revoked, or the cluster closed, while the node was away.
		// One that cannot find out goes by what it knows, as one that is cut off does.
		_ = s.meta.CatchUp(ctx)
	}
	guest := proof{door: login.Door}
	shown, tried := proofOf(login)
	if !tried {
		for _, name := range login.Certified {
			certified := proof{login.Door, loginKey{proto.KindCertificate, name}}
			if admitted, err := s.identifyFresh(ctx, certified); proto.CodeOf(err) != proto.CodeUnauthenticated {
				return certified, admitted, err
			}
		}
	}
	if !tried || s.Open() && shown.key.kind != proto.KindAccessKey {
		admitted, err := s.identifyFresh(ctx, guest)
		return guest, admitted, err
	}
	shown, admitted, err := s.verify(ctx, login, shown)
	if proto.CodeOf(err) == proto.CodeUnauthenticated && admitted.Anonymous() && login.Door != proto.DoorNATS && s.TakesGuests(login.Door) {
		admitted, err = s.identifyFresh(ctx, guest)
		return guest, admitted, err
	}
	return shown, admitted, err
}

func proofOf(login *proto.Login) (p proof, tried bool) {
	switch p.door = login.Door; {
	case login.AccessKey != "":
		p.key = loginKey{proto.KindAccessKey, login.AccessKey}
	case login.NKey != "":
		p.key = loginKey{proto.KindNKey, login.NKey}
	case login.Token != "":
		p.key = loginKey{proto.KindToken, proto.TokenLogin(login.Token)}
	case login.User != "" || login.Password != "":
		p.key = loginKey{proto.KindPassword, login.User}
	}
	return p, p.key.kind != ""
}

// verify checks the secret behind a proof. Only then does it say that the tenant is suspended.
func (s *Service) verify(ctx context.Context, login *proto.Login, shown proof) (proof, admission, error) {
	k := &s.keeper
	guesser, braked := guesserOf(login, shown), guessable(login, shown)
	if braked {
		if err := k.brake.Wait(ctx, guesser); err != nil {
			return shown, admission{}, err
		}
	}
	admitted, refusal := s.identifyFresh(ctx, shown)
	if code := proto.CodeOf(refusal); refusal != nil && code != proto.CodeUnauthenticated && code != proto.CodeSuspended {
		return shown, admitted, refusal
	}
	right, err := s.proves(ctx, login, shown, &admitted)
	if !right && err == nil && shown.key.kind == proto.KindToken {
		if shown, right, err = s.tryHashedTokens(ctx, login); right {
			admitted, refusal = s.identifyFresh(ctx, shown)
		}
	}
	switch {
	case err != nil:
		if braked { // a secret that is known passes without a turn, so not to get one is an answer too
			k.brake.Fail(ctx, guesser)
		}
		return shown, admitted, err
	case right && shown.key.kind == proto.KindPassword:
		k.brake.Pass(guesser)
	case right:
	case admitted.Anonymous() && login.Door != proto.DoorNATS && s.Open():
		return shown, admitted, errWrongLogin // it comes in as a guest, and has no cause to guess
	default:
		k.brake.Fail(ctx, guesser)
		return shown, admitted, errWrongLogin
	}
	return shown, admitted, refusal
}

// guesserOf takes nothing from the login that a guesser could vary and still be trying the same secret.
func guesserOf(login *proto.Login, shown proof) string {
	host, _, _ := net.SplitHostPort(login.Remote)
	if shown.key.kind == proto.KindPassword {
		return fmt.Sprint(host, " ", shown.key.kind, " ", login.User)
	}
	return fmt.Sprint(host, " ", shown.key.kind)
}

// guessable is true of a secret that a person may have chosen. The holder of one that is too
// long to guess waits for nobody, though it may share its address with a guesser.
func guessable(login *proto.Login, shown proof) bool {
	const unguessable = 24 // characters
	return shown.key.kind == proto.KindPassword || shown.key.kind == proto.KindToken && len(login.Token) < unguessable
}

func (s *Service) proves(ctx context.Context, login *proto.Login, shown proof, admitted *admission) (bool, error) {
	switch {
	case shown.key.kind == proto.KindPassword: // a user who does not exist takes as long
		return s.keeper.passwords.Check(ctx, admitted.hash, login.Password)
	case admitted.Anonymous():
		return false, nil
	case admitted.Kind == proto.KindNKey:
		public, err := nkeys.FromPublicKey(login.NKey)
		return err == nil && len(login.Nonce) > 0 && public.Verify(login.Nonce, login.Signature) == nil, nil
	case admitted.Kind == proto.KindAccessKey:
		secret, err := s.secretOf(login.AccessKey)
		return err == nil && secret != "" && login.Signed != nil && login.Signed(secret), err
	}
	return admitted.Kind == proto.KindToken, nil // it was found by its hash
}

func (s *Service) tryHashedTokens(ctx context.Context, login *proto.Login) (proof, bool, error) {
	for _, c := range s.keeper.local.Load().hashedTokens {
		if right, err := s.keeper.passwords.Check(ctx, c.Hash, login.Token); right || err != nil {
			return proof{login.Door, keyOf(&c.Credential)}, right, err
		}
	}
	return proof{}, false, nil
}

// identifyFresh is identify, but does not go by a map that may lack an access key, whose
// request might pass for a guest's, or a tenant that the node's settings name.
func (s *Service) identifyFresh(ctx context.Context, p proof) (admission, error) {
	admitted, err := s.identify(p)
	switch {
	case proto.CodeOf(err) == proto.CodeTenantNotFound:
		_, err = s.provideTenant(ctx, admitted.Tenant)
	case p.key.kind == proto.KindAccessKey && proto.IsAccessKey(p.key.text) && (admitted.Anonymous() || !s.meta.Synced()):
		err = s.meta.CatchUp(ctx)
	default:
		return admitted, err
	}
	if err != nil {
		return admission{}, err
	}
	return s.identify(p)
}

// identify says whose a proof is, by what this node knows. The node's own credentials come first.
func (s *Service) identify(p proof) (a admission, err error) {
	var found bool
	if p.key.kind == "" {
		var guest proto.Guest
		if guest, found = s.guestAt(p.door); !found {
			return a, errNoCredentials
		}
		a.Tenant, a.Rights = guest.Tenant, guest.Rights
	} else if a, found = s.lookUp(p.door, p.key); !found {
		return a, errWrongLogin
	}
	record := s.record(a.Tenant)
	switch {
	case a.Rights.Permissions != nil && p.door != proto.DoorNATS:
		return a, errWrongLogin
	case a.AccountID != "" && (record == nil || a.AccountID != record.AccountID): // the tenant went just now
		return admission{}, errWrongLogin
	case record == nil:
		return a, proto.TenantNotFound(a.Tenant)
	case record.Suspended:
		return a, proto.Errorf(proto.CodeSuspended, "tenant %q is suspended", a.Tenant)
	}
	a.AccountID = record.AccountID
	return a, nil
}

func (s *Service) guestAt(door proto.Door) (proto.Guest, bool) {
	local := s.keeper.local.Load()
	if guest, given := local.Guests[door]; given {
		return guest, true
	}
	everything := proto.Guest{Tenant: proto.DefaultTenant, Rights: proto.Rights{Role: proto.RoleAdmin, Cluster: true}}
	return everything, s.Open() && !slices.Contains(local.Shut, door)
}

func (s *Service) lookUp(door proto.Door, key loginKey) (admission, bool) {
	holder := func(tenant, accountID string, c *proto.Credential) (admission, bool) {
		return admission{proto.Identity{Tenant: tenant, AccountID: accountID, Kind: c.Kind, Name: c.Name, Rights: c.Rights}, c.Hash}, true
	}
	if c := s.keeper.local.Load().byLogin[key]; c != nil && (c.Doors == nil || slices.Contains(c.Doors, door)) {
		return holder(c.Tenant, "", &c.Credential)
	}
	if key.kind == proto.KindAccessKey {
		t := s.meta.TenantByKey(key.text)
		if t == nil {
			return admission{}, false
		}
		role := cmp.Or(t.Keys[t.KeyIndex(key.text)].Role, proto.RoleOperator)
		return holder(t.Name, t.AccountID, &proto.Credential{Kind: key.kind, Name: key.text, Rights: proto.Rights{Role: role}})
	}
	t := s.meta.TenantByLogin(key.kind, key.text)
	if t == nil {
		return admission{}, false
	}
	return holder(t.Name, t.AccountID, &t.Credentials[slices.IndexFunc(t.Credentials, func(c proto.Credential) bool { return keyOf(&c) == key })])
}

// auditRefusedLogin names only a credential that exists: any other name may be a mistyped password.
func (s *Service) auditRefusedLogin(login *proto.Login, tried *proto.Identity, why proto.Code) {
	r := proto.AuditRecord{Door: login.Door, Remote: login.Remote, Action: rules.Login, Outcome: string(why)}
	r.Tenant, r.ActorTenant, r.Actor = tried.Tenant, tried.Tenant, tried.Name
	s.audit.tally(r, tried.AccountID)
}
