package config

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/internal/telemetry"
	"github.com/flotillamq/flotilla/proto"
)

// namedSelf is a locator that asks no name server.
func namedSelf(_ context.Context, host, _ string) bool { return host == "self" }

func wantWarning(t *testing.T, c *Config, want string) {
	t.Helper()
	if !slices.ContainsFunc(c.Warnings, func(w string) bool { return strings.Contains(w, want) }) {
		t.Errorf("no warning has %q: %q", want, c.Warnings)
	}
}

func TestANATSServerFile(t *testing.T) {
	t.Setenv("TEST_POD", "n1")
	c := input{flags: "-c etc/nats.conf", files: map[string]string{
		"etc/nats.conf": `
			# include nats.conf
			include ./parts/common.conf
			server_name: $TEST_POD
			listen = 127.0.0.1:4333
			http_port 8333 // include nats.conf
			server_tags: ["az:a", ssd]
			max_payload: $PAYLOAD; max_pending: 4G
			max_conn: 10
			max_subs: 20
			debug: true
			jetstream { store_dir: "/srv/include nats.conf" }
			cluster {
				name: east
				listen: 127.0.0.1:6001
				include 'parts/secret.conf'
				routes = [
					nats-route://ruser:top%2Fsecret-enough@127.0.0.1:6001
					"nats://ruser:top%2Fsecret-enough@127.0.0.1:6002", nats://127.0.0.1:6003
				]
			}`,
		"etc/parts/common.conf": "include sizes.conf\r\n",
		"etc/parts/sizes.conf":  "PAYLOAD: 8MB",
		"etc/parts/secret.conf": `authorization { user: ruser, password: "top/secret-enough" }`,
	}}.mustLoad(t)
	wantEqual(t, "settings", c, &Config{
		Name: "n1", DataDir: "/srv/include nats.conf", Tags: []string{"az:a", "ssd"}, ClusterName: "east",
		NATSAddr: "127.0.0.1:4333", MonitorAddr: "127.0.0.1:8333", ClusterAddr: "127.0.0.1:6001", HTTPAddr: "127.0.0.1:9090", HTTPYields: true,
		Join: []string{"127.0.0.1:6001", "127.0.0.1:6002", "127.0.0.1:6003"}, Expect: 2, ExpectAmong: 3, ClusterKeys: Keys{Secret("ruser:top/secret-enough")},
		NATSMaxPayload: 8 << 20, NATSMaxPending: 4e9, NATSMaxConnections: 10, NATSMaxSubscriptions: 20,
		RebuildAfter: 10 * time.Minute, MinFreeBytes: 128 << 20, ScrubRate: 8 << 20, LogLevel: zerolog.DebugLevel, LogFormat: telemetry.FormatAuto,
		QueuePolicy: defaultPolicy, QueueMaxMessageSize: 1 << 20, QueueMaxConnections: 10000, QueueIdleTimeout: 30 * time.Second, MetricsPath: "/metrics", OTLP: defaultOTLP,
		SQS: SQS{Region: "us-east-1", Cooldown: time.Minute},
	})
}

func TestFormatsAreToldApart(t *testing.T) {
	for _, c := range []struct{ name, text string }{
		{"nats-server.conf", "server_name: a"},
		{"nats-server.conf", "name: a"},
		{"flotilla.conf", "name: a\ndata_dir: d"},
		{"config", "server_name = a"},
		{"config", "name: a"},
		{"a.yaml", "server_name: a\njetstream {\n}"},
		{"a.json", `{"server_name": "a", "port": 1}`},
		{"a.json", "{\n  \"cluster\": {\n    \"name\": \"c\"\n  },\n  \"server_name\": \"a\"\n}"},
		{"a.json", `{"name": "a"}`},
		{"a.conf", "server_name: a\nwebsocket {\n name: b\n advertise: c\n tag: d\n}"},
		{"a.conf", "\uFEFF# saved on Windows\r\nSERVER_NAME: a\r\n"},
	} {
		in := input{flags: "-c " + c.name, files: map[string]string{c.name: c.text}}
		wantEqual(t, fmt.Sprint(c), in.mustLoad(t).Name, "a")
	}
}

