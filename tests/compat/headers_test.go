package compat

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

// verdict is a PubAck with every field, or an empty answer.
type verdict struct {
	Seq        uint64
	Val, Batch string
	Count      int
	Error      *jetstream.APIError
}

// headed makes a message with a header of "name: value" lines.
func (a *app) headed(suffix, body string, lines ...string) *nats.Msg {
	m := &nats.Msg{Subject: a.subject(suffix), Data: []byte(body), Header: nats.Header{}}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		m.Header.Add(name, value)
	}
	return m
}

func (a *app) offer(suffix, body string, lines ...string) (v verdict) {
	a.t.Helper()
	answer, err := a.producer.Conn().RequestMsg(a.headed(suffix, body, lines...), patience)
	check(a.t, err)
	if len(answer.Data) > 0 {
		check(a.t, json.Unmarshal(answer.Data, &v))
	}
	return v
}

func (a *app) store(suffix, body string, lines ...string) verdict {
	a.t.Helper()
	v := a.offer(suffix, body, lines...)
	if v.Error != nil {
		a.t.Fatalf("%q: %v", lines, v.Error)
	}
	return v
}

func (v verdict) wantRefusal(t *testing.T, number int, description string) {
	t.Helper()
	if v.Error == nil || int(v.Error.ErrorCode) != number || v.Error.Description != description {
		t.Errorf("got sequence %d and error %v, want %d %q", v.Seq, v.Error, number, description)
	}
}

// awaitLast returns the last message of a subject, once it has one.
func (a *app) awaitLast(suffix string) (m *jetstream.RawStreamMsg) {
	a.t.Helper()
	harness.Await(a.t, "a message on "+suffix, func() (err error) {
		m, err = a.stream.GetLastMsgForSubject(a.t.Context(), a.subject(suffix))
		return err
	})
	return m
}

func TestHeadersThatTheStreamDoesNotAllow(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	a.offer("a", "", "Nats-Rollup: sub").wantRefusal(t, 10111, "rollup not permitted")
	a.offer("a", "", "Nats-Rollup: some").wantRefusal(t, 10111, "rollup not permitted")
	a.offer("a", "", "Nats-TTL: 1h").wantRefusal(t, 10166, "per-message TTL is disabled")
	a.offer("a", "", "Nats-TTL: soon").wantRefusal(t, 10166, "per-message TTL is disabled")
	a.offer("a", "", "Nats-Incr: 1").wantRefusal(t, 10168, "message counters is disabled")
	a.offer("a", "", "Nats-Schedule: @daily", "Nats-Schedule-Target: "+a.subject("b")).wantRefusal(t, 10188, "message schedules is disabled")
	a.offer("a", "", "Nats-Batch-Id: id", "Nats-Batch-Sequence: 1").wantRefusal(t, 10174, "atomic publish is disabled")
	a.offer("a", "", "Nats-Stream-Source: S 1").wantRefusal(t, 10227, "message stream source header is not allowed")
	a.wantStored()
}

func TestMalformedHeaders(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{AllowRollup: true, AllowMsgTTL: true, AllowMsgSchedules: true})
	schedule := func(line string) verdict {
		return a.offer("a", "", line, "Nats-Schedule: @daily", "Nats-Schedule-Target: "+a.subject("b"))
	}
	a.offer("a", "", "Nats-Rollup: Some").wantRefusal(t, 10111, `rollup value invalid: "some"`)
	a.offer("a", "", "Nats-TTL: 1ms").wantRefusal(t, 10165, "invalid per-message TTL")
	a.offer("a", "", "Nats-Scheduler: "+a.subject("b")).wantRefusal(t, 10212, "message schedules invalid scheduler")
	schedule("Nats-Schedule: soon").wantRefusal(t, 10189, "message schedules pattern is invalid")
	schedule("Nats-Schedule-Target: elsewhere").wantRefusal(t, 10190, "message schedules target is invalid")
	schedule("Nats-Schedule-TTL: soon").wantRefusal(t, 10191, "message schedules invalid per-message TTL")
	schedule("Nats-Rollup: all").wantRefusal(t, 10192, "message schedules invalid rollup")
	schedule("Nats-Schedule-Source: elsewhere").wantRefusal(t, 10203, "message schedules source is invalid")
	schedule("Nats-Schedule-Time-Zone: Mars/Olympus").wantRefusal(t, 10223, "message schedules time zone is invalid")
	a.wantStored()
}

func TestRollups(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{AllowRollup: true})
	a.publish("a", "b", "a")
	a.store("a", "", "Nats-Rollup: sub")
	a.wantStored(2, 4)
	a.store("c", "", "Nats-Rollup: all")
	a.wantStored(5)
}

func TestMessageTTLLeavesAMarker(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{AllowMsgTTL: true, SubjectDeleteMarkerTTL: time.Hour, MaxMsgsPerSubject: 1})
	start := time.Now()
	a.store("kept", "", "Nats-TTL: never")
	a.store("a", "", "Nats-TTL: 1")
	harness.Await(t, "the marker to replace the message", func() error { return a.holds(1, 3) })
	wantElapsed(t, start, time.Second)
	equal(t, "reason", a.awaitLast("a").Header.Get("Nats-Marker-Reason"), "MaxAge")
}

