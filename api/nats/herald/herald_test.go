package herald

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

func TestAPullIsOpenOnlyForASubscriber(t *testing.T) {
	withRig(t, func(r *rig) {
		config := proto.ConsumerConfig{Name: "c", DeliverTo: "to"}
		r.tell(proto.Event{Kind: proto.ConsumerFound, Consumer: &config})
		r.wantPulls(0)
		r.subscribe("to", true)
		first := r.wantPulls(1)[0]
		if !first.request.Push || first.request.Consumer != "c" {
			r.t.Errorf("the pull is %+v", first.request)
		}
		r.subscribe("to", false)
		r.wantPulls(0)
		r.subscribe("to", true)
		second := r.wantPulls(1)[0]

		config.Description = "no matter"
		r.tell(proto.Event{Kind: proto.ConsumerChanged, Consumer: &config})
		if r.wantPulls(1)[0] != second {
			r.t.Error("a change that keeps the route has replaced the pull")
		}
		config.DeliverTo = "elsewhere"
		r.tell(proto.Event{Kind: proto.ConsumerChanged, Consumer: &config})
		r.wantPulls(0)
		r.subscribe("elsewhere", true)
		r.deliver(r.wantPulls(1)[0], 1)
		if m := r.wantSent("m", 1)[0]; m.Subject != "elsewhere" || m.Reply != "$JS.ACK.S.c.1.101.1.0.0" {
			r.t.Errorf("sent %+v", m)
		}

		r.tell(proto.Event{Kind: proto.ConsumerDropped, Consumer: &config})
		r.wantPulls(0)
		if len(r.lookouts) > 0 {
			r.t.Error("subscribers are still watched")
		}
	})
}

func TestAStreamThatBecomesASubscriberIsNoticed(t *testing.T) {
	withRig(t, func(r *rig) {
		r.tell(proto.Event{Kind: proto.ConsumerFound, Consumer: &proto.ConsumerConfig{Name: "c", DeliverTo: "to"}})
		r.capture()
		r.mu.Lock()
		close(r.mapChanged)
		r.mapChanged = make(chan struct{})
		r.mu.Unlock()
		r.wait(surveyPause)
		r.wantPulls(1)
	})
}

func TestAPullThatEndsIsReplacedWhileTheTermLasts(t *testing.T) {
	withRig(t, func(r *rig) {
		first := r.push(proto.ConsumerConfig{})
		first.End(proto.PullEnd{Reason: proto.EndLeaderChanged})
		r.wait(reopenPause)
		second := r.wantPulls(1)[0]
		if second == first {
			r.t.Fatal("the pull was not replaced")
		}

		r.endTerm()
		r.wait(partingGrace / 2)
		r.deliver(second, 1) // committed in the term
		r.wantSent("m", 1)
		second.End(proto.PullEnd{Reason: proto.EndLeaderChanged})
		r.wait(reopenPause)
		r.wantPulls(0)
		r.wait(partingGrace)
		if len(r.herald.terms)+len(r.lookouts) > 0 {
			r.t.Error("the term has left something behind")
		}
	})
}

func TestCloseCancelsPullsThatWaitForRoom(t *testing.T) {
	withRig(t, func(r *rig) {
		r.congested.Store(true)
		r.deliver(r.push(proto.ConsumerConfig{}), roomInterval, 1)
		r.herald.Close()
		r.wantPulls(0)
	})
}

func TestFlowControlHoldsTheEngineBack(t *testing.T) {
	withRig(t, func(r *rig) {
		const quarter = firstFlowWindow / 4
		p := r.push(proto.ConsumerConfig{FlowControl: true, Heartbeat: time.Second})
		r.deliver(p, quarter)
		r.wantSent("m", 1)
		r.deliver(p, quarter, quarter)
		request := r.wantSent("mFm", 1)[1].Reply

		p.Deliver(&proto.Parcel{LastConsumerSeq: 3, LastSeq: 103}, func() {})
		r.wait(2 * time.Second)
		want := "NATS/1.0 100 Idle Heartbeat\r\nNats-Last-Consumer: 3\r\nNats-Last-Stream: 103\r\nNats-Consumer-Stalled: " + request + "\r\n\r\n"
		if got := string(r.wantSent("HH", 1)[1].Header); got != want || !strings.HasPrefix(request, "$JS.FC.S.c.") {
			r.t.Errorf("the heartbeat is %q, want %q", got, want)
		}

		r.answer(request)
		r.wait(time.Minute)
		r.wantSent("", 2)
		// The window has doubled, and the quarter that followed the request is still out.
		r.deliver(p, 2*quarter, quarter, quarter)
		r.wantSent("mmFm", 3)
		r.deliver(p, quarter)
		r.wantSent("m", 3)

		r.subscribe("to", false)
		r.wait(time.Minute)
		r.wantSent("", 4)
		if len(r.answerers) > 0 {
			r.t.Error("an answer is still awaited")
		}
	})
}

