package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/internal/auth"
	"github.com/flotillamq/flotilla/proto"
)

const (
	pathRequireAuth = inSecurity + "RequireAuth"
	pathRequireKey  = inSecurity + "RequireAdminApiKey"
	pathTLS         = inTLS + "Enabled"
)

var melonRoles = map[string]proto.Role{"read": proto.RoleRead, "operator": proto.RoleOperator, "admin": proto.RoleAdmin}

// readAccess keeps MelonMQ's two doors apart, as it does: users are for the TCP port and keys for
// HTTP, and either may be open while the other is not.
func (m *melon) readAccess() {
	certified := m.readTLS()
	var others []proto.Door
	if !certified { // or else they would be a way round the certificates
		others = []proto.Door{proto.DoorNATS}
	}
	users := m.readUsers(append(slices.Clip(others), proto.DoorQueue))
	keys := m.readAPIKeys(append(slices.Clip(others), proto.DoorQueueHTTP, proto.DoorMetrics, proto.DoorAdmin, proto.DoorMonitor))
	m.closed = certified || users || keys
	if !users {
		m.admitGuestsAs(proto.DoorQueue, proto.RoleApp)
	}
	if users && !keys {
		m.warn("%s guards only the TCP port: the queue HTTP API needs no key until %s is on", pathRequireAuth, pathRequireKey)
	}
	if on, v := m.boolean(inMelon+"EnableAuth", false); on && !users {
		m.failf(v, "it protects nothing, in MelonMQ either; set %s, or remove it", pathRequireAuth)
	}
	m.ignore("there are no tokens, in MelonMQ either", inSecurity+"JwtSecret", inSecurity+"JwtExpirationMinutes")
	m.readOrigins()
	m.shortfalls = unmet(demand{users, pathRequireAuth}, demand{m.tls != nil, pathTLS}, demand{keys, pathRequireKey})
}

func (m *melon) readUsers(doors []proto.Door) (required bool) {
	required, requirement := m.boolean(pathRequireAuth, false)
	hashed, _ := m.boolean(inSecurity+"RequireHashedPasswords", true)
	names := slices.Sorted(maps.Keys(m.members(inSecurity + "Users")))
	for _, name := range names {
		v, _ := m.single(inSecurity + "Users:" + name)
		switch err := auth.CheckHash(v.text); {
		case strings.TrimSpace(name) == "" || strings.TrimSpace(v.text) == "":
			m.failf(v, "a user needs a name and a password")
		case err != nil && hashed:
			m.failf(v, "RequireHashedPasswords is on, but the password is not a valid hash: %v", err)
		case err != nil && !errors.Is(err, auth.ErrNotHash):
			m.warn("%s is compared as plain text, since it is not a valid hash: %v", v.origin(), err)
		}
		if required {
			user := proto.Credential{Name: name, Kind: proto.KindPassword, Login: name, Hash: v.text, Rights: proto.Rights{Role: proto.RoleApp}}
			m.grant(v.origin(), proto.DefaultTenant, user, doors...)
		}
	}
	switch {
	case required && len(names) == 0:
		m.failf(requirement, "nobody could log in: add %sUsers", inSecurity)
	case !required && len(names) > 0:
		m.warn("%sUsers has no effect: RequireAuth is off, so clients need no password", inSecurity)
	}
	return required
}

func (m *melon) readAPIKeys(doors []proto.Door) (required bool) {
	keys := m.listAPIKeys()
	required, requirement := m.boolean(pathRequireKey, false)
	reads, _ := m.boolean(inSecurity+"ProtectReadEndpoints", true)
	metrics, metricsRequirement := m.boolean(inPrometheus+"RequireAdminApiKey", false)
	if !metrics {
		m.admitGuestsAs(proto.DoorMetrics, proto.RoleRead)
	}
	if !required {
		m.admitGuestsAs(proto.DoorQueueHTTP, proto.RoleAdmin)
	} else if !reads {
		m.admitGuestsAs(proto.DoorQueueHTTP, proto.RoleRead)
	}
	switch {
	case required && len(keys) == 0:
		m.failf(requirement, "no request could pass: add %sAdminApiKey or ApiKeys", inSecurity)
	case required:
		for _, key := range keys {
			m.grant(key.origin, proto.DefaultTenant, key.Credential, doors...)
		}
	case metrics:
		m.failf(metricsRequirement, "it protects nothing while %s is off", pathRequireKey)
	case len(keys) > 0:
		m.warn("%sAdminApiKey and ApiKeys have no effect: RequireAdminApiKey is off, so requests need no key", inSecurity)
	}
	return required
}

