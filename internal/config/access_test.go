package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

const (
	testHash   = "pbkdf2-sha256$10000$MDEyMzQ1Njc4OWFiY2RlZg==$6umsHhz0yhb+YIJ/FUgCrsOB+tK+gGdB+tvI2KPIHns="
	testBcrypt = "$2a$11$W2zko751KUvVy59mUTWmpOdWjpEm5qhcCZRd05GjI/sSOT.xtiHyG"
	testNKey   = "UDXU4RCSJNZOIQHZNWXHXORDPRTGNJAHAHFRGZNEEJCPQTT2M7NLCNF4"
	withToken  = " FLOTILLA_ADMIN_TOKEN=" + testKey
)

// whoMay spells out a Config's credentials and guests, one a line.
func whoMay(t *testing.T, c *Config) (lines []string) {
	t.Helper()
	describe := func(tenant string, r proto.Rights) string {
		text := fmt.Sprint(tenant, " ", r.Role)
		if r.Cluster {
			text += " cluster"
		}
		if r.Permissions != nil {
			text += fmt.Sprintf(" pub%v sub%v", r.Permissions.Publish, r.Permissions.Subscribe)
			if r.Permissions.Responses != nil {
				text += fmt.Sprint(" responses", *r.Permissions.Responses)
			}
		}
		return text
	}
	for _, l := range c.Access.Credentials {
		login := strings.NewReplacer(proto.TokenLogin(testKey), "KEY", testNKey, "NKEY").Replace(l.Login)
		line := fmt.Sprintf("%s %s: %s", l.Kind, login, describe(l.Tenant, l.Rights))
		if l.Doors != nil {
			line += fmt.Sprint(" at ", l.Doors)
		}
		lines = append(lines, line)
	}
	for _, door := range slices.Sorted(maps.Keys(c.Access.Guests)) {
		lines = append(lines, fmt.Sprintf("guest at %s: %s", door, describe(c.Access.Guests[door].Tenant, c.Access.Guests[door].Rights)))
	}
	return lines
}

func (in input) wantError(t *testing.T, want string) {
	t.Helper()
	_, err := in.load(t)
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), testKey) || strings.Contains(err.Error(), "\n") {
		t.Errorf("%s%s %s %s\ngot  %v\nwant %s, on one line and without the secret", in.yaml, in.conf, in.env, in.flags, err, want)
	}
}

func TestCredentialsAndTenantsInYAML(t *testing.T) {
	c := input{env: withToken, files: map[string]string{"tokens": "# new\n" + testKey + "1\n\n" + testKey + "2"}, yaml: `
credentials:
  - {name: ann, role: Operator, cluster: true, password_hash: "` + testHash + `"}
  - {name: ann, tenant: acme, role: app, password_hash: "` + testBcrypt + `"}
  - {name: ci, role: read, token_hash: ` + strings.ToUpper(proto.TokenLogin("ci")) + `}
  - {name: job, tenant: acme, role: app, token_file: tokens}
  - {name: web, role: app, certificate: "O = Acme, CN = web"}
  - name: service
    role: app
    nkey: ` + testNKey + `
    permissions:
      publish: {deny: [">"]}
      subscribe: [orders.> workers, news]
      responses: {within: 1s}
tenants:
  - name: acme
    limits: {storage_bytes: 1GB, streams: 2, connections: 0, rates: {bytes_in: 1KB, bytes_out: 0}, connection_rates: {messages_out: 3}}
  - name: other
`}.mustLoad(t)
	wantEqual(t, "credentials", whoMay(t, c), []string{
		"password ann: $G operator cluster", "password ann+acme: acme app", "token " + proto.TokenLogin("ci") + ": $G read",
		"token " + proto.TokenLogin(testKey+"1") + ": acme app", "token " + proto.TokenLogin(testKey+"2") + ": acme app",
		"certificate CN=web,O=Acme: $G app", "nkey NKEY: $G app pub{[] [>]} sub{[orders.> workers news] []} responses{1 1000000000}",
		"token KEY: $G admin cluster",
	})
	wantEqual(t, "tenants", c.Access.Tenants, []proto.LocalTenant{{Name: "acme", Limits: &proto.TenantLimits{
		StorageBytes: 1 << 30, Streams: 2, Rates: proto.Traffic{BytesIn: 1024}, ConnectionRates: proto.Traffic{MessagesOut: 3},
	}}, {Name: "other"}})
	wantEqual(t, "warnings", c.Warnings, []string(nil))
}

