package config

import (
	"crypto/tls"
	"fmt"
	"net"
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

// Access is who may use the node. Like a Secret, it stays out of logs: it may hold passwords.
type Access proto.Access

func (a Access) String() string { return fmt.Sprintf("[%d credentials]", len(a.Credentials)) }

// MarshalText implements encoding.TextMarshaler.
func (a Access) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// Closed reports whether the node needs credentials whatever the cluster holds.
func (a Access) Closed() bool { return a.Required || len(a.Credentials) > 0 }

var clusterAdmin = proto.Rights{Role: proto.RoleAdmin, Cluster: true}

// grants are what one source says of access, beyond its settings.
type grants struct {
	// closed holds even with no credentials, as when certificates alone guard a listener.
	closed      bool
	credentials []grant
	tenants     []proto.LocalTenant
	guests      map[proto.Door]proto.Guest
	// guestsChosen means that the file names the user whom NATS clients without credentials become.
	guestsChosen bool
	tls          map[proto.Door]*tls.Config
}

type grant struct {
	proto.LocalCredential
	origin string
}

func (g *grants) grant(origin, tenant string, c proto.Credential, doors ...proto.Door) {
	g.credentials = append(g.credentials, grant{proto.LocalCredential{Tenant: tenant, Credential: c, Doors: doors}, origin})
}

func (g *grants) admitGuests(door proto.Door, tenant string, rights proto.Rights) {
	put(&g.guests, door, proto.Guest{Tenant: tenant, Rights: rights})
}

// admitGuestsAs keeps them within the default tenant.
func (g *grants) admitGuestsAs(door proto.Door, role proto.Role) {
	g.admitGuests(door, proto.DefaultTenant, proto.Rights{Role: role})
}

func put[K comparable, V any](m *map[K]V, key K, v V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = v
}

func tokenCredential(name, token string, rights proto.Rights) proto.Credential {
	return proto.Credential{Name: name, Kind: proto.KindToken, Login: proto.TokenLogin(token), Rights: rights}
}

// settleAccess joins the sources. Guests come only with a source that closes the node, so a door
// that another source guards as well takes none.
func (l *loader) settleAccess() error {
	own := &grants{closed: l.requireAuth}
	for _, token := range l.adminTokens.Strings() {
		own.grant(keyAdminToken, proto.DefaultTenant, tokenCredential(keyAdminToken, token, clusterAdmin))
	}
	l.adminTokens = nil // printing a Config would show them
	if l.SQS.RequireAuth {
		l.Access.Shut = []proto.Door{proto.DoorSQS}
	}
	guards := slices.DeleteFunc(slices.Clone(l.grants), func(g *grants) bool { return !g.closed && len(g.credentials) == 0 })
	if len(guards) == 1 && !l.requireAuth {
		l.Access.Guests, l.guestsChosen = guards[0].guests, guards[0].guestsChosen
	}
	origins := map[[2]string]string{}
	for _, g := range append(l.grants, own) {
		l.Access.Required = l.Access.Required || g.closed
		l.Access.Tenants = append(l.Access.Tenants, g.tenants...)
		for _, c := range g.credentials {
			login := [2]string{string(c.Kind), c.Login}
			if first, repeated := origins[login]; repeated {
				return fmt.Errorf("%s: its %s login is that of %s too", c.origin, c.Kind, first)
			}
			origins[login] = c.origin
			l.Access.Credentials = append(l.Access.Credentials, c.LocalCredential)
		}
	}
	l.warnOfLockOut()
	return nil
}

func (l *loader) warnOfLockOut() {
	administers := func(c proto.LocalCredential) bool {
		return c.AdministersCluster() && (c.Doors == nil || slices.Contains(c.Doors, proto.DoorAdmin))
	}
	if l.Access.Closed() && l.Expect > 0 && !hasRun(l.DataDir) && !slices.ContainsFunc(l.Access.Credentials, administers) {
		l.Warnings = append(l.Warnings, "the node needs credentials, and none of its own can operate the cluster; set FLOTILLA_ADMIN_TOKEN or --admin-token-file")
	}
}

// guestRole is the most that a client without credentials has at a listener, if the cluster holds
// none. It is empty for nothing, and for rights that the operator has spelled out.
func (c *Config) guestRole(listener clientListener) proto.Role {
	if config := c.TLS[listener.door]; c.alwaysTLS(listener) && config.ClientAuth == tls.RequireAndVerifyClientCert && config.ClientCAs != nil {
		return ""
	}
	switch guest, given := c.Access.Guests[listener.door]; {
	case given && (listener.door != proto.DoorNATS || !c.guestsChosen):
		return guest.Rights.Role
	case c.Access.Closed() || slices.Contains(c.Access.Shut, listener.door):
		return ""
	case listener.door == proto.DoorMonitor:
		return proto.RoleRead
	}
	return proto.RoleAdmin
}

func (c *Config) alwaysTLS(listener clientListener) bool {
	return c.TLS[listener.door] != nil && (listener.door != proto.DoorNATS || !c.NATSTLSOptional)
}

// reachable reports whether a listener is on, and beyond loopback.
func (c *Config) reachable(listener clientListener) bool {
	host, _, err := net.SplitHostPort(c.address(listener.key))
	return err == nil && !isLoopback(host)
}

// checkExposure refuses a listener that strangers can reach and use, unless that is asked for.
func (c *Config) checkExposure(describe func(key string) string) error {
	for _, listener := range clientListeners {
		role := c.guestRole(listener)
		if role == "" || !c.reachable(listener) || c.Insecure {
			continue
		}
		return fmt.Errorf("%s: %s is not loopback, and anyone who reaches it has the role %s; pass --insecure to allow that, or --require-auth",
			describe(listener.key), c.address(listener.key), role)
	}
	return nil
}

func (l *loader) warnOfClearText() {
	for _, listener := range clientListeners {
		if l.Access.Closed() && l.reachable(listener) && !l.alwaysTLS(listener) && listener.door != proto.DoorMonitor {
			l.Warnings = append(l.Warnings, fmt.Sprintf("%s is not loopback and does not require TLS, so credentials and messages may travel in the clear; see %s",
				l.describe(listener.key), keyTLSCertFile))
		}
	}
}
