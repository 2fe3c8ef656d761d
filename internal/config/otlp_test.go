package config

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const toCollector = "--otlp-endpoint http://127.0.0.1:4318 "

func TestOTLPHeadersStaySecret(t *testing.T) {
	want := map[string]Secret{"authorization": Secret("Basic " + testKey + "=="), "x-team": Secret("a,b")}
	for source, in := range map[string]input{
		"variable": {env: "FLOTILLA_OTLP_HEADERS=Authorization=Basic%20" + testKey + "==,x-team=a%2Cb,"},
		"file":     {flags: "--otlp-headers-file h", files: map[string]string{"h": "\uFEFF# ours\r\nAuthorization = Basic " + testKey + "==\r\n\r\nX-Team=a%2Cb"}},
		"MelonMQ":  {json: section(`"Observability:Otlp": {"Enabled": true, "Endpoint": "https://c", "Headers": "Authorization=Basic ` + testKey + `==, x-team=a%2Cb"}`)},
	} {
		c := in.mustLoad(t)
		wantEqual(t, source, c.OTLP.Headers, want)
		encoded, err := json.Marshal(c)
		if printed := fmt.Sprintf("%+v %s", c, encoded); err != nil || strings.Contains(printed, testKey) {
			t.Errorf("%s: printed %s, %v", source, printed, err)
		}
	}
	old, changed := input{env: "FLOTILLA_OTLP_HEADERS=a=1"}.mustLoad(t), input{env: "FLOTILLA_OTLP_HEADERS=a=2"}.mustLoad(t)
	wantEqual(t, "reload", old.NeedsRestart(changed), []string{keyOTLPHeaders})
	wantWarning(t, input{env: "FLOTILLA_OTLP_HEADERS=a=1", flags: "--otlp-endpoint http://c.example"}.mustLoad(t), "in the clear")
}

func TestOTLPSignals(t *testing.T) {
	melon := func(members string) input {
		return input{json: section(`"Observability:Otlp": {"Endpoint": "http://c", ` + members + `}`)}
	}
	for _, c := range []struct {
		in              input
		metrics, traces bool
	}{
		{input{flags: "--otlp-signals traces"}, false, false},
		{input{flags: toCollector}, true, true},
		{input{flags: toCollector + "--otlp-signals metrics"}, true, false},
		{input{yaml: "otlp_endpoint: http://c", flags: "--otlp-endpoint off"}, false, false},
		{melon(`"Enabled": false`), false, false},
		{melon(`"Enabled": true`), true, true},
		{melon(`"Enabled": true, "EnableMetrics": false`), false, true},
		{melon(`"Enabled": true, "EnableTraces": false`), true, false},
		{melon(`"Enabled": true, "EnableMetrics": false, "EnableTraces": false`), false, false},
	} {
		o := c.in.mustLoad(t).OTLP
		wantEqual(t, fmt.Sprint(c.in), []bool{o.Exports(OTLPMetrics), o.Exports(OTLPTraces)}, []bool{c.metrics, c.traces})
	}
}

func TestOpenTelemetrysVariablesAreNamedAndIgnored(t *testing.T) {
	c := input{env: "OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318 OTEL_EXPORTER_OTLP_HEADERS=a=" + testKey}.mustLoad(t)
	wantEqual(t, "settings", c.OTLP, input{}.mustLoad(t).OTLP)
	wantWarning(t, c, "no effect (OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_HEADERS)")
}

func TestOTLPMistakes(t *testing.T) {
	headers := func(text string) input {
		return input{flags: "--otlp-headers-file h", files: map[string]string{"h": text}}
	}
	for _, c := range []struct {
		in   input
		want string
	}{
		{input{flags: "--otlp-endpoint collector:4317"}, "otlp_endpoint (--otlp-endpoint): expected a URL that starts with http"},
		{input{flags: "--otlp-endpoint https://u:" + testKey + "@c"}, "credentials go in otlp_headers"},
		{input{flags: "--otlp-endpoint http://c:65536"}, "the port is not a number"},
		{input{flags: "--otlp-endpoint http://c/v1/traces/"}, "leave /v1/traces off"},
		{input{flags: "--otlp-endpoint http://c/otlp --otlp-protocol grpc"}, "has a path, which otlp_protocol (--otlp-protocol) cannot use"},
		{input{flags: "--otlp-protocol http/json"}, "neither http/protobuf nor grpc"},
		{input{flags: "--otlp-signals logs"}, "neither metrics nor traces"},
		{input{flags: "--otlp-interval 5000"}, "is not a duration"},
		{input{flags: "--otlp-interval 5ms"}, "less than the minimum"},
		{input{flags: "--otlp-sample-ratio 5"}, "from 0 to 1"},
		{input{flags: "--otlp-sample-ratio 0,5"}, "from 0 to 1"},
		{input{flags: "--otlp-sample-ratio NaN"}, "from 0 to 1"},
		{input{flags: "--otlp-attributes a=1,team:b"}, "item 2 is not name=value"},
		{input{flags: toCollector + "--otlp-ca-file ca"}, "protects nothing"},
		{input{flags: "--otlp-endpoint https://c --otlp-ca-file ca"}, "otlp_ca_file (--otlp-ca-file): open ca"},
		{input{flags: "--otlp-headers a=" + testKey}, "other users can read a command line"},
		{headers("Authorization: Basic " + testKey + "=="), "otlp_headers_file (--otlp-headers-file): item 1 is not name=value"},
		{headers(testKey), "item 1 is not name=value"},
		{headers("a=" + testKey + "%"), "item 1 is not percent-encoded"},
		{headers("a=" + testKey + "%0A"), "not printable ASCII"},
		{headers("a=1\nA=" + testKey), "item 2 repeats a name"},
	} {
		if _, err := c.in.load(t); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), testKey) {
			t.Errorf("%+v: got %v, want %q", c.in, err, c.want)
		}
	}
}