// The rig's broadcasts are always heard, as they are while a wildcard looks on.
func TestFlowControlIsOnlyForClients(t *testing.T) {
	withRig(t, func(r *rig) {
		r.capture()
		p := r.push(proto.ConsumerConfig{FlowControl: true, Heartbeat: time.Second})
		r.deliver(p, firstFlowWindow)
		r.wantSent("mF", 0)
		r.subscribe("to", false)
		r.wantSent("", 1)
		r.deliver(p, firstFlowWindow, firstFlowWindow)
		r.wantSent("mm", 2)
		r.subscribe("to", true)
		r.deliver(p, 1)
		r.deliver(p, firstFlowWindow)
		r.wantSent("mmF", 3)
	})
}

func TestDeliveriesWaitForRoom(t *testing.T) {
	withRig(t, func(r *rig) {
		p := r.push(proto.ConsumerConfig{})
		r.congested.Store(true)
		r.deliver(p, roomInterval, 1)
		r.wait(time.Minute)
		r.wantSent("m", 0)
		r.congested.Store(false)
		r.wait(time.Second)
		r.wantSent("m", 1)
	})
}

func TestANodeThatHoldsTooMuchSendsItOnButAsksForNoMore(t *testing.T) {
	withRig(t, func(r *rig) {
		p := r.push(proto.ConsumerConfig{})
		r.congested.Store(true)
		r.deliver(p, maxHeldBytes, 1, 1)
		r.wait(time.Minute)
		r.wantSent("mmm", 0)
		if held := r.herald.held.total.Load(); held != 0 {
			r.t.Errorf("%d bytes are held", held)
		}
	})
}

func TestRepublishingForgesNothingOfJetStreams(t *testing.T) {
	withRig(t, func(r *rig) {
		republish := &proto.Republish{Transform: proto.Transform{Source: "in.>", Dest: ">"}}
		r.tell(proto.Event{Kind: proto.StreamChanged, Config: &proto.StreamConfig{Name: "S", Republish: republish}})
		for _, to := range []string{"$JS.EVENT.ADVISORY.API", "$JS.FC.S.c.1", "$JS.hub.API.INFO", strings.Repeat("x", natswire.MaxControlLine+1), "$JS.mine"} {
			r.subscribe(to, true)
			message := proto.Message{Subject: "in." + to, Header: []byte("NATS/1.0\r\nNats-Stream: R\r\n\r\n")}
			r.tell(proto.Event{Kind: proto.MessageStored, Message: &proto.Stored{Seq: 2, Message: message}})
		}
		sent := r.takeSent()
		if len(sent) != 1 || sent[0].Subject != "$JS.mine" {
			r.t.Fatalf("sent %+v", sent)
		}
		var through []string
		for name, value := range natswire.Fields(sent[0].Header) {
			if string(name) == "Nats-Stream" {
				through = append(through, string(value))
			}
		}
		if !slices.Equal(through, []string{"R", "S"}) {
			r.t.Errorf("the message has been through %v", through)
		}
	})
}

func TestARelayConsumerHasNoAdvisories(t *testing.T) {
	withRig(t, func(r *rig) {
		r.subscribe("$JS.EVENT.ADVISORY.CONSUMER.CREATED.S.c", true)
		for _, relay := range []bool{true, false} {
			r.tell(proto.Event{Kind: proto.ConsumerCreated, Consumer: &proto.ConsumerConfig{Name: "c", Relay: relay}})
			if sent := r.takeSent(); len(sent) == 0 != relay {
				r.t.Errorf("with Relay %v, %d advisories were sent", relay, len(sent))
			}
		}
	})
}

func TestOnlyTheTenantsThatHoldMostAreOverdrawn(t *testing.T) {
	var h holdings
	h.add("greedy", 100)
	if h.overdrawn("greedy", 100) {
		t.Error("overdrawn within the limit")
	}
	h.add("other", 10)
	if !h.overdrawn("greedy", 100) || h.overdrawn("other", 100) {
		t.Error("the wrong tenant gives way")
	}
}