func TestMistakesInCredentialsAndTenants(t *testing.T) {
	const ann = "name: ann, role: app, certificate: ann"
	for fields, want := range map[string]string{
		"name: a, role: app":                             "credentials[1] (f.yaml line 1): it needs exactly one of",
		ann + ", nkey: " + testNKey:                      "it needs exactly one of",
		"role: app, certificate: a":                      `credential name "" is not valid`,
		"name: a, certificate: a":                        `role "" is not one of`,
		"name: a, role: app, password: " + testKey:       "a key here is not one of certificate, cluster",
		"name: a, role: app, token_hash:" + testKey:      "a key here is not one of",
		"name: a, role: app, password_hash: " + testKey:  "credentials[1].password_hash (f.yaml line 1): it is not of the form",
		"name: a, role: app, token_hash: " + testKey:     "flotilla config hash-token",
		"name: a, role: app, nkey: S" + testKey:          "not a user's public nkey",
		"name: a, role: app, token_file: missing":        "open missing",
		"name: a, role: app, token_file: short":          "fewer than 16 characters",
		ann + ", tenant: acme, cluster: true":            "only credentials of the default tenant",
		ann + ", tenant: $SYS":                           "tenant name",
		ann + ", tenant: ":                               "credentials[1].tenant (f.yaml line 1): it has no value",
		ann + ", name: bob":                              "it is set twice",
		ann + ", permissions: {publish: []}":             "an empty list would allow everything",
		ann + ", permissions: {publish: {allow: []}}":    "an empty list would allow everything",
		ann + ", permissions: {publish: a..b}":           "not a valid pattern",
		ann + ", permissions: {publish: {denied: a}}":    "not one of allow, deny",
		ann + "}, {" + ann:                               "another credential named",
		ann + "}, {name: b, role: app, certificate: ann": "credentials[2] (f.yaml line 1): its certificate login is that of credentials[1]",
	} {
		input{yaml: "credentials: [{" + fields + "}]", files: map[string]string{"short": "abc"}}.wantError(t, want)
	}
	for yaml, want := range map[string]string{
		"credentials: {a: b}":                                 "expected a list",
		"credentials: [" + testKey + "]":                      "expected keys and values",
		"credential: []":                                      "did you mean credentials?",
		"tenants: []\ntenants: []":                            "already set on line 1",
		"tenants: [{limits: {}}]":                             "it needs a name",
		"tenants: [{name: a}, {name: a}]":                     "is listed before",
		"tenants:\n- name: a\n  limits:\n    streams: -1":     "tenants[1].limits.streams (f.yaml line 4)",
		"tenants: [{name: a, limits: {rates: {bytes: 1}}}]":   "not one of bytes_in",
		"tenants: [{name: a, limits: {storage_bytes: 1,5G}}]": "a key here",
	} {
		input{yaml: yaml}.wantError(t, want)
	}
}

func TestKeyFiles(t *testing.T) {
	first, second := testKey+testKey+"1", testKey+testKey+"2"
	from := func(text string) input {
		return input{flags: "--encryption-key-file keys", files: map[string]string{"keys": text}}
	}
	c := from("# 2031\n" + first + "\n\n  # 2030\n\uFEFF" + second + " \r\n" + first).mustLoad(t)
	wantEqual(t, "keys", c.EncryptionKeys.Strings(), []string{first, second})

	from("# nothing\n").wantError(t, "the key is empty")
	from(first+" # new").wantError(t, "keys line 1: a comment needs a line of its own")
	from(first+"\n"+testKey).wantError(t, "encryption_key_file (--encryption-key-file): key 2 has fewer than 32 characters")
	input{env: "FLOTILLA_ENCRYPTION_KEY=" + testKey}.wantError(t, "fewer than 32")
	input{env: "FLOTILLA_ADMIN_TOKEN=short"}.wantError(t, "fewer than 16")
	for _, flag := range []string{"--encryption-key", "--admin-token", "--tls-pkcs12-password"} {
		input{flags: flag + " " + first}.wantError(t, "other users can read a command line")
	}
}

func TestReadPassword(t *testing.T) {
	for text, want := range map[string]string{" a b ": " a b ", "a\n": "a", "\uFEFFü\r\n": "ü", "\n": "", "a\nb": "", "\xff": "", strings.Repeat("a", 1025): ""} {
		if got, err := ReadPassword(strings.NewReader(text)); got != want || (err != nil) != (want == "") {
			t.Errorf("%.20q: got %q, %v", text, got, err)
		}
	}
	if _, err := ReadToken(strings.NewReader("short           \n")); err == nil {
		t.Error("blanks count towards a token's length")
	}
}

func TestPrintingAConfigHidesItsSecrets(t *testing.T) {
	p := newPKI(t)
	c := input{
		env:   withToken + withUser + " FLOTILLA_TLS_PKCS12_PASSWORD=" + testKey + " FLOTILLA_ENCRYPTION_KEY=" + testKey + testKey,
		flags: "--tls-pkcs12-file " + p.PKCS12(p.server, testKey),
	}.mustLoad(t)
	encoded, err := json.Marshal(c)
	printed := fmt.Sprintf("%+v %s", c, encoded)
	if err != nil || strings.Contains(printed, testKey) || strings.Contains(printed, strings.Trim(fmt.Sprintf("%d", []byte(testKey)), "[]")) {
		t.Errorf("printed %s, %v", printed, err)
	}
}