func TestNATSListeners(t *testing.T) {
	for _, c := range []struct{ conf, flags, want string }{ // NATS, monitor, cluster, HTTP
		{"# nothing", "", "127.0.0.1:4222,,,127.0.0.1:9090"},
		{"port: 1\nhttp: 2", "", "127.0.0.1:1,127.0.0.1:2,,127.0.0.1:9090"},
		{"port: 1\nhttp: 2", "--insecure", "0.0.0.0:1,0.0.0.0:2,,127.0.0.1:9090"},
		{"net: localhost\nlisten: 1\nmonitor_port: 2", "--insecure", "localhost:1,localhost:2,,127.0.0.1:9090"},
		{`listen: "[::1]:1", http: "127.0.0.2:2"`, "", "[::1]:1,127.0.0.2:2,,127.0.0.1:9090"},
		{"port: -1\nhttp_port: 0\ncluster { port: 3 }", "", "127.0.0.1:0,,0.0.0.0:3,127.0.0.1:9090"},
		{"http: 9090", "", "127.0.0.1:4222,127.0.0.1:9090,,127.0.0.1:0"},
		{"host: 0.0.0.0", "--nats-addr localhost:1 --http-addr localhost:2", "localhost:1,,,localhost:2"},
	} {
		got := input{conf: c.conf, flags: c.flags}.mustLoad(t)
		wantEqual(t, c.conf, strings.Join([]string{got.NATSAddr, got.MonitorAddr, got.ClusterAddr, got.HTTPAddr}, ","), c.want)
		wantEqual(t, c.conf+": other listeners", got.QueueAddr+got.SQSAddr, "")
		wantEqual(t, c.conf+": whether HTTP yields", got.HTTPYields, !strings.Contains(c.flags, "http"))
	}
}

func TestNATSAdvertising(t *testing.T) {
	for conf, want := range map[string][2]string{ // to peers, and to clients
		`client_advertise: "lb:443"`:                            {"", "lb:443"},
		"cluster { port: 1, advertise: a }":                     {"a", ""},
		"host: 10.0.0.1\ncluster { port: 1, advertise: 'a:1' }": {"a", "10.0.0.1:"},
	} {
		c := input{conf: conf, flags: "--insecure"}.mustLoad(t)
		wantEqual(t, conf, [2]string{c.Advertise, c.NATSAdvertise}, want)
	}
}

func TestFoundersAreAMajorityOfTheNodes(t *testing.T) {
	for routes, want := range map[string]string{
		"self": "2", "b": "2", "b, c": "2", "self, b, c": "2", "public, b, c": "2", "b, b, c, c": "2",
		"self:7, b, c": "3", "b, c, d, e": "3", "self, b, c, d, e": "3",
	} {
		file, err := parseFile("n.conf", "cluster { port: 6, advertise: public, routes: ["+routes+"] }", namedSelf)
		if err != nil {
			t.Fatal(err)
		}
		i := slices.IndexFunc(file.values, func(v value) bool { return v.setting.key == keyExpect })
		wantEqual(t, routes, file.values[i].text, want)
	}
	for flags, want := range map[string]int{"": 2, "--expect 3": 3, "--join b": 0, "--join=": 1} {
		in := input{conf: "cluster { port: 1, routes: [nats://127.0.0.1:2] }", env: keyVariable, flags: flags}
		wantEqual(t, flags, in.mustLoad(t).Expect, want)
	}
}

func TestRoutesThatLeaveTheFoundersInDoubt(t *testing.T) {
	for _, c := range []struct {
		routes, flags string
		among         int
		unsure        bool
	}{
		{"1, 2, 3", "", 3, false}, {"2, 3, 4", "", 4, true}, {"2", "", 2, true}, {"1", "", 1, true},
		{"2, 3, 4", "--expect 3", 0, false}, {"2, 3, 4", "--join b", 0, false},
	} {
		routes := "127.0.0.1:" + strings.ReplaceAll(c.routes, ", ", "', '127.0.0.1:")
		got := input{conf: "host: localhost\ncluster { port: 1, routes: ['" + routes + "'] }", env: keyVariable, flags: c.flags}.mustLoad(t)
		warned := strings.Contains(fmt.Sprint(got.Warnings), "--expect")
		wantEqual(t, fmt.Sprint(c), []any{got.ExpectAmong, got.ExpectUnsure, warned}, []any{c.among, c.unsure, c.unsure})
	}
}

func TestANegativeLimitMeansTheDefault(t *testing.T) {
	got := input{conf: "max_subscriptions: -1\nmax_payload: -1\nmax_pending: -1"}.mustLoad(t)
	want := input{conf: "# nothing"}.mustLoad(t)
	wantEqual(t, "limits", []int{got.NATSMaxSubscriptions, got.NATSMaxPayload, got.NATSMaxPending}, []int{want.NATSMaxSubscriptions, want.NATSMaxPayload, want.NATSMaxPending})
}

