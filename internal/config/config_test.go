package config

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/flotillamq/flotilla/internal/telemetry"
	"github.com/flotillamq/flotilla/proto"
)

const (
	testKey     = "0123456789abcdef"
	keyVariable = "FLOTILLA_CLUSTER_KEY=" + testKey
)

// input is what a user gives. Variables and flags are separated by spaces.
type input struct {
	yaml       string // the contents of f.yaml, which is then passed with -c
	conf       string // the same for n.conf
	json       string // and for appsettings.json
	env, flags string
	files      map[string]string
}

func (in input) load(t *testing.T) (*Config, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	write := func(name, contents string) {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(contents), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for name, contents := range in.files {
		write(name, contents)
	}
	args := strings.Fields(in.flags)
	if in.yaml != "" {
		write("f.yaml", in.yaml)
		args = append(args, "-c", "f.yaml")
	}
	if in.conf != "" {
		write("n.conf", in.conf)
		args = append(args, "-c", "n.conf")
	}
	if in.json != "" {
		write("appsettings.json", in.json)
		args = append(args, "-c", "appsettings.json")
	}
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	AddFlags(flags)
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	return Load(flags, strings.Fields(in.env))
}

func (in input) mustLoad(t *testing.T) *Config {
	t.Helper()
	c, err := in.load(t)
	if err != nil {
		t.Fatalf("%+v: %v", in, err)
	}
	return c
}

func wantEqual(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\ngot  %+v\nwant %+v", what, got, want)
	}
}

var defaultPolicy = proto.QueuePolicy{
	MaxDeliveries: 5, AckTimeout: 5 * time.Minute, DedupWindow: 24 * time.Hour, MaxQueues: 1000, GC: true, GCInterval: time.Minute, GCIdle: 5 * time.Minute,
}

var defaultOTLP = OTLP{Protocol: OTLPOverHTTP, Interval: 15 * time.Second, Timeout: 10 * time.Second, SampleRatio: 1}

func TestDefaults(t *testing.T) {
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "defaults", input{}.mustLoad(t), &Config{
		Name: host, ClusterName: "flotilla", DataDir: "data", Expect: 1, RebuildAfter: 10 * time.Minute, MinFreeBytes: 128 << 20, ScrubRate: 8 << 20,
		NATSAddr: "127.0.0.1:4222", QueueAddr: "127.0.0.1:5672", HTTPAddr: "127.0.0.1:9090",
		SQSAddr: "127.0.0.1:9324", SQS: SQS{Region: "us-east-1", Cooldown: time.Minute}, ClusterAddr: "127.0.0.1:6222",
		NATSMaxPayload: 1 << 20, NATSMaxPending: 64 << 20, NATSMaxConnections: 65536, NATSMaxSubscriptions: 250000,
		LogLevel: zerolog.InfoLevel, LogFormat: telemetry.FormatAuto,
		QueuePolicy: defaultPolicy, QueueMaxMessageSize: 1 << 20, QueueMaxConnections: 10000, QueueIdleTimeout: 30 * time.Second, MetricsPath: "/metrics",
		OTLP: defaultOTLP,
	})
}

