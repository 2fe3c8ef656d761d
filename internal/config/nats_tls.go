package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/internal/auth"
	"github.com/flotillamq/flotilla/proto"
)

// autoFallback is what handshake_first: auto waits for in nats-server.
const autoFallback = "50ms"

// natsTLS is the tls block.
type natsTLS struct {
	entry
	certFile, keyFile, caFile string
	verify, maps              bool
	minVersion                string
	suites, curves            []string
	timeout                   value
}

func (t *natsTLS) verifies() bool { return t.verify || t.maps }

func switchInto(field *bool) natsKey {
	return reads(func(_ *natsFile, e entry) (err error) {
		*field, err = e.enabled()
		return err
	})
}

func (f *natsFile) readTLS(e entry) error {
	if e.blank() {
		f.ignore(e, "")
		return nil
	}
	t := &f.tls
	t.entry = e
	return f.readGuard(e, natsKeys{
		"cert_file": textInto(&t.certFile), "key_file": textInto(&t.keyFile), "ca_file": textInto(&t.caFile),
		"verify": switchInto(&t.verify), "verify_and_map": switchInto(&t.maps), "timeout": secondsInto(&t.timeout),
		"cipher_suites": textsInto(&t.suites), "curve_preferences": textsInto(&t.curves),
		"min_version":                     reads(func(_ *natsFile, e entry) error { t.minVersion = fmt.Sprint(e.value); return nil }),
		"handshake_first first immediate": reads((*natsFile).readHandshakeFirst),

		"certs certificates": refused("a listener has one certificate; give it all the names"),
		"pinned_certs":       refused("certificates are not pinned; use verify_and_map"),
		"ocsp_peer verify_cert_and_check_known_urls":                                 refused("Flotilla would not make this check"),
		"cert_store cert_match_by cert_match ca_certs_match cert_match_skip_invalid": refused("certificates come only from files"),
		"connection_rate_limit":                 noLimit,
		"insecure allow_insecure_cipher_suites": ignored(""),
	})
}

func (f *natsFile) readHandshakeFirst(e entry) error {
	text := strings.ToLower(fmt.Sprint(e.value))
	if text == "auto" || text == "auto_fallback" {
		text = autoFallback
	}
	if _, err := parseSwitch(text); err != nil {
		f.set(keyNATSTLSFallback, text, e.origin())
		text = "true"
	}
	f.set(keyNATSTLSFirst, text, e.origin())
	return nil
}

func (f *natsFile) readAllowNonTLS(e entry) error {
	on, err := e.enabled()
	f.set(keyNATSTLSOptional, fmt.Sprint(on), e.origin())
	return err
}

func (f *natsFile) setTLS() error {
	switch {
	case f.secureMonitor.port == "":
	case f.monitor.port != "":
		return fmt.Errorf("%s and %s are both set: keep one", f.monitor.origin, f.secureMonitor.origin)
	case f.tls.path == "":
		return fmt.Errorf("%s needs a tls block", f.secureMonitor.origin)
	}
	if f.tls.path == "" {
		return nil
	}
	config, err := f.tls.load()
	if err != nil {
		return f.tls.errorf("%v", err)
	}
	put(&f.grants.tls, proto.DoorNATS, config)
	if f.secureMonitor.port != "" {
		f.monitor, config = f.secureMonitor, config.Clone()
		config.ClientAuth = tls.NoClientCert // as in nats-server, for the sake of browsers
		put(&f.grants.tls, proto.DoorMonitor, config)
	}
	return nil
}

var (
	tlsVersions = map[string]uint16{"1.2": tls.VersionTLS12, "1.3": tls.VersionTLS13}
	tlsCurves   = []tls.CurveID{tls.X25519MLKEM768, tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521}
)

func (t *natsTLS) load() (*tls.Config, error) {
	if t.certFile == "" || t.keyFile == "" {
		return nil, errors.New("it needs cert_file and key_file")
	}
	certificate, err := readKeyPair(t.certFile, t.keyFile)
	if err != nil {
		return nil, err
	}
	clients := tls.NoClientCert
	if t.verifies() {
		clients = tls.RequireAndVerifyClientCert
	}
	config := auth.ServerTLS(certificate, clients, nil)
	if t.caFile != "" {
		if config.ClientCAs, err = readAuthorities(t.caFile); err != nil {
			return nil, err
		}
	}
	return config, t.narrow(config)
}

// narrow applies the choice of versions and algorithms.
func (t *natsTLS) narrow(config *tls.Config) error {
	if config.MinVersion = tlsVersions[cmp.Or(t.minVersion, "1.2")]; config.MinVersion == 0 {
		return errors.New("min_version is neither 1.2 nor 1.3")
	}
	suites := tls.CipherSuites()
	for _, name := range t.suites {
		i := slices.IndexFunc(suites, func(s *tls.CipherSuite) bool { return s.Name == name || s.Name == name+"_SHA256" })
		if i < 0 {
			return fmt.Errorf("the cipher suite %.100q is unknown or insecure", name)
		}
		config.CipherSuites = append(config.CipherSuites, suites[i].ID)
	}
	for _, name := range t.curves {
		i := slices.IndexFunc(tlsCurves, func(c tls.CurveID) bool { return c.String() == name })
		if i < 0 {
			return fmt.Errorf("the curve %.100q is not one of %v", name, tlsCurves)
		}
		config.CurvePreferences = append(config.CurvePreferences, tlsCurves[i])
	}
	return nil
}

// readClusterTLS keeps the encryption. The certificates' part falls to the cluster key, which
// the routes' password then does not give: beside them, it never had to be strong.
func (f *natsFile) readClusterTLS(e entry) error {
	if f.certifiedRoutes = !e.blank(); !f.certifiedRoutes {
		f.ignore(e, "")
		return nil
	}
	f.set(keyEncryptLoopback, "true", e.origin())
	f.warn("%s: links are encrypted, but these files are not read: nodes prove themselves with FLOTILLA_CLUSTER_KEY", e.origin())
	return nil
}

// readEncryptionKey keeps the keys in order, whichever comes first in the file.
func readEncryptionKey(position int) natsKey {
	return guards(func(f *natsFile, e entry) error {
		text, err := e.text()
		f.encryption[position] = value{text: text, origin: e.origin()}
		return err
	})
}

func (f *natsFile) setEncryption() error {
	switch current, previous := f.encryption[0], f.encryption[1]; {
	case current.text != "":
		f.set(keyEncryptionKey, current.text+"\n"+previous.text, current.origin)
	case previous.text != "":
		return fmt.Errorf("%s needs jetstream.key", previous.origin)
	}
	return nil
}