func TestIsLocal(t *testing.T) {
	name, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	for hosts, want := range map[[2]string]bool{ // a route's, and the listener's
		{"127.0.0.1", ""}: true, {"127.0.0.1", "0.0.0.0"}: true, {"localhost", "127.0.0.1"}: true, {name, ""}: true,
		{"127.0.0.2", "127.0.0.1"}: false, {"192.0.2.1", ""}: false,
	} {
		wantEqual(t, fmt.Sprint(hosts), isLocal(t.Context(), hosts[0], hosts[1]), want)
	}
}

func TestTheRoutesPasswordIsTheClusterKey(t *testing.T) {
	const hash = `"$2a$11$abcdefghijklmnopqrstuv"`
	for _, c := range []struct{ cluster, env, want string }{
		{"authorization { user: u, pass: p }", "", "u:p"},
		{"routes: [nats://u:p@127.0.0.1:2]", "", "u:p"},
		{"authorization { user: u, pass: " + hash + " }, routes: [nats://u:p@127.0.0.1:2]", "", "u:p"},
		{"authorization { user: u, pass: " + hash + " }", "", ""},
		{"authorization { user: u, pass: p }", keyVariable, testKey},
	} {
		in := input{conf: "cluster { port: 1, " + c.cluster + " }", env: c.env}
		wantEqual(t, c.cluster, strings.Join(in.mustLoad(t).ClusterKeys.Strings(), ""), c.want)
	}
}

func TestQuotas(t *testing.T) {
	file, memory := proto.FileQuota, proto.MemoryQuota
	for _, c := range []struct {
		in   input
		want proto.Quotas
	}{
		{input{}, proto.Quotas{}},
		{input{flags: "--max-file-store 2TB --max-memory-store 0"}, proto.Quotas{file: 2 << 40, memory: 0}},
		{input{yaml: "max_file_store: off", env: "FLOTILLA_MAX_MEMORY_STORE=1KB"}, proto.Quotas{memory: 1024}},
		{input{conf: "jetstream { max_file: 4G, max_mem: 1GB }"}, proto.Quotas{file: 4e9, memory: 1 << 30}},
		{input{conf: `jetstream { max_file: "4G", max_mem_store: -1 }`}, proto.Quotas{file: 4 << 30}},
		{input{conf: "jetstream {\nmax_file_store: 10Gi\nmax_memory_store: 0\n}"}, proto.Quotas{file: 10 << 30, memory: 0}},
		{input{conf: "jetstream { max_file: 1 }", flags: "--max-file-store off"}, proto.Quotas{}},
	} {
		wantEqual(t, fmt.Sprint(c.in), c.in.mustLoad(t).Quotas(), c.want)
	}
}

func TestNATSKeysWithoutEffectAreNamed(t *testing.T) {
	for conf, want := range map[string]string{
		"\nwrite_deadline: 2s":                    "write_deadline in n.conf line 2 has no effect",
		"jetstream {\n sync_interval: 1m\n}":      "jetstream.sync_interval in n.conf line 2 has no effect: every write",
		"jetstream: disabled":                     "JetStream is always on",
		"jetstream { enabled: false }":            "JetStream is always on",
		"websocket { port: 1 }":                   "no WebSocket listener",
		"leafnodes {}":                            "leafnodes in n.conf line 1 has no effect",
		"max_control_line: 8KB":                   "always 4096 bytes",
		"max_payload: 64MB":                       "is lowered to 8MB",
		"port: 1":                                 "names no host, so it is on 127.0.0.1:1 only; pass --insecure",
		"max_paylod: 1":                           "did you mean max_payload?",
		"port: 1\nhttp: 2\ninsecure: true":        "set FLOTILLA_INSECURE",
		"cluster { port: 1, advertise: \"a:2\" }": "the port has no effect",
	} {
		wantWarning(t, input{conf: conf}.mustLoad(t), want)
	}
	c := input{conf: "host: localhost\nTOKEN: x\nserver_name: $TOKEN\njetstream: enabled\nmax_subs: 0\ntrace: true\ndebug: true"}.mustLoad(t)
	wantEqual(t, "warnings of keys that all have their effect", c.Warnings, []string(nil))
	wantEqual(t, "trace beside debug", c.LogLevel, zerolog.TraceLevel)
}