// The keys are spelled out here because they are permanent.
func TestEverySourceCanSayEverything(t *testing.T) {
	texts := map[string]string{
		"name": "007", "data_dir": "/srv/a", "tag": "zone:a,disk:ssd", "nats_addr": ":1", "queue_addr": "off",
		"http_addr": "localhost:2", "admin_addr": "127.0.0.2:3", "sqs_addr": "OFF", "cluster_addr": "0.0.0.0:4",
		"advertise": "a.example", "insecure": "true", "join": "a.example:5,b.example,::1", "expect": "3", "rebuild_after": "1m30s",
		"cluster_key_file": "key", "nats_max_payload": "8MB", "nats_max_pending": "1GiB", "log_level": "debug", "log_format": "json",
		"nats_max_pending_total": "1536MB", "nats_max_connections": "1000", "nats_max_subscriptions": "300",
		"monitor_addr": ":6", "nats_advertise": "b.example:7", "cluster_name": "east",
		"queue_max_deliveries": "2", "queue_ack_timeout": "3s", "queue_dedup_window": "4h", "queue_capacity": "5", "queue_max_queues": "0",
		"queue_gc": "false", "queue_gc_durable": "true", "queue_gc_interval": "6s", "queue_gc_idle": "7s", "production": "false",
		"queue_max_message_size": "8KB", "queue_max_connections": "9", "queue_idle_timeout": "10s",
		"sqs_url": "https://q.example/a/", "sqs_region": "eu-1", "sqs_cooldown": "0", "sqs_require_auth": "true",
		"metrics_path": "/m/1", "allowed_origins": "HTTPS://A.example:443/,http://[::1]:81",
		"otlp_endpoint": "https://c.example/otlp/", "otlp_protocol": "HTTP/protobuf", "otlp_signals": "Traces", "otlp_interval": "11s",
		"otlp_timeout": "12s", "otlp_sample_ratio": "0.25", "otlp_attributes": "service.name=a%2Cb,team=c",
	}
	want := &Config{
		Name: "007", DataDir: "/srv/a", Tags: []string{"zone:a", "disk:ssd"}, NATSAddr: ":1",
		HTTPAddr: "localhost:2", AdminAddr: "127.0.0.2:3", ClusterAddr: "0.0.0.0:4", Advertise: "a.example", Insecure: true,
		Join: []string{"a.example:5", "b.example:4", "[::1]:4"}, Expect: 3, ClusterKeys: Keys{Secret(testKey)}, ClusterKeyFile: "key",
		RebuildAfter: 90 * time.Second, MinFreeBytes: 128 << 20, ScrubRate: 8 << 20,
		NATSMaxPayload: 8 << 20, NATSMaxPending: 1 << 30, LogLevel: zerolog.DebugLevel, LogFormat: telemetry.FormatJSON,
		NATSMaxPendingTotal: 1536 << 20, NATSMaxConnections: 1000, NATSMaxSubscriptions: 300,
		MonitorAddr: ":6", NATSAdvertise: "b.example:7", ClusterName: "east",
		QueuePolicy: proto.QueuePolicy{
			MaxDeliveries: 2, AckTimeout: 3 * time.Second, DedupWindow: 4 * time.Hour, Capacity: 5, GCDurable: true, GCInterval: 6 * time.Second, GCIdle: 7 * time.Second,
		},
		QueueMaxMessageSize: 8 << 10, QueueMaxConnections: 9, QueueIdleTimeout: 10 * time.Second,
		SQS:         SQS{URL: "https://q.example/a", Region: "eu-1", RequireAuth: true},
		Access:      Access{Shut: []proto.Door{proto.DoorSQS}},
		MetricsPath: "/m/1", AllowedOrigins: []string{"https://a.example", "http://[::1]:81"},
		OTLP: OTLP{
			Endpoint: &url.URL{Scheme: "https", Host: "c.example", Path: "/otlp"}, Protocol: OTLPOverHTTP, signals: []string{OTLPTraces},
			Interval: 11 * time.Second, Timeout: 12 * time.Second, SampleRatio: 0.25, Attributes: map[string]string{"service.name": "a,b", "team": "c"},
		},
	}
	var all input
	for key, text := range texts {
		all.yaml += fmt.Sprintf("%s: %s\n", key, text)
		all.env += fmt.Sprintf("FLOTILLA_%s=%s ", strings.ToUpper(key), text)
		all.flags += fmt.Sprintf("--%s=%s ", strings.ReplaceAll(key, "_", "-"), text)
	}
	for source, in := range map[string]input{"file": {yaml: all.yaml}, "variables": {env: all.env}, "flags": {flags: all.flags}} {
		in.files = map[string]string{"key": testKey + "\n"}
		wantEqual(t, source, in.mustLoad(t), want)
	}
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	c := input{
		files: map[string]string{"env.yaml": "name: file\ndata_dir: file\nadvertise: file\ntag: [from:file]\njoin: [file]\ninsecure: yes"},
		env:   "FLOTILLA_CONFIG=env.yaml FLOTILLA_NAME=variable FLOTILLA_DATA_DIR=variable FLOTILLA_ADVERTISE=",
		flags: "--name flag --tag a:1 --tag b:2,a:1 --join= --insecure=false",
	}.mustLoad(t)
	wantEqual(t, "values", []any{c.Name, c.DataDir, c.Advertise, c.Tags, c.Join, c.Insecure},
		[]any{"flag", "variable", "file", []string{"a:1", "b:2"}, []string(nil), false})

	c = input{yaml: "name: flag", env: "FLOTILLA_CONFIG=missing.yaml"}.mustLoad(t)
	wantEqual(t, "-c against FLOTILLA_CONFIG", c.Name, "flag")
}