func TestAClosedListenerNeedsNoInsecure(t *testing.T) {
	const everywhere = " --nats-addr :1 --queue-addr :2 --http-addr :3 --admin-addr :4 --sqs-addr :5 --monitor-addr :6"
	p := newPKI(t)
	wantWarning(t, input{env: withToken, flags: everywhere}.mustLoad(t), "sqs_addr (--sqs-addr) is not loopback and does not require TLS")
	wantWarning(t, input{flags: "--require-auth" + everywhere}.mustLoad(t), "none of its own can operate the cluster")
	wantEqual(t, "with TLS", input{env: withToken, flags: p.flags() + everywhere}.mustLoad(t).Warnings, []string(nil))
	input{flags: p.flags() + " --tls-client-ca-file " + p.File + everywhere}.mustLoad(t)

	input{flags: p.flags() + everywhere}.wantError(t, "pass --insecure")
	input{flags: p.flags() + " --tls-client-certs optional --tls-client-ca-file " + p.File + everywhere}.wantError(t, "pass --insecure")
	input{yaml: "tenants: [{name: a}]", flags: everywhere}.wantError(t, "pass --insecure")
}

func TestProductionListsAllThatIsMissing(t *testing.T) {
	input{flags: "--production --nats-addr :1 --sqs-addr off --join a --expect 2"}.wantError(t, "production (--production) needs "+
		"authentication on nats_addr, queue_addr, http_addr (set FLOTILLA_ADMIN_TOKEN and --require-auth); "+
		"TLS on nats_addr, queue_addr, http_addr (set --tls-cert-file and --tls-key-file); "+
		"a cluster key of at least 16 characters (set --cluster-key-file); three founders")
	fit := input{env: keyVariable + withToken, flags: newPKI(t).flags() + " --production --join a,b,c --expect 3"}
	fit.mustLoad(t)
	input{env: fit.env, flags: fit.flags + " --expect 0"}.mustLoad(t)
	for change, want := range map[struct{ env, flags string }]string{
		{flags: "--tls-listeners nats,queue,http"}: "needs TLS on sqs_addr (",
		{flags: "--nats-allow-non-tls"}:            "needs TLS on nats_addr (",
		{flags: "--expect 1"}:                      "needs three founders",
		{env: "FLOTILLA_CLUSTER_KEY=short"}:        "needs a cluster key",
		{env: withUser}:                            "needs authentication on http_addr (",
	} {
		input{env: fit.env + " " + change.env, flags: fit.flags + " " + change.flags}.wantError(t, want)
	}
}

func TestAReloadCannotRequireCertificatesOfAListenerThatTakesPlainClients(t *testing.T) {
	const users = "authorization { user: a, pass: p }\n"
	p := newPKI(t)
	running := input{conf: users + p.block("") + "allow_non_tls: true"}.mustLoad(t)
	if _, err := running.Reloaded(input{conf: users + p.block("verify: true")}.mustLoad(t)); err == nil || !strings.Contains(err.Error(), "needs a restart") {
		t.Errorf("got %v", err)
	}
}

func TestAReloadNeverWeakensARunningNode(t *testing.T) {
	p := newPKI(t)
	running := input{env: keyVariable + withToken + " FLOTILLA_ENCRYPTION_KEY=" + testKey + testKey, flags: "--http-addr :1"}
	for change, want := range map[[2]string]string{ // a variable to rename, and flags
		{"CLUSTER_KEY", ""}:    "cluster_key is no longer set",
		{"ENCRYPTION_KEY", ""}: "the node's files need it",
		{"NONE", p.flags()}:    "turning TLS on or off for nats_addr needs a restart",
	} {
		next := input{env: strings.Replace(running.env, change[0], "TEST_X", 1), flags: running.flags + " " + change[1]}
		if _, err := running.mustLoad(t).Reloaded(next.mustLoad(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	// The new settings are fit for their own listeners, but not for those that are open.
	if _, err := running.mustLoad(t).Reloaded(input{env: running.env + withUser}.mustLoad(t)); err == nil || !strings.Contains(err.Error(), "http_addr: :1 is not loopback") {
		t.Errorf("with guests, got %v", err)
	}
	c, err := input{env: withToken}.mustLoad(t).Reloaded(input{}.mustLoad(t))
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "without its last credential", c.Access, Access{Required: true})
	wantWarning(t, c, "until it is restarted")
}