func TestNATSFilesThatStopTheStart(t *testing.T) {
	const secret = "hunter2"
	for conf, want := range map[string]string{
		"ocsp: true\nmqtt { port: 1 }": "responses; mqtt in n.conf line 2: MQTT is not supported",
		"operator: hunter2":            "operator mode",
		"resolver: MEMORY":             "operator mode",
		"leafnodes { remotes: [{url: \"nats://a:hunter2@b\"}] }": "leaf nodes are not supported",
		"gateway { name: a }":                                        "gateways are not supported",
		"jetstream { limits { max_ack_pending: 1 } }":                "jetstream.limits in",
		"jetstream { unique_tag: az }":                               "flotilla.spread_by",
		"max_control_line: 512":                                      "always 4096 bytes",
		"server_tags: [\"!jetstream\"]":                              "node drain",
		"cluster { permissions { import: a } }":                      "cluster.permissions in",
		"cluster { authorization { permissions { import: a } } }":    "cluster.authorization.permissions in",
		"authorisation { timeout: 1 }":                               "looks meant to protect",
		"auth { logins: [{password: hunter2}] }":                     "looks meant to protect",
		"jetstream { tls { verify: true } }":                         "looks meant to protect",
		"include guard.conf":                                         "tls in guard.conf line 1",
		"listen: 0.0.0.0:4222":                                       "nats_addr (listen in n.conf line 1): 0.0.0.0:4222 is not loopback",
		"http: 0.0.0.0:8222":                                         "pass --insecure",
		"cluster { port: 1, routes: [nats://127.0.0.1:2] }":          "join (cluster.routes in n.conf line 1) needs the key that the nodes share: set FLOTILLA_CLUSTER_KEY",
		"cluster { routes: [nats://a:hunter2@127.0.0.1:2] }":         "cluster_addr (n.conf) is off",
		"cluster { port: 1, routes: [a:b@x:2, a:hunter2@y:2] }":      "needs the key",
		"cluster { routes: [\"nats://a:hunter2 @b\"] }":              "route 1 is not a URL",
		"cluster { routes: [\"nats://hunter2:1/x@b\"] }":             "route 1 is not a URL",
		"cluster: 6222":                                              "expected a block",
		"jetstream { max_file: lots }":                               "off means no quota",
		"jetstream { max_mem: true }":                                "expected text or a whole number",
		"jetstream: maybe":                                           "expected true, false",
		"port: 70000":                                                "not a number from 0 to 65535",
		"port: [a, b]":                                               "expected text or a whole number",
		"max_payload: 1.5MB":                                         "line 1",
		"max_connections: 0":                                         "not a whole number from 1",
		"server_name: \"a b\"":                                       "is not a name",
		"port: $TEST_UNSET":                                          "n.conf line 1: the variable TEST_UNSET is set neither",
		"cluster { authorization { password: $hunter2 } }":           "the variable on this line",
		"cluster { authorization { password: \"a\" hunter2 } }":      "n.conf is not a valid nats-server.conf: line 1",
		"cluster { authorization { pass: 1234567890123456789012 } }": "a number or date is out of range",
		"jetstream {\n  store_dir: a":                                "Unexpected EOF",
		"include n.conf":                                             "n.conf includes itself",
		"include missing.conf":                                       "the included file missing.conf does not exist",
		"include marked.conf":                                        "marked.conf has or is an include, so it must be UTF-8 without",
		"include broken.conf":                                        "broken.conf is not a valid nats-server.conf: line 2",
	} {
		files := map[string]string{"guard.conf": "tls { verify: true }", "marked.conf": "\uFEFFtls { verify: true }", "broken.conf": "port: 1\n= 2"}
		_, err := input{conf: conf, files: files}.load(t)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s\ngot  %v\nwant %s, on one line and without the secret", conf, err, want)
		}
	}
}

func TestNATSServersOwnDataIsNotPassedOver(t *testing.T) {
	const remedy = "flotilla import nats"
	in := input{conf: "jetstream { store_dir: s }", files: map[string]string{"s/jetstream/$G/streams/ORDERS/meta.inf": ""}}
	if _, err := in.load(t); err == nil || !strings.Contains(err.Error(), remedy) {
		t.Errorf("got %v", err)
	}
	chosen := in
	chosen.flags = "--data-dir s"
	wantWarning(t, chosen.mustLoad(t), remedy)
	in.files["s/identity"] = ""
	wantWarning(t, in.mustLoad(t), remedy)
}

func TestTheReferenceHasANATSFileThatLoads(t *testing.T) {
	page, err := os.ReadFile("../../docs/from-nats.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(page), "```conf")
	example, _, _ = strings.Cut(example, "```")
	wantEqual(t, "the example's cluster", input{conf: example, env: keyVariable}.mustLoad(t).ClusterName, "east")
}
