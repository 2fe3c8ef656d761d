package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/internal/auth"
	"github.com/flotillamq/flotilla/proto"
)

// natsUser is one of users, or the login of an authorization block itself.
type natsUser struct {
	entry
	name, password, token, nkey string
	permissions                 *proto.Permissions
	// connectionTypes, unless nil, are all that it may use.
	connectionTypes []string
}

// natsRealm is the authorization block, or an account.
type natsRealm struct {
	entry
	users     []natsUser
	defaults  *proto.Permissions
	jetStream bool
	limits    proto.TenantLimits // an account's
}

func textInto(field *string) natsKey {
	return reads(func(_ *natsFile, e entry) (err error) {
		*field, err = e.text()
		return err
	})
}

func (f *natsFile) readAuthorization(e entry) error {
	realm, own := &f.authorization, natsUser{entry: e}
	realm.entry = e
	err := f.readGuard(e, natsKeys{
		"user username": textInto(&own.name), "pass password": textInto(&own.password), "token": textInto(&own.token),
		"users": reads(realm.readUsers), "permissions default_permission default_permissions": permissionsInto(&realm.defaults),
		"timeout":                secondsInto(&f.authTimeout),
		"auth_callout auth_hook": refused("Flotilla asks no other service who a client is"),
		"proxy_required":         noProxies,
	})
	if own.name+own.password+own.token != "" {
		realm.users = append(realm.users, own)
	}
	return err
}

func (r *natsRealm) readUsers(f *natsFile, e entry) error {
	for _, item := range e.items() {
		u := natsUser{entry: item}
		err := f.readGuard(item, natsKeys{
			"user username": textInto(&u.name), "pass password": textInto(&u.password), "nkey": textInto(&u.nkey),
			"permission permissions authorization":              permissionsInto(&u.permissions),
			"allowed_connection_types connection_types clients": textsInto(&u.connectionTypes),
			"proxy_required": noProxies,
		})
		if err != nil {
			return err
		}
		r.users = append(r.users, u)
	}
	return nil
}

func textsInto(field *[]string) natsKey {
	return reads(func(_ *natsFile, e entry) error {
		for _, item := range e.items() {
			text, err := item.text()
			if err != nil {
				return err
			}
			*field = append(*field, text)
		}
		return nil
	})
}

// secondsInto takes a number of seconds, or a duration.
func secondsInto(field *value) natsKey {
	return reads(func(_ *natsFile, e entry) error {
		d, err := e.duration()
		*field = value{text: d.String(), origin: e.origin()}
		return err
	})
}

func permissionsInto(field **proto.Permissions) natsKey {
	return reads(func(f *natsFile, e entry) error {
		p := new(proto.Permissions)
		*field = p
		return f.readGuard(e, natsKeys{
			"pub publish import": subjectsInto(&p.Publish), "sub subscribe export": subjectsInto(&p.Subscribe),
			"allow_responses publish_allow_responses": responsesInto(&p.Responses),
		})
	})
}

func subjectsInto(rule *proto.SubjectRule) natsKey {
	allow := reads(func(f *natsFile, e entry) error {
		if e.blank() {
			f.warn(`%s is empty, which allows everything, as in nats-server; to allow nothing, deny ">"`, e.origin())
		}
		return textsInto(&rule.Allow).read(f, e)
	})
	return reads(func(f *natsFile, e entry) (err error) {
		if e.isBlock() {
			err = f.readGuard(e, natsKeys{"allow": allow, "deny": textsInto(&rule.Deny)})
		} else {
			err = allow.read(f, e)
		}
		oneSpace := func(rule string) string { return strings.Join(strings.Fields(rule), " ") } // before a queue group
		for _, patterns := range [][]string{rule.Allow, rule.Deny} {
			copy(patterns, convert(patterns, oneSpace))
		}
		return err
	})
}

// responsesInto follows nats-server, to which zero is the default.
func responsesInto(field **proto.Responses) natsKey {
	return reads(func(f *natsFile, e entry) error {
		if on, ok := e.value.(bool); ok {
			if on {
				*field = new(defaultResponses)
			}
			return nil
		}
		r := new(defaultResponses)
		*field = r
		return f.readGuard(e, natsKeys{
			"max max_msgs max_messages max_responses": reads(func(_ *natsFile, e entry) error {
				n, err := e.number()
				r.Max = cmp.Or(int(n), r.Max)
				return err
			}),
			"expires expiration ttl": reads(func(_ *natsFile, e entry) error {
				d, err := e.duration()
				r.Within = cmp.Or(int64(d), r.Within)
				return err
			}),
		})
	})
}

