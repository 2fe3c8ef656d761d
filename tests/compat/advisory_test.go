package compat

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

const advisoryPrefix = "$JS.EVENT.ADVISORY."

// events listens for one kind of event about the test's stream.
func (a *app) events(kind, suffix string) *inbox {
	a.t.Helper()
	if !strings.HasPrefix(kind, "$") {
		kind = advisoryPrefix + kind
	}
	return a.listen(kind + "." + a.name + suffix)
}

// listen subscribes, and returns once every node knows.
func (a *app) listen(subject string) *inbox {
	a.t.Helper()
	in := subscribe(a.t, a.worker.Conn(), subject)
	awaitInterest(a.t, a.worker.Conn(), a.admin.Conn())
	awaitInterest(a.t, a.worker.Conn(), a.producer.Conn())
	return in
}

type event map[string]any

// present stands for any value.
const present = "(present)"

// wantEvent checks all the members of the next event.
func (in *inbox) wantEvent(schema string, want event) event {
	in.t.Helper()
	var got event
	check(in.t, json.Unmarshal(in.next().Data, &got))
	_, err := time.Parse(time.RFC3339Nano, fmt.Sprint(got["timestamp"]))
	check(in.t, err)
	if !strings.Contains(schema, ".") {
		schema = "advisory.v1." + schema
	}
	want["type"], want["id"], want["timestamp"] = "io.nats.jetstream."+schema, present, present
	for name, value := range want {
		if _, ok := got[name]; ok && value == present {
			want[name] = got[name]
		}
	}
	equal(in.t, "the event", fmt.Sprint(got), fmt.Sprint(want))
	return got
}

func TestStreamAdvisories(t *testing.T) {
	a := newApp(t)
	created, updated, deleted := a.events("STREAM.CREATED", ""), a.events("STREAM.UPDATED", ""), a.events("STREAM.DELETED", "")
	elected := a.events("STREAM.LEADER_ELECTED", "")
	a.createStream(jetstream.StreamConfig{})
	created.wantEvent("stream_action", event{"stream": a.name, "action": "create"})
	election := elected.wantEvent("stream_leader_elected", event{"stream": a.name, "leader": present, "replicas": present})
	if cluster.Node(fmt.Sprint(election["leader"])) == nil {
		t.Errorf("the leader is %v", election["leader"])
	}

	a.createStream(jetstream.StreamConfig{})
	_, err := a.admin.UpdateStream(t.Context(), a.streamConfig(jetstream.StreamConfig{MaxMsgs: 5}))
	check(t, err)
	updated.wantEvent("stream_action", event{"stream": a.name, "action": "modify"})
	check(t, a.admin.DeleteStream(t.Context(), a.name))
	deleted.wantEvent("stream_action", event{"stream": a.name, "action": "delete"})
	equal(t, "advisories of the create that changed nothing", len(created.messages), 0)
}

func TestConsumerAdvisories(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	on := func(kind string) *inbox { return a.events(kind, ".c") }
	created, deleted, paused := on("CONSUMER.CREATED"), on("CONSUMER.DELETED"), on("CONSUMER.PAUSE")
	naked, exhausted, terminated := on("CONSUMER.MSG_NAKED"), on("CONSUMER.MAX_DELIVERIES"), on("CONSUMER.MSG_TERMINATED")
	acked := on("$JS.EVENT.METRIC.CONSUMER.ACK")
	about := func(e event) event {
		e["stream"], e["consumer"] = a.name, "c"
		return e
	}
	a.publish("a", "b", "c")
	c := a.consumer(jetstream.ConsumerConfig{Durable: "c", MaxDeliver: 2, SampleFrequency: "100%", AckWait: time.Hour})
	created.wantEvent("consumer_action", about(event{"action": "create"}))

	messages := c.fetch(1, 2, 3)
	c.answer("+ACK", messages[0])
	acked.wantEvent("metric.v1.consumer_ack", about(event{"stream_seq": 1, "consumer_seq": 1, "deliveries": 1, "ack_time": present}))
	c.answer("+TERM no use", messages[1])
	terminated.wantEvent("terminated", about(event{"stream_seq": 2, "consumer_seq": 2, "deliveries": 1, "reason": "no use"}))
	c.answer("-NAK", messages[2])
	naked.wantEvent("nak", about(event{"stream_seq": 3, "consumer_seq": 3, "deliveries": 1}))
	c.answer("-NAK", c.fetch(3)...)
	c.wantNothing(moment)
	exhausted.wantEvent("max_deliver", about(event{"stream_seq": 3, "deliveries": 2}))

	until := time.Now().Add(time.Hour).UTC()
	_, err := a.admin.PauseConsumer(t.Context(), a.name, "c", until)
	check(t, err)
	paused.wantEvent("consumer_pause", about(event{"paused": true, "pause_until": until.Format(time.RFC3339Nano)}))
	_, err = a.admin.ResumeConsumer(t.Context(), a.name, "c")
	check(t, err)
	if system == harness.Flotilla { // nats-server repeats the first
		paused.wantEvent("consumer_pause", about(event{"paused": false, "pause_until": "0001-01-01T00:00:00Z"}))
	}
	check(t, a.admin.DeleteConsumer(t.Context(), a.name, "c"))
	deleted.wantEvent("consumer_action", about(event{"action": "delete"}))
}

