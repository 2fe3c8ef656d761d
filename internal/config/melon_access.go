package config

import (
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/internal/auth"
)

const (
	pathRequireAuth = inSecurity + "RequireAuth"
	pathRequireKey  = inSecurity + "RequireAdminApiKey"
	pathTLS         = inTLS + "Enabled"
)

var roles = map[string]auth.Role{"read": auth.Read, "operator": auth.Operator, "admin": auth.Admin}

func (m *melon) readAccess() {
	m.readUsers()
	m.readAPIKeys()
	m.readOrigins()
	pfx := m.readTLS()
	if m.access.QueueUsers != nil && m.access.APIKeys == nil {
		m.warn("%s guards only the TCP port: the HTTP API needs no key until %s is on", pathRequireAuth, pathRequireKey)
	}
	if on, v := m.boolean(inMelon+"EnableAuth", false); on && m.access.QueueUsers == nil {
		m.failf(v, "it protects nothing, in MelonMQ either; set %s, or remove it", pathRequireAuth)
	}
	m.ignore("there are no tokens, in MelonMQ either", inSecurity+"JwtSecret", inSecurity+"JwtExpirationMinutes")
	if m.access != (melonAccess{}) {
		m.access.fingerprint = m.fingerprint(pfx)
	}
}

func (m *melon) fingerprint(pfx []byte) *[sha256.Size]byte {
	var lines []string
	for _, v := range m.leaves {
		if isSecuritySetting(v.key()) && !strings.Contains(v.key(), "allowedorigins") {
			lines = append(lines, fmt.Sprintf("%q=%q", v.path, v.text))
		}
	}
	slices.Sort(lines)
	return new(sha256.Sum256(fmt.Append(pfx, lines, m.access.OpenMetrics)))
}

func (m *melon) readUsers() {
	required, requirement := m.boolean(pathRequireAuth, false)
	hashed, _ := m.boolean(inSecurity+"RequireHashedPasswords", true)
	passwords := make(map[string]string)
	for _, name := range slices.Sorted(maps.Keys(m.members(inSecurity + "Users"))) {
		v, _ := m.single(inSecurity + "Users:" + name)
		switch err := auth.CheckHash(v.text); {
		case strings.TrimSpace(name) == "" || strings.TrimSpace(v.text) == "":
			m.failf(v, "a user needs a name and a password")
		case err != nil && hashed:
			m.failf(v, "RequireHashedPasswords is on, but the password is not a valid hash: %v", err)
		case err != nil && !errors.Is(err, auth.ErrNotHash):
			m.warn("%s is compared as plain text, since it is not a valid hash: %v", v.origin(), err)
		}
		passwords[name] = v.text
	}
	switch {
	case required && len(passwords) == 0:
		m.failf(requirement, "nobody could log in: add %sUsers", inSecurity)
	case required:
		m.access.QueueUsers = auth.NewUsers(passwords)
	case len(passwords) > 0:
		m.warn("%sUsers has no effect: RequireAuth is off, so clients need no password", inSecurity)
	}
}

func (m *melon) readAPIKeys() {
	keys := m.listAPIKeys()
	required, requirement := m.boolean(pathRequireKey, false)
	reads, _ := m.boolean(inSecurity+"ProtectReadEndpoints", true)
	metrics, metricsRequirement := m.boolean(inPrometheus+"RequireAdminApiKey", false)
	switch {
	case required && len(keys) == 0:
		m.failf(requirement, "no request could pass: add %sAdminApiKey or ApiKeys", inSecurity)
	case required:
		m.access.APIKeys, m.access.OpenReads, m.access.OpenMetrics = auth.NewKeys(keys), !reads, !metrics
	case metrics:
		m.failf(metricsRequirement, "it protects nothing while %s is off", pathRequireKey)
	case len(keys) > 0:
		m.warn("%sAdminApiKey and ApiKeys have no effect: RequireAdminApiKey is off, so requests need no key", inSecurity)
	}
}

func (m *melon) listAPIKeys() map[string]auth.Role {
	keys := make(map[string]auth.Role)
	if v, _ := m.trimmed(inSecurity + "AdminApiKey"); v.text != "" {
		keys[v.text] = auth.Admin
	}
	for _, item := range m.items(inSecurity + "ApiKeys") {
		m.single(item + ":Name") // for the file's readers
		key, _ := m.trimmed(item + ":Key")
		name, _ := m.trimmed(item + ":Role")
		role := roles[strings.ToLower(name.text)]
		switch earlier, repeated := keys[key.text]; {
		case key.text == "":
			m.failf(key, "the key is empty")
		case role == auth.None:
			m.failf(name, "expected one of read, operator, admin")
		case repeated && earlier != role:
			m.failf(key, "the same key is given before, with another role")
		}
		keys[key.text] = role
	}
	return keys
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

// readTLS returns the certificate file's contents.
func (m *melon) readTLS() (pfx []byte) {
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
		return nil
	}
	path, err := parsePath(file.text)
	if err == nil {
		pfx, err = readBounded(path)
	}
	if err == nil {
		var certificate tls.Certificate
		certificate, err = auth.PKCS12(pfx, password.text)
		m.access.QueueTLS = auth.ServerTLS(certificate, clients, nil)
	}
	if err != nil {
		m.failf(file, "TLS needs a PKCS#12 file, and its CertificatePassword: %v", err)
	}
	return pfx
}

// closeOpenDoor keeps a listener that cannot check credentials from being a way round those that do.
func (l *loader) closeOpenDoor(key string, address *string, m *melon) error {
	guard := ""
	if l.QueueUsers != nil {
		guard = pathRequireAuth
	} else if l.APIKeys != nil {
		guard = pathRequireKey
	} else if l.QueueTLS != nil && l.QueueTLS.ClientAuth != tls.NoClientCert {
		guard = inTLS + "ClientCertificateRequired"
	}
	switch {
	case *address == "":
	case l.isGiven(key) && guard != "":
		return fmt.Errorf("%s: that listener cannot check credentials, so it would be a way round %s; set it to off", l.describe(key), guard)
	case l.isGiven(key):
	case m.file != "":
		*address = ""
	case guard != "":
		*address = ""
		l.Warnings = append(l.Warnings, fmt.Sprintf("%s is off, since it would be a way round %s", key, guard))
	}
	return nil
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

// checkProduction names all that is missing at once.
func (l *loader) checkProduction(ofCluster []string) error {
	if !l.Production {
		return nil
	}
	missing := unmet(
		demand{l.QueueUsers != nil, pathRequireAuth},
		demand{l.QueueTLS != nil, pathTLS},
		demand{l.APIKeys != nil, pathRequireKey},
		demand{len(l.AllowedOrigins) > 0 || !l.isGiven(keyAllowedOrigins), "an origin in " + inSecurity + "AllowedOrigins"},
	)
	if missing = append(missing, ofCluster...); len(missing) > 0 {
		return fmt.Errorf("%s needs %s", l.describe(keyProduction), strings.Join(missing, ", "))
	}
	return nil
}

type demand struct {
	met  bool
	what string
}

func unmet(demands ...demand) (missing []string) {
	for _, d := range demands {
		if !d.met {
			missing = append(missing, d.what)
		}
	}
	return missing
}