// grantUsers makes each an admin of its tenant, narrowed by its permissions.
func (f *natsFile) grantUsers(r *natsRealm, tenant string) error {
	for _, u := range r.users {
		rights := proto.Rights{Role: proto.RoleAdmin, Cluster: tenant == proto.SystemAccount, Permissions: cmp.Or(u.permissions, r.defaults)}
		if !r.jetStream && tenant != proto.SystemAccount {
			rights.Permissions = withoutJetStream(rights.Permissions)
		}
		err := rights.Validate()
		if err == nil {
			err = f.grantUser(u, tenant, rights)
		}
		if err != nil {
			return u.errorf("%v", err)
		}
	}
	return nil
}

func withoutJetStream(p *proto.Permissions) *proto.Permissions {
	narrowed := *cmp.Or(p, new(proto.Permissions))
	narrowed.Publish.Deny = append(slices.Clone(narrowed.Publish.Deny), "$JS.API.>")
	return &narrowed
}

func (f *natsFile) grantUser(u natsUser, tenant string, rights proto.Rights) error {
	if u.connectionTypes != nil && !slices.ContainsFunc(u.connectionTypes, func(t string) bool { return strings.EqualFold(t, "STANDARD") }) {
		f.closed = true
		f.warn("%s cannot log in: Flotilla has only the connection type STANDARD", u.origin())
		return nil
	}
	isGuest := f.guestName != "" && f.guestName == cmp.Or(u.nkey, u.name)
	if isGuest {
		f.closed, f.guestsChosen = true, true
		if f.tls.maps {
			f.warn("%s has no effect, since verify_and_map refuses a certificate that names no user", f.guest.origin())
		} else {
			f.admitGuests(proto.DoorNATS, tenant, rights)
		}
	}
	c, err := f.credentialOf(u)
	if errors.Is(err, errNoPassword) && isGuest {
		return nil
	}
	var doors []proto.Door
	if u.connectionTypes != nil || f.tls.verifies() { // the other doors would ask for no certificate
		doors = []proto.Door{proto.DoorNATS}
	}
	c.Rights = rights
	f.grant(u.origin(), tenant, c, doors...)
	return err
}

var errNoPassword = errors.New("a user needs a password, unless it is no_auth_user or tls has verify_and_map")

func (f *natsFile) credentialOf(u natsUser) (proto.Credential, error) {
	secret := cmp.Or(u.token, u.password)
	switch {
	case bcryptHash.MatchString(secret) && !auth.IsBcrypt(secret):
		return proto.Credential{}, errors.New("its bcrypt hash is cut short or damaged")
	case u.token+u.nkey != "" && u.name+u.password != "":
		return proto.Credential{}, errors.New("it has a token or an nkey, and a user or a password too: keep one")
	case u.nkey != "":
		return proto.Credential{Name: u.nkey, Kind: proto.KindNKey, Login: u.nkey}, checkNKey(u.nkey)
	case auth.IsBcrypt(u.token):
		return proto.Credential{Name: "token", Kind: proto.KindToken, Hash: u.token}, nil
	case u.token != "":
		return tokenCredential("token", u.token, proto.Rights{}), nil
	case u.name == "":
		return proto.Credential{}, errors.New("it needs a user or an nkey")
	case f.tls.maps:
		if u.password != "" {
			f.warn("%s: the password has no effect, since verify_and_map goes by the certificate", u.origin())
		}
		return proto.Credential{Name: u.name, Kind: proto.KindCertificate, Login: certificateName(u.name)}, nil
	case u.password == "":
		return proto.Credential{}, errNoPassword
	}
	return proto.Credential{Name: u.name, Kind: proto.KindPassword, Login: u.name, Hash: u.password}, nil
}

// setLoginTimeout adds nats-server's two limits up, since one covers both steps here.
func (f *natsFile) setLoginTimeout() {
	const theirDefault = 2 * time.Second
	of := func(v value) time.Duration {
		d, _ := time.ParseDuration(v.text) // none is zero
		return cmp.Or(max(d, 0), theirDefault)
	}
	total := of(f.authTimeout)
	if f.tls.certFile != "" {
		total += of(f.tls.timeout)
	}
	if origin := cmp.Or(f.authTimeout.origin, f.tls.timeout.origin); origin != "" {
		f.set(keyNATSAuthTimeout, total.String(), origin)
	}
}