func TestPinAdvisories(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	pinned, unpinned := a.events("CONSUMER.PINNED", ".c"), a.events("CONSUMER.UNPINNED", ".c")
	a.publish("a")
	c := a.consumer(jetstream.ConsumerConfig{Durable: "c", PriorityPolicy: jetstream.PriorityPolicyPinned, PriorityGroups: []string{"g"}})
	pin := c.pull(`{"batch":1,"group":"g"}`).wantBody("a").Header.Get("Nats-Pin-Id")
	pinned.wantEvent("consumer_group_pinned", event{"stream": a.name, "consumer": "c", "account": "$G", "group": "g", "pinned_id": pin})
	check(t, a.stream.UnpinConsumer(t.Context(), "c", "g"))
	unpinned.wantEvent("consumer_group_unpinned", event{"stream": a.name, "consumer": "c", "account": "$G", "group": "g", "reason": "admin"})
}

func TestAnAbandonedBatchIsAdvised(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{AllowAtomicPublish: true})
	abandoned := a.events("STREAM.BATCH_ABANDONED", "")
	for _, seq := range []string{"1", "3"} {
		check(t, a.producer.Conn().PublishMsg(&nats.Msg{Subject: a.subject("a"), Header: nats.Header{"Nats-Batch-Id": {"b"}, "Nats-Batch-Sequence": {seq}}}))
	}
	abandoned.wantEvent("stream_batch_abandoned", event{"stream": a.name, "batch": "b", "reason": "incomplete"})
}

func TestAStreamStoresAdvisories(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	subject := advisoryPrefix + "CONSUMER.MSG_TERMINATED." + a.name + ".c"
	graveyard := a.other(jetstream.StreamConfig{Subjects: []string{subject}})
	a.publish("a")
	c := a.consumer(jetstream.ConsumerConfig{Durable: "c"})
	c.answer("+TERM", c.fetch(1)...)
	m := awaitMessage(t, graveyard, 1)
	if m.Subject != subject || !strings.Contains(string(m.Data), `"stream_seq":1`) {
		t.Fatalf("stored %s on %s", m.Data, m.Subject)
	}
}

func TestAPICallsAreAudited(t *testing.T) {
	a := newApp(t)
	subject, mine := "$JS.API.STREAM.INFO."+a.name, make(chan *nats.Msg, 1)
	sub, err := a.worker.Conn().Subscribe(advisoryPrefix+"API", func(m *nats.Msg) {
		if strings.Contains(string(m.Data), `"`+subject+`"`) { // other tests make calls too
			mine <- m
		}
	})
	check(t, err)
	awaitInterest(t, a.worker.Conn(), a.admin.Conn())
	awaitInterest(t, a.worker.Conn(), a.producer.Conn())
	answer, err := connect(t, 0, nats.Name("asker")).Request(subject, []byte("{}"), patience)
	check(t, err)

	audits := &inbox{t, sub, mine}
	got := audits.wantEvent("api_audit", event{"server": present, "client": present, "subject": subject, "request": "{}", "response": string(answer.Data)})
	client, _ := got["client"].(map[string]any)
	equal(t, "the client", []any{client["name"], client["lang"], client["host"]}, []any{"asker", "go", "127.0.0.1"})
}

func TestBackupAndRestoreAdvisories(t *testing.T) {
	onlyFlotilla(t)
	a, c, dir := withStream(t, jetstream.StreamConfig{}), newCLI(t), t.TempDir()
	a.publish("a")
	begun, complete := a.events("STREAM.SNAPSHOT_CREATE", ""), a.events("STREAM.SNAPSHOT_COMPLETE", "")
	c.run("backup stream " + a.name + " " + dir)
	begun.wantEvent("snapshot_create", event{"stream": a.name, "state": present, "client": present})
	complete.wantEvent("snapshot_complete", event{"stream": a.name, "start": present, "end": present, "client": present})

	check(t, a.admin.DeleteStream(t.Context(), a.name))
	begun, complete = a.events("STREAM.RESTORE_CREATE", ""), a.events("STREAM.RESTORE_COMPLETE", "")
	c.run("backup restore stream " + dir + " --no-progress")
	begun.wantEvent("restore_create", event{"stream": a.name, "client": present})
	complete.wantEvent("restore_complete", event{"stream": a.name, "start": present, "end": present, "bytes": present, "client": present})
}