func (m *melon) listAPIKeys() []grant {
	var keys grants
	if v, _ := m.trimmed(inSecurity + "AdminApiKey"); v.text != "" {
		keys.grant(v.origin(), proto.DefaultTenant, tokenCredential("AdminApiKey", v.text, clusterAdmin))
	}
	for _, item := range m.items(inSecurity + "ApiKeys") {
		name, _ := m.trimmed(item + ":Name")
		key, _ := m.trimmed(item + ":Key")
		role, _ := m.trimmed(item + ":Role")
		rights := proto.Rights{Role: melonRoles[strings.ToLower(role.text)], Cluster: true}
		c := tokenCredential(cmp.Or(name.text, strings.TrimPrefix(item, inSecurity)), key.text, rights)
		switch earlier := slices.IndexFunc(keys.credentials, func(g grant) bool { return g.Login == c.Login }); {
		case key.text == "":
			m.failf(key, "the key is empty")
		case rights.Role == "":
			m.failf(role, "expected one of read, operator, admin")
		case earlier < 0:
			keys.grant(key.origin(), proto.DefaultTenant, c)
		case keys.credentials[earlier].Rights != rights:
			m.failf(key, "the same key is given before, with another role")
		}
	}
	return keys.credentials
}

func (m *melon) readOrigins() {
	const path = inSecurity + "AllowedOrigins"
	list, given := m.find(path)
	var origins []string
	for _, item := range m.items(path) {
		list, given = m.trimmed(item)
		origin, err := optional(parseOrigin)(list.text)
		if err != nil {
			m.failf(list, "%v", err)
		}
		origins = append(origins, origin)
	}
	if given {
		m.set(keyAllowedOrigins, strings.Join(origins, ","), list.origin())
	}
}

// readTLS reports whether clients need certificates.
func (m *melon) readTLS() (certified bool) {
	enabled, _ := m.boolean(pathTLS, false)
	file, _ := m.trimmed(inTLS + "CertificatePath")
	password, _ := m.single(inTLS + "CertificatePassword")
	if on, v := m.boolean(inTLS+"CheckCertificateRevocation", false); on {
		m.failf(v, "Flotilla cannot check whether a certificate is revoked; set it to false if you can do without")
	}
	clients := tls.NoClientCert
	if on, v := m.boolean(inTLS+"ClientCertificateRequired", false); on && !enabled {
		m.failf(v, "it protects nothing while %s is off", pathTLS)
	} else if on {
		clients = tls.RequireAndVerifyClientCert
	}
	if !enabled {
		return false
	}
	var certificate tls.Certificate
	path, err := parsePath(file.text)
	if err == nil {
		certificate, err = readPKCS12(path, password.text)
	}
	if err != nil {
		m.failf(file, "TLS needs a PKCS#12 file, and its CertificatePassword: %v", err)
	}
	put(&m.tls, proto.DoorQueue, auth.ServerTLS(certificate, clients, nil))
	return clients != tls.NoClientCert
}

// checkAllowedHosts relies on the HTTP listeners, which on loopback refuse names other than the node's own.
func (l *loader) checkAllowedHosts(hosts *leaf) error {
	if hosts == nil {
		return nil
	}
	for _, address := range []string{l.HTTPAddr, l.AdminAddr} {
		if host, _, _ := net.SplitHostPort(address); address != "" && !isLoopback(host) {
			return fmt.Errorf("%s: Flotilla cannot filter by host on %s, which is not loopback; set it to * if you can do without", hosts.origin(), address)
		}
	}
	l.Warnings = append(l.Warnings, hosts.origin()+" is replaced by a fixed list: IP addresses, localhost and the advertised host")
	return nil
}