func TestTheKeyAndItsFileOverrideEachOther(t *testing.T) {
	c := input{yaml: "cluster_key_file: missing", env: keyVariable}.mustLoad(t)
	wantEqual(t, "variable over file", strings.Join(c.ClusterKeys.Strings(), ""), testKey)
	c = input{env: keyVariable, flags: "--cluster-key-file key", files: map[string]string{"key": "other"}}.mustLoad(t)
	wantEqual(t, "flag over variable", strings.Join(c.ClusterKeys.Strings(), ""), "other")
	wantEqual(t, "warnings about a short key", len(c.Warnings), 1)
}

func TestRebuildAfter(t *testing.T) {
	wantEqual(t, "never", input{yaml: "rebuild_after: 0"}.mustLoad(t).RebuildAfter, time.Duration(0))
	for _, text := range []string{"10", "-1m", "soon"} {
		if _, err := (input{flags: "--rebuild-after=" + text}).load(t); err == nil || !strings.Contains(err.Error(), "is not a duration") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestExpect(t *testing.T) {
	for flags, want := range map[string]int{"": 1, "--join a": 0, "--join a --expect 3": 3, "--expect 3": 3, "--expect 0": 0} {
		wantEqual(t, flags, input{env: keyVariable, flags: flags}.mustLoad(t).Expect, want)
	}
}

func TestListenersThatNeedNoInsecure(t *testing.T) {
	for _, flags := range []string{
		"--nats-addr [::1]:4222", "--nats-addr 127.9.9.9:9090", "--nats-addr localhost:4222",
		"--cluster-addr 0.0.0.0:6222", "--cluster-addr off", "--nats-addr 127.0.0.1:0 --http-addr 127.0.0.1:0",
	} {
		if _, err := (input{flags: flags}).load(t); err != nil {
			t.Errorf("%s: %v", flags, err)
		}
	}
}

func TestErrorsNameTheKeyAndItsOrigin(t *testing.T) {
	for _, c := range []struct {
		in   input
		want string
	}{
		{input{yaml: "name: a\n\nnats_addr: 4222"}, `nats_addr (f.yaml line 3): "4222" is not an address`},
		{input{env: "FLOTILLA_HTTP_ADDR=a:http"}, `http_addr (FLOTILLA_HTTP_ADDR): the port in "a:http"`},
		{input{flags: "--sqs-addr 127.0.0.1:65536"}, `sqs_addr (--sqs-addr): the port in`},
		{input{flags: "--nats-addr nats://127.0.0.1:4222"}, `is not an address`},
		{input{flags: "--nats-addr 127.0.0.256:1"}, `is not an address`},
		{input{flags: "--nats-addr="}, `is not an address`},
		{input{flags: "--name a/b"}, `name (--name): "a/b" is not a name`},
		{input{flags: "--data-dir="}, `data_dir (--data-dir): the path is empty`},
		{input{yaml: "data_dir: ~/data"}, `only a shell expands`},
		{input{flags: "--tag ssd"}, `tag (--tag): "ssd" is not a tag`},
		{input{flags: "--advertise a:4222"}, `advertise (--advertise): "a:4222" is not a host`},
		{input{flags: "--advertise 0.0.0.0"}, `is not a host`},
		{input{flags: "--join a,6222"}, `join (--join): "6222" is not a node's cluster address`},
		{input{flags: "--join nats://a:6222"}, `is not a node's cluster address`},
		{input{flags: "--expect -1"}, `expect (--expect): "-1" is not a whole number`},
		{input{env: "FLOTILLA_INSECURE=maybe"}, `"maybe" is neither true nor false`},
		{input{flags: "--log-level loud"}, `log_level (--log-level): "loud" is not one of`},
		{input{flags: "--nats-max-payload 8388609"}, `8388609 is over the limit of 8MB`},
		{input{flags: "--nats-max-payload 1.5MB"}, `"1.5MB" is not a size`},
		{input{flags: "--nats-max-payload 0"}, `must be more than zero`},
		{input{flags: "--nats-max-pending 9007199254740993GB"}, `is too large`},
		{input{flags: "--nats-max-pending-total 1MB"}, `nats_max_pending_total (--nats-max-pending-total) is less than nats_max_pending (default)`},
		{input{flags: "--nats-max-connections 0"}, `nats_max_connections (--nats-max-connections): "0" is not a whole number from 1`},
		{input{flags: "--nats-max-pending 1KB"}, `nats_max_pending (--nats-max-pending) is less than nats_max_payload (default)`},

		{input{flags: "--join a"}, `join (--join) needs the key that the nodes share: set FLOTILLA_CLUSTER_KEY`},
		{input{flags: "--expect 3"}, `expect (--expect) needs the key`},
		{input{env: keyVariable, flags: "--join a --cluster-addr off"}, `but cluster_addr (--cluster-addr) is off`},
		{input{flags: "--cluster-key " + testKey}, `cluster_key (--cluster-key): other users can read a command line`},
		{input{env: keyVariable + " FLOTILLA_CLUSTER_KEY_FILE=key"}, `are both set`},
		{input{flags: "--cluster-key-file key"}, `cluster_key_file (--cluster-key-file): open key:`},
		{input{flags: "--cluster-key-file key", files: map[string]string{"key": " \n"}}, `the key is empty`},

		{input{flags: "--nats-addr :4222"}, `nats_addr (--nats-addr): :4222 is not loopback`},
		{input{flags: "--http-addr [::]:1"}, `pass --insecure`},
		{input{flags: "--admin-addr a.example:1"}, `pass --insecure`},
		{input{flags: "--queue-addr 0.0.0.0:1"}, `pass --insecure`},
		{input{flags: "--sqs-url http://q.example/?a"}, `without credentials, a query`},
		{input{flags: "--sqs-region us:east"}, `is not a region`},
		{input{flags: "--sqs-cooldown 61m"}, `more than the limit of 1h`},
		{input{flags: "--sqs-addr 0.0.0.0:1"}, `pass --insecure`},
		{input{flags: "--http-addr 127.0.0.1:4222"}, `nats_addr (default) and http_addr (--http-addr) both use port 4222`},
		{input{flags: "--monitor-addr :8222"}, `has the role read; pass --insecure`},
		{input{flags: "--monitor-addr localhost:8222 --nats-addr off"}, `but nats_addr (--nats-addr) is off`},
		{input{flags: "--nats-advertise 0.0.0.0:1"}, `is not an address that others can reach`},
		{input{flags: "--cluster-addr :9090"}, `both use port 9090`},

		{input{flags: "-c missing.yaml"}, `configuration file: open missing.yaml:`},
		{input{yaml: "name: a\nnats_adr: off"}, `f.yaml line 2: unknown key "nats_adr"; did you mean nats_addr?`},
		{input{yaml: "Data-Dir: a"}, `did you mean data_dir?`},
		{input{yaml: "tags: [a:b]"}, `did you mean tag?`},
		{input{yaml: "max_payload: 1MB"}, `did you mean nats_max_payload?`},
		{input{yaml: "log:\n  format: json"}, `did you mean log_format?`},
		{input{yaml: "colour: red"}, `unknown key "colour"; docs/configuration.md lists the keys`},
		{input{yaml: "name: a\nname: b"}, `name (f.yaml line 2): already set on line 1`},
		{input{yaml: "name: [a]"}, `expected a single value`},
		{input{yaml: "tag:\n  zone: a"}, `expected a list`},
		{input{yaml: "tag:\n  - zone: a"}, `item 1 is not plain text`},
		{input{yaml: "cluster_key=" + testKey}, `f.yaml line 1: expected settings in the form key: value`},
		{input{yaml: "name: a\n\tjoin: b"}, `f.yaml is not valid YAML: line 2`},
		{input{yaml: "```yaml\nname: a"}, `f.yaml is not valid YAML: line 1`},
		{input{yaml: "cluster_key: *" + testKey}, `a value starts with *`},
		{input{yaml: "name: a\n---\nname: b"}, `line 2: a second document`},
		{input{yaml: "name: a\ndata_dir: caf\xe9"}, `f.yaml line 2 is not plain text`},
		{input{yaml: strings.Repeat("#", maxFileBytes+1)}, `f.yaml is larger than 1MB`},
	} {
		_, err := c.in.load(t)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), testKey) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got  %v\nwant %s, on one line and without the key", err, c.want)
		}
	}
}

