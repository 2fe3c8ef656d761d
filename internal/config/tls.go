package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/internal/auth"
	"github.com/flotillamq/flotilla/proto"
)

const expiryNotice = 14 * 24 * time.Hour

// clientListener is one that clients connect to.
type clientListener struct {
	name string // in tls_listeners
	key  string
	door proto.Door
}

var clientListeners = []clientListener{
	{"nats", keyNATSAddr, proto.DoorNATS}, {"queue", keyQueueAddr, proto.DoorQueue}, {"http", keyHTTPAddr, proto.DoorQueueHTTP},
	{"admin", keyAdminAddr, proto.DoorAdmin}, {"sqs", keySQSAddr, proto.DoorSQS}, {"monitor", keyMonitorAddr, proto.DoorMonitor},
}

// address is empty for a listener that is off.
func (c *Config) address(key string) string { return lookup(key).get(c).(string) }

// tlsSettings are what Config.TLS is made of.
type tlsSettings struct {
	certFile, keyFile string
	pkcs12File        string
	password          Keys // of pkcs12File
	passwordFile      string
	clientCAFile      string
	clientCerts       tls.ClientAuthType
	listeners         []string // by name; none means all
}

func parseTLSListener(text string) (string, error) {
	names := convert(clientListeners, func(c clientListener) string { return c.name })
	if text = strings.ToLower(text); !slices.Contains(names, text) {
		return "", fmt.Errorf("%q is not one of %s", text, strings.Join(names, ", "))
	}
	return text, nil
}

func parseClientCerts(text string) (tls.ClientAuthType, error) {
	switch strings.ToLower(text) {
	case "required":
		return tls.RequireAndVerifyClientCert, nil
	case "optional":
		return tls.VerifyClientCertIfGiven, nil
	}
	return 0, fmt.Errorf("%q is neither required nor optional", text)
}

// loadTLS reads the files that the tls_* settings name. They replace what another server's file says of the same listeners.
func (l *loader) loadTLS() error {
	s := &l.tls
	defer func() { s.password = nil }() // printing a Config would show it
	for _, g := range l.grants {
		for door, config := range g.tls {
			put(&l.TLS, door, config)
		}
	}
	switch {
	case s.certFile != "" && s.pkcs12File != "":
		return fmt.Errorf("%s and %s are both set: keep one", l.describe(keyTLSCertFile), l.describe(keyTLSPKCS12File))
	case s.clientCerts != tls.NoClientCert && s.clientCAFile == "":
		return fmt.Errorf("%s needs %s", l.describe(keyTLSClientCerts), keyTLSClientCAFile)
	case s.certFile == "" && s.pkcs12File == "":
		return l.refuseStrayTLS()
	}
	config, err := l.readCertificates()
	if err != nil {
		return err
	}
	for _, listener := range clientListeners {
		if len(s.listeners) > 0 && !slices.Contains(s.listeners, listener.name) {
			continue
		}
		if theirs := l.TLS[listener.door]; theirs != nil && theirs.ClientAuth > config.ClientAuth {
			return fmt.Errorf("the configuration file requires client certificates on %s, so the tls_* settings must too: set %s", listener.key, keyTLSClientCAFile)
		}
		put(&l.TLS, listener.door, config)
	}
	return nil
}

func (l *loader) refuseStrayTLS() error {
	s := &l.tls
	for _, d := range []demand{{s.keyFile == "", keyTLSKeyFile}, {s.clientCAFile == "", keyTLSClientCAFile}, {len(s.listeners) == 0, keyTLSListeners}} {
		if !d.met {
			return fmt.Errorf("%s protects nothing without %s or %s", l.describe(d.what), keyTLSCertFile, keyTLSPKCS12File)
		}
	}
	return nil
}

func (l *loader) readCertificates() (*tls.Config, error) {
	var certificate tls.Certificate
	var err error
	s, blamed := &l.tls, keyTLSCertFile
	if s.certFile != "" {
		certificate, err = readKeyPair(s.certFile, cmp.Or(s.keyFile, s.certFile))
	} else {
		blamed = keyTLSPKCS12File
		certificate, err = readPKCS12(s.pkcs12File, cmp.Or(s.password.Strings()...))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.describe(blamed), err)
	}
	if s.clientCAFile == "" {
		return auth.ServerTLS(certificate, tls.NoClientCert, nil), nil
	}
	authorities, err := readAuthorities(s.clientCAFile)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.describe(keyTLSClientCAFile), err)
	}
	return auth.ServerTLS(certificate, cmp.Or(s.clientCerts, tls.RequireAndVerifyClientCert), authorities), nil
}

// warnOfExpiry names each certificate once.
func (l *loader) warnOfExpiry() {
	for _, listener := range clientListeners {
		config := l.TLS[listener.door]
		if config == nil {
			continue
		}
		leaf := config.Certificates[0].Leaf
		warning := fmt.Sprintf("the certificate with serial number %X expires at %s; replace it, and send SIGHUP", leaf.SerialNumber, leaf.NotAfter.Format(time.RFC3339))
		if time.Until(leaf.NotAfter) < expiryNotice && !slices.Contains(l.Warnings, warning) {
			l.Warnings = append(l.Warnings, warning)
		}
	}
}

func readKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	chain, certErr := readPEM(certFile)
	key, keyErr := readPEM(keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	certificate, err := auth.KeyPair(chain, key)
	if errors.Is(err, auth.ErrKey) {
		certFile = keyFile
	}
	if err != nil {
		return certificate, fmt.Errorf("%s: %w", certFile, err)
	}
	return certificate, nil
}

func readPKCS12(path, password string) (tls.Certificate, error) {
	raw, err := readBounded(path)
	if err != nil {
		return tls.Certificate{}, err
	}
	certificate, err := auth.PKCS12(raw, password)
	if err != nil {
		return certificate, fmt.Errorf("%s: %w", path, err)
	}
	return certificate, nil
}

func readAuthorities(path string) (*x509.CertPool, error) {
	text, err := readPEM(path)
	if err != nil {
		return nil, err
	}
	pool, err := auth.Authorities(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return pool, nil
}

// readPEM undoes what saving, indenting and joining files do to them, since a PEM decoder
// would pass over the blocks that they affect.
func readPEM(path string) ([]byte, error) {
	raw, err := readBounded(path)
	if err != nil {
		return nil, err
	}
	text := strings.ReplaceAll(decode(raw), "----------", "-----\n-----")
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\r' || r == '\n' || r == '\uFEFF' })
	return []byte(strings.Join(convert(lines, func(line string) string { return strings.TrimFunc(plainSpaces(line), isInvisible) }), "\n")), nil
}

// subjectOrder is that in which proto.CertifiedNames spells a subject.
var subjectOrder = []string{"SERIALNUMBER", "CN", "OU", "O", "POSTALCODE", "STREET", "L", "ST", "C"}

// certificateName lets a subject be written as openssl prints it: in any order, and with spaces.
// Any other name stays as it is.
func certificateName(name string) string {
	parts := strings.Split(name, ",")
	rank := func(part string) int { key, _, _ := strings.Cut(part, "="); return slices.Index(subjectOrder, key) }
	for i, part := range parts {
		key, text, found := strings.Cut(part, "=")
		if parts[i] = strings.ToUpper(strings.TrimSpace(key)) + "=" + strings.TrimSpace(text); !found || rank(parts[i]) < 0 {
			return name
		}
	}
	slices.SortStableFunc(parts, func(a, b string) int { return rank(a) - rank(b) })
	return strings.Join(parts, ",")
}
