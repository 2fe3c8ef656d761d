package metrics

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/flotillamq/flotilla/api/traffic"
	"github.com/flotillamq/flotilla/proto"
)

type source struct {
	vitals proto.Vitals
	led    []proto.LedStream
}

func (s source) Vitals() proto.Vitals                    { return s.vitals }
func (s source) Traffic() map[proto.Door]traffic.Reading { return nil }
func (s source) Led(context.Context) []proto.LedStream   { return s.led }

// reader is a tenant's name, or empty for one who monitors the cluster.
type reader string

func (r reader) Identity() proto.Identity { return proto.Identity{Tenant: string(r)} }
func (r reader) May(proto.Action) bool    { return r == "" }

func scrape(t *testing.T, s source, by reader) string {
	t.Helper()
	n := New(Config{Source: s, Syncs: NewSyncs(), Expiries: func() map[string]time.Time { return map[string]time.Time{"nats": time.Unix(77, 0)} }})
	w := httptest.NewRecorder()
	promhttp.HandlerFor(n.Read(t.Context(), by), promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	if w.Code != http.StatusOK {
		t.Fatalf("the scrape failed: %s", w.Body)
	}
	return w.Body.String()
}

func wantLines(t *testing.T, text string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(text, "\n"+line+"\n") {
			t.Errorf("no line is %s", line)
		}
	}
}

func stream(tenant, name string, size uint64) proto.LedStream {
	return proto.LedStream{Tenant: tenant, Name: name, Bytes: size, Consumers: []proto.ConsumerLag{
		{Stream: name, Consumer: "a", Lag: size}, {Stream: name, Consumer: "b", Lag: size},
	}}
}

func TestTheNodesConditionsAreShown(t *testing.T) {
	vitals := proto.Vitals{Shortage: proto.ShortOfDisk, HeldBack: 3, Meta: proto.MetaVitals{Repairs: 4}, Replicas: proto.ReplicaVitals{Damaged: 5, Rebuilds: 6}}
	wantLines(t, scrape(t, source{vitals: vitals}, ""),
		`flotilla_shortage{resource="disk"} 1`, `flotilla_shortage{resource="memory_quota"} 0`, `flotilla_throttled_total{reason="backpressure"} 3`,
		`flotilla_repairs_total{kind="meta"} 4`, `flotilla_replicas_damaged 5`, `flotilla_repairs_total{kind="rebuild"} 6`,
		`flotilla_certificate_expiry_timestamp_seconds{listener="nats"} 77`, `flotilla_publish_errors_total{code="unavailable",protocol="sqs"} 0`)
}

func TestATenantSeesItsOwnStreamsAlone(t *testing.T) {
	s := source{led: []proto.LedStream{stream("other", "SECRET", 1), stream("acme", "ORDERS", 2)}}
	text := scrape(t, s, "acme")
	wantLines(t, text, `flotilla_stream_bytes{stream="ORDERS",tenant="acme"} 2`)
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, "#") && !strings.Contains(line, `tenant="acme"`) && !strings.HasPrefix(line, "flotilla_series_omitted") {
			t.Errorf("the tenant sees %s", line)
		}
	}
	wantLines(t, scrape(t, s, ""), `flotilla_stream_bytes{stream="SECRET",tenant="other"} 1`)
}

func TestSeriesAreBoundedAndKeepThoseInTrouble(t *testing.T) {
	var s source
	for i := range maxStreams + 10 {
		s.led = append(s.led, stream("acme", fmt.Sprint("S", i), uint64(i)))
	}
	s.led[0].DeadLetters = 1
	// A wiped node and its old self have one name.
	s.led[1].Replicas = []proto.ReplicaInfo{{Name: "n1", Leader: true, Current: true}, {Name: "n2", Lag: 9}, {Name: "n2", Current: true}}
	s.led[2].Consumers[0] = proto.ConsumerLag{Stream: "S2", Consumer: "bad\xff\"\n", Unacked: 1 << 19}

	text := scrape(t, s, "")
	wantLines(t, text, `flotilla_series_omitted{of="streams"} 10`, `flotilla_series_omitted{of="consumers"} 20`,
		`flotilla_dead_letters_waiting{stream="S0",tenant="acme"} 1`, `flotilla_replica_lag_entries{replica="n2",stream="S1",tenant="acme"} 9`,
		`flotilla_consumer_unacked_messages{consumer="bad`+"\uFFFD"+`\"\n",stream="S2",tenant="acme"} 524288`)
	streams, consumers := strings.Count(text, "\nflotilla_stream_bytes{"), strings.Count(text, "\nflotilla_consumer_lag_messages{")
	if streams != maxStreams || consumers != maxConsumers {
		t.Errorf("there are %d streams and %d consumers", streams, consumers)
	}
}