func TestUnknownVariablesNeverStopAStart(t *testing.T) {
	c := input{env: `FLOTILLA_SERVER=a FLOTILLA_TOKEN=a FLOTILLA_CA_FILE=a MELONMQ_PORT=tcp://a:1 FLOTILLA_TEST_SEED=1 FLOTILLA_SERVICE_HOST=a FLOTILLA_SERVICE_PORT_NATS=1 FLOTILLA_PORT=tcp://a:1
		FLOTILLA_PORT_4222_TCP_ADDR=a FLOTILLA_NATS_PORT=tcp://a:1 FLOTILLA_NATS_SERVICE_PORT=1 OTHER=1
		FLOTILLA_DATADIR=a FLOTILLA_COLOUR=red`}.mustLoad(t)
	wantEqual(t, "warnings", c.Warnings, []string{
		"FLOTILLA_DATADIR is not a setting, and is ignored; did you mean FLOTILLA_DATA_DIR?",
		"FLOTILLA_COLOUR is not a setting, and is ignored",
	})
}

func TestNeedsRestart(t *testing.T) {
	running := input{env: keyVariable, flags: "--tag a:1"}.mustLoad(t)
	next := input{env: keyVariable + "x", flags: "--tag a:1 --log-level debug --nats-addr off"}.mustLoad(t)
	wantEqual(t, "keys", running.NeedsRestart(next), []string{"nats_addr"})
}

func TestPrintingAConfigHidesTheKey(t *testing.T) {
	c := input{env: keyVariable}.mustLoad(t)
	encoded, err := json.Marshal(c)
	if err != nil {
		t.Fatal(err)
	}
	if printed := []string{fmt.Sprintf("%+v", c), string(encoded)}; slices.ContainsFunc(printed, func(s string) bool { return !strings.Contains(s, "[secret]") }) {
		t.Errorf("printed %q", printed)
	}
}

func TestTheExamplesOfTheManualLoad(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(page), "```yaml")
	example, _, _ = strings.Cut(example, "```")
	c := input{yaml: example, env: keyVariable + withToken, flags: newPKI(t).flags()}.mustLoad(t)
	wantEqual(t, "the example's tags", c.Tags, []string{"zone:a", "disk:ssd"})
	_, example, _ = strings.Cut(string(page), "```yml")
	example, _, _ = strings.Cut(strings.ReplaceAll(example, "/etc/flotilla/", ""), "```")
	c = input{yaml: example, files: map[string]string{"ops.token": testKey}}.mustLoad(t)
	wantEqual(t, "the example's user", c.Access.Credentials[1].Login, "billing+acme")
}
