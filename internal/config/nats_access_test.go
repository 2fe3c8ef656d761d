package config

import (
	"crypto/tls"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// block returns a tls block with more keys.
func (p pki) block(more string) string {
	return fmt.Sprintf("tls {\ncert_file: %q\nkey_file: %q\nca_file: %q\n%s\n}\n", p.server.CertFile, p.server.KeyFile, p.File, more)
}

// Who may do what in each of these is as in nats-server 2.15.
func TestNATSUsers(t *testing.T) {
	p := newPKI(t)
	const system = "$SYS { users: [{user: s, pass: p}] }"
	for conf, want := range map[string]string{
		"accounts: [A, B]":                              "",
		"authorization { user: a, password: p }":        "password a: $G admin",
		"authorization { token: '" + testKey + "' }":    "token KEY: $G admin",
		"authorization { token: '" + testBcrypt + "' }": "token : $G admin",
		"http: 1\nauthorization { user: a, pass: p }":   "password a: $G admin; guest at monitor: $G read cluster",

		`authorization {
			READER: { subscribe: { allow: ["a.>  q", b], deny: c }, allow_responses: true }
			default_permissions: { publish: d }
			users: [{user: a, pass: p}, {user: b, pass: p, permissions: {}}, {nkey: ` + testNKey + `, permissions: $READER}]
		}`: "password a: $G admin pub{[d] []} sub{[] []}; password b: $G admin pub{[] []} sub{[] []}; " +
			"nkey NKEY: $G admin pub{[] []} sub{[a.> q b] [c]} responses{1 120000000000}",
		`authorization { users: [{user: a, pass: p, permissions: { allow_responses: { max: -1, ttl: "1s" } }}] }`: "password a: $G admin pub{[] []} sub{[] []} responses{-1 1000000000}",

		"authorization { users: [{user: a, pass: p, allowed_connection_types: [STANDARD]}, {user: b, pass: p, allowed_connection_types: MQTT}] }": "password a: $G admin at [nats]",

		"accounts { Acme { jetstream: enabled, users: [{user: a, pass: p}] }, Core { users: [{user: b, pass: p}] } }":  "password a: Acme admin; password b: Core admin pub{[] [$JS.API.>]} sub{[] []}",
		"no_auth_user: a\naccounts { A { jetstream: true, default_permissions: { publish: x }, users: [{user: a}] } }": "guest at nats: A admin pub{[x] []} sub{[] []}",

		"authorization { users: [{user: a, pass: p}] }\naccounts { A {} }":                        "password a: $G admin pub{[] [$JS.API.>]} sub{[] []}",
		"authorization { users: [{user: a, pass: p}] }\naccounts { " + system + " }":              "password a: $G admin; password s: $SYS admin cluster",
		p.block("verify_and_map: true") + "no_auth_user: a\nauthorization { users: [{user: a}] }": "certificate a: $G admin at [nats]",

		"accounts { " + system + " }":                                                                     "password s: $SYS admin cluster; guest at nats: $G admin",
		"accounts { S { users: [{user: s, pass: p}] } }\nsystem_account: S":                               "password s: $SYS admin cluster; guest at nats: $G admin",
		"accounts { A {}, " + system + " }":                                                               "password s: $SYS admin cluster",
		"authorization { timeout: 1 }\naccounts { " + system + " }":                                       "password s: $SYS admin cluster",
		p.block("verify: true"):                                                                           "guest at nats: $G admin",
		p.block("verify: true") + "authorization { user: a, pass: p }":                                    "password a: $G admin at [nats]",
		p.block("verify_and_map: true") + `authorization { users: [{user: "O=x, CN=a"}, {user: "b@x"}] }`: "certificate CN=a,O=x: $G admin at [nats]; certificate b@x: $G admin at [nats]",
	} {
		c := input{conf: conf}.mustLoad(t)
		wantEqual(t, conf, []any{strings.Join(whoMay(t, c), "; "), c.Access.Closed()}, []any{want, want != ""})
	}
	c := input{conf: "accounts { " + system + " }", flags: "--require-auth"}.mustLoad(t)
	wantEqual(t, "guests with require_auth", len(c.Access.Guests), 0)
}

func TestOnlyAListenerThatTakesGuestsStaysOnLoopback(t *testing.T) {
	for conf, want := range map[string]string{
		"authorization { token: t }":                            "0.0.0.0:4222 127.0.0.1:1",
		"no_auth_user: a\nauthorization { users: [{user: a}] }": "0.0.0.0:4222 127.0.0.1:1",
		"accounts { $SYS { users: [{user: s, pass: p}] } }":     "127.0.0.1:4222 127.0.0.1:1",
	} {
		c := input{conf: "http: 1\n" + conf}.mustLoad(t)
		wantEqual(t, conf, c.NATSAddr+" "+c.MonitorAddr, want)
	}
}

func TestAccountsBecomeTenants(t *testing.T) {
	c := input{conf: `accounts {
		A { jetstream { max_file: 2KB, max_mem: 1KB, max_streams: 3, max_consumers: 4, max_ack_pending: -1 }, limits { max_connections: 5, max_subs: -1 } }
		b { jetstream { max_streams: -1 } }
		$SYS {}
	}`}.mustLoad(t)
	wantEqual(t, "tenants", c.Access.Tenants, []proto.LocalTenant{
		{Name: "A", Limits: &proto.TenantLimits{StorageBytes: 3072, Streams: 3, Consumers: 4, Connections: 5}}, {Name: "b"},
	})
	wantWarning(t, c, "add up to one quota")
}

func TestNATSTLS(t *testing.T) {
	p := newPKI(t)
	c := input{conf: "https: 1\nauthorization { timeout: 0.5 }\n" + p.block(`verify: true, timeout: "3s", handshake_first: auto, min_version: "1.3"
		cipher_suites: [TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305], curve_preferences: [CurveP384]`)}.mustLoad(t)
	clients, monitor := c.TLS[proto.DoorNATS], c.TLS[proto.DoorMonitor]
	wantEqual(t, "certificates", []any{len(c.TLS), clients.ClientAuth, monitor.ClientAuth, c.MonitorAddr}, []any{2, tls.RequireAndVerifyClientCert, tls.NoClientCert, "127.0.0.1:1"})
	wantEqual(t, "algorithms", []any{clients.MinVersion, clients.CipherSuites, clients.CurvePreferences},
		[]any{uint16(tls.VersionTLS13), []uint16{tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256}, []tls.CurveID{tls.CurveP384}})
	wantEqual(t, "handshake", []any{c.NATSTLSFirst, c.NATSTLSFirstFallback, c.NATSAuthTimeout}, []any{true, 50 * time.Millisecond, 3500 * time.Millisecond})

	c = input{conf: "allow_non_tls: true\n" + p.block("")}.mustLoad(t)
	wantEqual(t, "optional", []any{c.NATSTLSOptional, c.TLS[proto.DoorNATS].ClientAuth, c.Access.Closed()}, []any{true, tls.NoClientCert, false})
	c = input{conf: "cluster { port: 1, tls { cert_file: a }, authorization { user: u, pass: p } }"}.mustLoad(t)
	wantEqual(t, "routes", []any{c.ClusterEncryptLoopback, len(c.ClusterKeys)}, []any{true, 0})
	input{conf: p.block("verify: true"), flags: p.flags()}.wantError(t, "so the tls_* settings must too")
}

func TestTheJetStreamKeyEncrypts(t *testing.T) {
	older, newer := "a"+testKey+testKey, "b"+testKey+testKey
	c := input{conf: "jetstream {\nprev_key: " + older + "\nkey: " + newer + "\n}"}.mustLoad(t)
	wantEqual(t, "keys", c.EncryptionKeys.Strings(), []string{newer, older})
}

func TestProtectionThatCannotBeKeptStopsTheStart(t *testing.T) {
	p := newPKI(t)
	const secret = `"` + testKey + `"`
	user := func(fields string) string { return "authorization { users: [\n{" + fields + "}] }" }
	account := func(fields string) string { return "accounts { A { " + fields + " } }" }
	for conf, want := range map[string]string{
		"authorization{token:" + secret + "}":                      "a bracket is taken for part of a key",
		"authorization { auth_callout { issuer: a } }":             "asks no other service",
		"authorization { user: a, token: " + secret + " }":         "keep one",
		"authorization { password: " + secret + " }":               "it needs a user",
		"authorization { default_permissions { publish: a } }":     "protect nothing",
		"authorization { timeout: soon }":                          "expected seconds",
		user("user: a"):                                            "authorization.users in n.conf line 2: a user needs a password",
		user("user: a, pasword: " + secret):                        "did you mean password?",
		user("user: a, pass: x, " + secret + ": y"):                "a key is unknown here",
		user(`user: a, pass: "$2a$11$` + testKey + `"`):            "cut short",
		user("nkey: S" + testKey):                                  "not a user's public nkey",
		user("user: a, pass: p, permissions: { publish: a..b }"):   "not a valid pattern",
		user("user: a, pass: p, permissions: { pub: { den: a } }"): "did you mean deny?",
		user("user: a, pass: p}, {user: a, pass: q"):               "its password login is that of",
		"no_auth_user: a":                                          "names none of the users",
		"system_account: S":                                        "names none of the accounts",
		"accounts { $G {} }":                                       "tenant name",
		"no_sys_acc: true\naccounts { $SYS {} }":                   "tenant name",
		"accounts { $SYS { limits { max_conn: 1 } } }":             "can have no limits",
		account("exports: [{stream: a}]"):                          "tenants share no subjects",
		account("limits { max_conn: 0 }"):                          "admit no client",
		account("limits { max_payload: 1KB }"):                     "would not enforce",
		account("jetstream { max_bytes_required: true }"):          "would not enforce",
		account("jetstream { max_mem: 1GB }"):                      "needs max_file",
		account("jetstream { max_file: 0 }"):                       "cannot be zero",
		"tls { verify: true }":                                     "needs cert_file and key_file",
		p.block("verfy: true"):                                     "did you mean verify?",
		p.block("verify_and_map: true"):                            "needs users",
		p.block("pinned_certs: [a]"):                               "not pinned",
		p.block("ocsp_peer: true"):                                 "would not make this check",
		p.block(`min_version: "1.1"`):                              "neither 1.2 nor 1.3",
		p.block("cipher_suites: [TLS_RSA_WITH_RC4_128_SHA]"):       "unknown or insecure",
		p.block("handshake_first: soon"):                           "is not a duration",
		p.block("verify: true") + "allow_non_tls: true":            "a way round",
		p.block("") + "http: 1\nhttps: 2":                          "keep one",
		"https_port: 8443":                                         "needs a tls block",
		"jetstream { key: " + secret + " }":                        "encryption_key (jetstream.key in n.conf line 1): key 1 has fewer than 32",
		"jetstream { prev_key: " + secret + " }":                   "needs jetstream.key",
		"jetstream { tpm { keys_file: a } }":                       "only from a variable or a file",
	} {
		input{conf: conf}.wantError(t, want)
	}
}