func TestCounters(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{AllowMsgCounter: true})
	equal(t, "first", a.store("a", "", "Nats-Incr: +5"), verdict{Seq: 1, Val: "5"})
	equal(t, "second", a.store("a", "", "Nats-Incr: -100000000000000000005"), verdict{Seq: 2, Val: "-100000000000000000000"})
	equal(t, "other", a.store("b", "", "Nats-Incr: 0"), verdict{Seq: 3, Val: "0"})
	a.offer("a", "").wantRefusal(t, 10169, "message counter increment is missing")
	a.offer("a", "body", "Nats-Incr: 1").wantRefusal(t, 10170, "message counter has payload")
	a.offer("a", "", "Nats-Incr: 1.5").wantRefusal(t, 10171, "message counter increment is invalid")
	a.wantStored(1, 2, 3)
	equal(t, "body", string(a.awaitLast("a").Data), `{"val":"-100000000000000000000"}`)
}

func TestScheduleFiresOnce(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{AllowMsgSchedules: true, AllowMsgTTL: true})
	a.store("plan", "body", "Nats-Schedule: @at 2020-01-01T00:00:00Z", "Nats-Schedule-Target: "+a.subject("due"), "Nats-Schedule-TTL: 1h", "K: v")
	fired := a.awaitLast("due")
	equal(t, "body", string(fired.Data), "body")
	equal(t, "header", fired.Header, nats.Header{"K": {"v"}, "Nats-Scheduler": {a.subject("plan")}, "Nats-Schedule-Next": {"purge"}, "Nats-TTL": {"1h"}})
	a.wantStored(2)
}

func TestScheduleRepeatsUntilItIsCancelled(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{AllowMsgSchedules: true})
	a.publish("sensor")
	a.store("plan", "", "Nats-Schedule: * * * * * *", "Nats-Schedule-Target: "+a.subject("due"), "Nats-Schedule-Source: "+a.subject("sensor"))
	for _, m := range a.consumer(jetstream.ConsumerConfig{FilterSubject: a.subject("due")}).fetch(3, 4) {
		equal(t, "body", string(m.Data()), "sensor")
	}
	a.store("stop", "", "Nats-Scheduler: "+a.subject("plan"), "Nats-Schedule-Next: purge")
	_, err := a.stream.GetMsg(t.Context(), 2)
	wantError(t, err, jetstream.ErrMsgNotFound)
}

func TestDelayHoldsUpNoOtherMessage(t *testing.T) {
	onlyFlotilla(t)
	a := withStream(t, jetstream.StreamConfig{})
	start := time.Now()
	a.store("a", "", "Nats-Msg-Deliver-After: "+start.Add(time.Hour).Format(time.RFC3339))
	a.store("a", "", "Nats-Msg-Deliver-After: 300ms")
	a.consumer(jetstream.ConsumerConfig{}).fetch(2)
	wantElapsed(t, start, 300*time.Millisecond)
	if v := a.offer("a", "", "Nats-Msg-Deliver-After: soon"); v.Error == nil || !strings.Contains(v.Error.Description, "Nats-Msg-Deliver-After") {
		t.Errorf("a bad delay gave %+v", v)
	}
	a.wantStored(1, 2)
}

func TestSubjectTransform(t *testing.T) {
	a := newApp(t)
	transformed := func(dest string) jetstream.StreamConfig {
		return jetstream.StreamConfig{SubjectTransform: &jetstream.SubjectTransformConfig{Source: a.subject("in.*"), Destination: a.subject(dest)}}
	}
	a.createStream(transformed("{{partition(1000,1)}}.{{sliceFromRight(1,4)}}"))
	listener := subscribe(t, a.producer.Conn(), a.subject(">"))
	a.publish("in.foobar", "unmatched")
	equal(t, "what subscribers hear", listener.next().Subject, a.subject("in.foobar"))
	equal(t, "mapped", a.awaitLast("720.fo.obar").Sequence, 1)
	equal(t, "unmatched", a.awaitLast("unmatched").Sequence, 2)
	a.offer("in.foobar", "", "Nats-Expected-Last-Subject-Sequence: 0").wantRefusal(t, 10071, "wrong last sequence: 1")

	_, err := a.admin.UpdateStream(t.Context(), a.streamConfig(transformed("new.$1")))
	check(t, err)
	a.publish("in.foobar")
	equal(t, "after the update", a.awaitLast("new.foobar").Sequence, 3)
}

func TestPublishOverHTTPMeansTheSame(t *testing.T) {
	onlyFlotilla(t)
	a := newApp(t)
	a.createStream(jetstream.StreamConfig{
		AllowMsgCounter:  true,
		SubjectTransform: &jetstream.SubjectTransformConfig{Source: a.subject("*"), Destination: a.subject("mapped.$1")},
	})
	a.store("a", "", "Nats-Incr: 2")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+cluster.Nodes[2].HTTPAddr+"/v1/publish/"+a.subject("a"), nil)
	check(t, err)
	request.Header = http.Header{"nats-incr": {"3"}}
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	check(t, err)
	equal(t, "answer", strings.TrimSpace(string(answer)), `{"stream":"`+a.name+`","seq":2,"duplicate":false,"total":"5"}`)
	equal(t, "mapped", a.awaitLast("mapped.a").Sequence, 2)
}

func TestTracingIsRefused(t *testing.T) {
	onlyFlotilla(t)
	a := withStream(t, jetstream.StreamConfig{Replicas: 1})
	listener := subscribe(t, a.producer.Conn(), a.subject(">"))
	_, err := a.producer.Conn().RequestMsg(a.headed("a", "rehearsal", "Nats-Trace-Dest: trace", "Nats-Trace-Only: true"), patience)
	wantError(t, err, nats.ErrNoResponders)
	_, err = a.producer.PublishMsg(t.Context(), a.headed("a", "real", "Nats-Trace-Dest: trace"))
	wantRefusal(t, err, "Nats-Trace-Dest")
	listener.wantBody("real")
	a.wantStored()
}
