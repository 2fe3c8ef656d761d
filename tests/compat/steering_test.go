package compat

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

func TestPauseHoldsDeliveriesUntilResumed(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	config := jetstream.ConsumerConfig{Durable: "c"}
	c := a.consumer(config)
	until := time.Now().Add(time.Hour).UTC()
	answer, err := a.admin.PauseConsumer(t.Context(), a.name, "c", until)
	check(t, err)
	if !answer.Paused || !answer.PauseUntil.Equal(until) || answer.PauseRemaining <= 0 {
		t.Fatalf("got %+v", answer)
	}
	afterCreate()
	config.Description = "an update that does not mention the pause"
	updated, err := a.admin.UpdateConsumer(t.Context(), a.name, config)
	check(t, err)
	if info := updated.CachedInfo(); !info.Paused || info.PauseRemaining <= 0 || !info.Config.PauseUntil.Equal(until) {
		t.Fatalf("got %+v", info)
	}
	a.publish("a")
	c.wantNothing(100 * time.Millisecond)

	answer, err = a.admin.ResumeConsumer(t.Context(), a.name, "c")
	check(t, err)
	equal(t, "paused after resuming", answer.Paused, false)
	c.fetch(1)
	_, err = a.admin.PauseConsumer(t.Context(), a.name, "absent", until)
	wantError(t, err, jetstream.ErrConsumerNotFound)
}

func TestPinnedClientIsServedUntilUnpinned(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	c := a.consumer(jetstream.ConsumerConfig{Durable: "c", PriorityPolicy: jetstream.PriorityPolicyPinned, PriorityGroups: []string{"g"}})
	c.pull(`{"batch":1}`).wantStatus("400 Bad Request - Priority Group missing")
	c.pull(`{"batch":1,"group":"h"}`).wantStatus("400 Bad Request - Invalid Priority Group")
	c.pull(`{"batch":1,"group":"g","min_pending":1}`).wantStatus("400 Bad Request - Not a Overflow Priority consumer")
	c.pull(`{"batch":1,"group":"g","priority":10}`).wantStatus("400 Bad Request - Priority must be between 0 and 9")

	a.publish("a")
	pin := c.pull(`{"batch":1,"group":"g"}`).wantBody("a").Header.Get("Nats-Pin-Id")
	info, err := c.Info(t.Context())
	check(t, err)
	equal(t, "the default timeout", info.Config.PinnedTTL, 2*time.Minute)
	if groups := info.PriorityGroups; len(groups) != 1 || groups[0].Group != "g" || pin == "" || groups[0].PinnedClientID != pin {
		t.Fatalf("got %+v, want pin %q", groups, pin)
	}
	c.pull(`{"batch":1,"group":"g","id":"other"}`).wantStatus("423 Nats-Pin-Id mismatch")

	unpin := func(body string) error { return a.call("CONSUMER.UNPIN."+a.name+".c", body) }
	wantAPIError(t, unpin(`{}`), 400, 10025)
	wantAPIError(t, unpin(`{"group":"a.b"}`), 400, 10162)
	wantAPIError(t, unpin(`{"group":"h"}`), 400, 10160)
	former := c.pull(`{"batch":1,"group":"g","id":"` + pin + `"}`)
	c.awaitWaiting(1)
	next := c.pull(`{"batch":1,"group":"g"}`)
	c.awaitWaiting(2)
	check(t, unpin(`{"group":"g"}`))
	a.publish("b")
	next.wantBody("b")
	equal(t, "the remainder", former.wantStatus("423 Nats-Wrong-Pin-Id").Get("Nats-Pending-Messages"), "1")
}

func TestOverflowPullWaitsForABacklog(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	c := a.consumer(jetstream.ConsumerConfig{Durable: "c", PriorityPolicy: jetstream.PriorityPolicyOverflow, PriorityGroups: []string{"g"}})
	a.publish("a")
	c.pull(`{"batch":1,"group":"g","min_pending":3,"expires":100000000}`).wantStatus("408 Request Timeout")
	a.publish("b", "c")
	c.pull(`{"batch":1,"group":"g","min_pending":3}`).wantBody("a")
}

func TestPushConsumerRefusesPulls(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{Replicas: 1})
	check(t, a.putConsumer("c", `"deliver_subject":"d@"`))
	afterCreate()
	(&consumer{app: a, name: "c"}).pull("1").wantStatus("409 Consumer is push based")
}

func TestCLIAcceptsTheNewSettingsAndFigures(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{Replicas: 1, Compression: jetstream.S2Compression, AllowMsgTTL: true, AllowAtomicPublish: true})
	check(t, a.putStream("CREATE", "M", `"mirror":{"name":"@"}`))
	check(t, a.putStream("CREATE", "S", `"sources":[{"name":"@"},{"name":"absent","subject_transforms":[{"src":"a","dest":"b"}]}]`))
	a.consumer(jetstream.ConsumerConfig{Durable: "c", PriorityPolicy: jetstream.PriorityPolicyPinned, PriorityGroups: []string{"g"}})
	c := newCLI(t)
	c.run(a.expand("stream info @"), "S2 Compression", "Alternates")
	c.run(a.expand("stream info @M"), "Mirror Information")
	c.run(a.expand("stream info @S"), "Source Information", "absent")
	c.run(a.expand("consumer pause @ c 1h --force"), "Paused")
	c.run(a.expand("consumer info @ c"), "Paused Until", "Priority Policy")
}
