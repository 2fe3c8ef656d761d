package state

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/flotillamq/flotilla/placement"
	"github.com/flotillamq/flotilla/proto"
)

// threePeers returns a state at index 3, with nodes a, b and c.
func threePeers() *State {
	s := New()
	for _, name := range []string{"a", "b", "c"} {
		apply(s, Entry{AddPeer: &AddPeer{Member: proto.MemberID(name + ".meta"), Name: name}})
	}
	return s
}

// apply sends e through its encoding, to the next index.
func apply(s *State, e Entry) Outcome {
	decoded, err := DecodeEntry(e.Encode())
	if err != nil {
		panic(err)
	}
	return s.Apply(s.Applied()+1, decoded)
}

func mustApply(t *testing.T, s *State, e Entry) *proto.Assignment {
	t.Helper()
	outcome := apply(s, e)
	if outcome.Err != nil {
		t.Fatal(outcome.Err)
	}
	return outcome.Assignment
}

func config(name string, subjects ...string) proto.StreamConfig {
	return proto.StreamConfig{Name: name, Subjects: subjects, Retention: proto.RetainLimits, Replicas: 2}
}

func create(tenant, name string, subjects ...string) Entry {
	return Entry{CreateStream: &CreateStream{Tenant: tenant, Config: config(name, subjects...), Members: []proto.MemberID{"a.1", "b.1"}}}
}

func update(tenant, name string, subjects ...string) Entry {
	return Entry{UpdateStream: &UpdateStream{Tenant: tenant, Config: config(name, subjects...)}}
}

func drop(tenant, name string) Entry {
	return Entry{DeleteStream: &DeleteStream{Tenant: tenant, Name: name}}
}

func put(stream proto.StreamID, name, description string) Entry {
	c := proto.ConsumerConfig{Name: name, Description: description, Durable: true, Start: proto.StartAll, Ack: proto.AckExplicit}
	return Entry{PutConsumer: &PutConsumer{Stream: stream, Put: proto.PutConsumer{Config: c}}}
}

func with(e Entry, change func(*Entry)) Entry {
	change(&e)
	return e
}

func as(request string, e Entry) Entry {
	e.Request = request
	return e
}

// image is the map alone, without the indexes and receipts that any entry moves.
func image(s *State) []byte {
	snap := s.Snapshot()
	snap.Applied, snap.Receipts = 0, nil
	return snap.Encode()
}

func TestRefusalsChangeNothing(t *testing.T) {
	const orders = 4
	tests := []struct {
		entry Entry
		code  proto.Code
		text  string
	}{
		{create("t", "bad name"), proto.CodeStreamConfig, "not valid"},
		{create("t", "orders", "other"), proto.CodeStreamExists, "another configuration"},
		{create("t", "rival", "free", "*.*"), proto.CodeSubjectOverlap, `"*.*" overlaps with stream "orders"`},
		{create("t\xff", "s"), proto.CodeStreamConfig, "UTF-8"},
		{with(create("t", "s"), func(e *Entry) { e.CreateStream.Config.Metadata = map[string]string{"k": "\xff"} }), proto.CodeStreamConfig, "UTF-8"},
		{with(create("t", "s"), func(e *Entry) { e.CreateStream.Unplaced = "no room" }), proto.CodeNoPlacement, "no room"},
		{with(create("t", "s"), func(e *Entry) { e.CreateStream.Members[1] = "z.1" }), proto.CodeNoPlacement, "z is not in the cluster"},
		{with(create("t", "s"), func(e *Entry) { e.CreateStream.Members[1] = "a.2" }), proto.CodeNoPlacement, "different nodes"},
		{update("other", "orders"), proto.CodeStreamNotFound, "orders"},
		{update("t", "orders", "audit.x"), proto.CodeSubjectOverlap, `stream "audit"`},
		{with(update("t", "orders"), func(e *Entry) { e.UpdateStream.Config.Memory = true }), proto.CodeStreamConfig, "storage type"},
		{drop("other", "orders"), proto.CodeStreamNotFound, "orders"},
		{put(99, "c", ""), proto.CodeStreamNotFound, "99"},
		{put(orders, "c", "\xff"), proto.CodeConsumerConfig, "UTF-8"},
		{with(put(orders, "c", ""), func(e *Entry) { e.PutConsumer.Put.Config.Durable = false }), proto.CodeConsumerConfig, "only durable"},
		{with(put(orders, "c", ""), func(e *Entry) { e.PutConsumer.Put.Mode = "merge" }), proto.CodeBadRequest, "merge"},
		{with(put(orders, "billing", "new"), func(e *Entry) { e.PutConsumer.Put.Mode = proto.CreateOnly }), proto.CodeConsumerExists, "billing"},
		{Entry{DeleteConsumer: &DeleteConsumer{Stream: 99, Name: "billing"}}, proto.CodeStreamNotFound, "99"},
		{Entry{DeleteConsumer: &DeleteConsumer{Stream: orders, Name: "c"}}, proto.CodeConsumerNotFound, `"c"`},
		{Entry{DeleteConsumer: &DeleteConsumer{Stream: orders, Name: "billing", ID: 1}}, proto.CodeConsumerNotFound, "billing"},
		{Entry{AddPeer: &AddPeer{Member: "d.meta", Name: "a"}}, proto.CodeBadRequest, "belongs to node a"},
		{Entry{AddPeer: &AddPeer{Member: "d.meta"}}, proto.CodeBadRequest, "needs an id and a name"},
		{Entry{AddPeer: &AddPeer{Member: "b.meta", Name: "a", Supersedes: "a"}}, proto.CodeBadRequest, "belongs to node a"},
		{Entry{AddPeer: &AddPeer{Member: "d.meta", Name: "a", Supersedes: "b"}}, proto.CodeBadRequest, "belongs to node a"},
		{upgrade(2), proto.CodeUnsafe, "older builds: a, b"},
		{renew(99, "a.1", "a.2"), proto.CodeStreamNotFound, "99"},
		{renew(orders, "a.0", "a.2"), proto.CodeConflict, "in the meantime"},
		{renew(orders, "a.1", "a.1"), proto.CodeBadRequest, "another member"},
		{renew(orders, "a.1", "b.2"), proto.CodeBadRequest, "same node"},
		{recoverStream(99, 0, "a.2"), proto.CodeStreamNotFound, "99"},
		{recoverStream(orders, 1, "a.2"), proto.CodeConflict, "in the meantime"},
		{recoverStream(orders, 0, "c.2"), proto.CodeNodeNotFound, "c is not in the cluster"},
		{Entry{AddPeer: &AddPeer{Member: "c.meta", Name: "c"}}, proto.CodeBadRequest, "was removed"},
		{Entry{RemovePeer: &RemovePeer{Node: "z"}}, proto.CodeNodeNotFound, "not in the cluster"},
		{Entry{RemovePeer: &RemovePeer{Node: "a"}}, proto.CodeUnsafe, `(2, such as that of stream "audit")`},
		{Entry{SetDraining: &SetDraining{Node: "c", Draining: true}}, proto.CodeNodeNotFound, "not in the cluster"},
		{reassign(99, 0, "a.2"), proto.CodeStreamNotFound, "99"},
		{reassign(orders, 1, "a.2"), proto.CodeConflict, "in the meantime"},
		{reassign(orders, 0), proto.CodeBadRequest, "between 1 and 2"},
		{reassign(orders, 0, "a.2", "b.2", "c.2"), proto.CodeBadRequest, "between 1 and 2"},
		{reassign(orders, 0, "a.2", "a.3"), proto.CodeBadRequest, "named twice"},
		{reassign(orders, 0, "a.2", "c.2"), proto.CodeNodeNotFound, "c is not in the cluster"},
		{settle(99, 0), proto.CodeStreamNotFound, "99"},
		{settle(orders, 1), proto.CodeConflict, "in the meantime"},
		{scale(1, 0), proto.CodeConflict, "in the meantime"},
		{scale(1, 1, "a.2"), proto.CodeConflict, "in the meantime"},
		{with(scale(3, 0), func(e *Entry) { e.UpdateStream.Refusal = proto.Errorf(proto.CodeNoPlacement, "no room") }), proto.CodeNoPlacement, "no room"},
		{with(create("t", "s"), func(e *Entry) { e.CreateStream.Config.Cluster = "\xff" }), proto.CodeStreamConfig, "UTF-8"},
	}
	s := threePeers()
	mustApply(t, s, create("t", "orders", "orders.>"))
	mustApply(t, s, create("t", "audit", "audit.>"))
	mustApply(t, s, put(orders, "billing", ""))
	mustApply(t, s, Entry{RemovePeer: &RemovePeer{Node: "c"}})
	before := image(s)
	for i, test := range tests {
		err := apply(s, test.entry).Err
		if proto.CodeOf(err) != test.code || !strings.Contains(err.Error(), test.text) {
			t.Errorf("case %d: got %q (%v), want %q with %q", i, proto.CodeOf(err), err, test.code, test.text)
		}
		if !bytes.Equal(image(s), before) {
			t.Fatalf("case %d changed the map", i)
		}
	}
}

func TestLastPeerStays(t *testing.T) {
	s := threePeers()
	for _, node := range []proto.NodeID{"a", "b", "c"} {
		apply(s, Entry{RemovePeer: &RemovePeer{Node: node}})
	}
	if peers := s.Peers(); len(peers) != 1 || peers[0].Name != "c" {
		t.Errorf("peers: %v", peers)
	}
}

func TestChangesCopyTheAssignmentAndRaiseItsRevision(t *testing.T) {
	s := threePeers()
	at := func(time int64, e Entry) Entry { e.Time = time; return e }
	history := []*proto.Assignment{
		mustApply(t, s, at(40, create("t", "orders", "orders.>"))),
		mustApply(t, s, at(50, put(4, "billing", "first"))),
		mustApply(t, s, at(60, put(4, "billing", "second"))),
		mustApply(t, s, at(70, update("t", "orders", "orders.>", "sales"))),
		mustApply(t, s, Entry{DeleteConsumer: &DeleteConsumer{Stream: 4, Name: "billing", ID: 5}}),
		mustApply(t, s, at(90, put(4, "billing", "third"))),
	}
	want := []string{
		"4 r4 t40 [orders.>]",
		"4 r5 t40 [orders.>] 5 r5 t50 first",
		"4 r6 t40 [orders.>] 5 r6 t50 second",
		"4 r7 t40 [orders.> sales] 5 r6 t50 second",
		"4 r8 t40 [orders.> sales]",
		"4 r9 t40 [orders.> sales] 9 r9 t90 third",
	}
	for i, a := range history {
		got := fmt.Sprintf("%d r%d t%d %v", a.ID, a.Revision, a.Created, a.Config.Subjects)
		if c := a.Consumers["billing"]; c != nil {
			got += fmt.Sprintf(" %d r%d t%d %s", c.ID, c.Revision, c.Created, c.Config.Description)
		}
		if got != want[i] {
			t.Errorf("step %d: got %q, want %q", i, got, want[i])
		}
	}

	unplaced := with(create("t", "orders", "orders.>", "sales"), func(e *Entry) { e.CreateStream.Unplaced = "no room" })
	for _, same := range []Entry{unplaced, update("t", "orders", "orders.>", "sales"), put(4, "billing", "third")} {
		if mustApply(t, s, same) != history[5] || s.Revision() != 9 {
			t.Errorf("%+v counted as a change", same)
		}
	}
}

func TestAPauseOutlastsUpdatesAndChangesNothingElse(t *testing.T) {
	s := threePeers()
	id := mustApply(t, s, create("t", "orders")).ID
	pause := func(until int64) Entry {
		return with(put(id, "billing", "ignored"), func(e *Entry) { e.PutConsumer.Put.Mode, e.PutConsumer.Put.Config.PauseUntil = proto.PauseOnly, until })
	}
	wantRefusal(t, s, pause(1), proto.CodeConsumerNotFound, "billing")
	mustApply(t, s, put(id, "billing", "first"))
	for _, step := range []struct {
		entry Entry
		want  string
	}{{pause(7), "first 7"}, {put(id, "billing", "second"), "second 7"}, {pause(0), "second 0"}} {
		c := mustApply(t, s, step.entry).Consumers["billing"].Config
		if got := fmt.Sprint(c.Description, " ", c.PauseUntil); got != step.want {
			t.Errorf("got %q, want %q", got, step.want)
		}
	}
}

func TestTenantsAreApartAndDeletionFreesAll(t *testing.T) {
	s := threePeers()
	ours, theirs := mustApply(t, s, create("t", "orders", "orders.*")), mustApply(t, s, create("u", "orders", "orders.*"))
	if s.Route("t", "orders.x") != ours || s.Route("u", "orders.x") != theirs || s.Route("v", "orders.x") != nil {
		t.Error("a subject is routed across tenants")
	}
	mustApply(t, s, drop("t", "orders"))
	again := mustApply(t, s, create("t", "orders", "orders.>"))
	if again.ID == ours.ID || s.StreamByID(ours.ID) != nil || s.Route("t", "orders.x") != again {
		t.Errorf("the new stream has id %d, and the old had %d", again.ID, ours.ID)
	}
	if a, b := s.Load("a"), s.Load("b"); a != (placement.Load{Replicas: 2, Leaderships: 2}) || b != (placement.Load{Replicas: 2}) {
		t.Errorf("the loads are %+v and %+v", a, b)
	}
}

func TestRequestActsOnce(t *testing.T) {
	s := threePeers()
	refused, done := as("early", drop("t", "orders")), as("timely", drop("t", "orders"))
	apply(s, refused)
	mustApply(t, s, create("t", "orders"))
	first := apply(s, done)
	recreated := mustApply(t, s, create("t", "orders"))

	if again := apply(s, done); again != first {
		t.Errorf("the repeat gave %+v, and the first %+v", again, first)
	}
	if err := apply(s, refused).Err; proto.CodeOf(err) != proto.CodeStreamNotFound {
		t.Errorf("the repeat of a refusal gave %v", err)
	}
	for i := range maxReceipts {
		apply(s, Entry{Request: fmt.Sprint(i), After: s.Applied(), RemovePeer: &RemovePeer{}})
	}
	s, err := Restore(s.Snapshot().Encode())
	if err != nil {
		t.Fatal(err)
	}
	if err := apply(s, done).Err; proto.CodeOf(err) != proto.CodeOutcomeUnknown || len(s.receipts.byRequest) != maxReceipts {
		t.Errorf("with %d receipts, the repeat of a forgotten request gave %v", len(s.receipts.byRequest), err)
	}
	if s.StreamByID(recreated.ID) == nil {
		t.Error("a repeat deleted the new stream")
	}
}

func TestRestoredMemberStaysIdentical(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "") }
		steady, restored := threePeers(), threePeers()
		for range 15 {
			tenant, name, subject := pick("t", "u"), pick("x", "y", "z"), pick("a", "a.b", "*.b", "b.>", "é<")
			var id proto.StreamID
			var layout uint64
			if a := steady.Stream(tenant, name); a != nil {
				id, layout = a.ID, a.Layout
			}
			e := rapid.SampledFrom([]Entry{
				create(tenant, name, subject), update(tenant, name, subject), drop(tenant, name), {},
				put(id, pick("c", "d"), pick("", "\u2028", "\xff")), {DeleteConsumer: &DeleteConsumer{Stream: id, Name: "c"}},
				reassign(id, layout, proto.MemberID(pick("a.2", "c.2"))), settle(id, layout),
				{SetDraining: &SetDraining{Node: "b", Draining: name == "x"}},
				renew(id, "a.1", "a.3"), recoverStream(id, layout, "b.2"),
				{AddPeer: &AddPeer{Member: proto.MemberID(pick("c.new", "d.meta")), Name: "c", Supersedes: "c"}},
				declare(proto.QueueSpec{Name: name}, 2), exchange(tenant, pick("e", "E"), proto.ExchangeKind(pick("topic", "direct"))),
				bind(tenant, "e", name, subject), unbind(tenant, "E", name, subject), dropExchange(tenant, "e"),
			}).Draw(t, "entry")
			e.Request = fmt.Sprint(rapid.IntRange(0, 99).Draw(t, "request"))

			want, got := apply(steady, e), apply(restored, e)
			var err error
			if restored, err = Restore(restored.Snapshot().Encode()); err != nil {
				t.Fatal(err)
			}
			describe := func(s *State, o Outcome) string {
				return fmt.Sprintf("%d %v %v %v %x %x %x", o.Index, o.Err, s.Load("a"), s.usage,
					proto.Encode(s.Streams(tenant)), proto.Encode(s.Route(tenant, "a.b")), s.Snapshot().Encode())
			}
			if describe(steady, want) != describe(restored, got) {
				t.Fatalf("the members differ after %+v", e)
			}
		}
	})
}

func TestEntryEncodingIsStable(t *testing.T) {
	e := Entry{Request: "r", After: 2, Time: 3, DeleteStream: &DeleteStream{Tenant: "t", Name: "s"}}
	if got := hex.EncodeToString(e.Encode()); got != "a501010261720302040307a2016174026173" {
		t.Errorf("got %s", got)
	}
}

func TestUnreadableEntries(t *testing.T) {
	type fields = map[int]any
	tests := []struct {
		data  []byte
		newer bool
		text  string
	}{
		{proto.Encode(fields{1: 2, 2: []int{1}}), true, "entry version 2"},
		{proto.Encode(fields{1: 1, 50: 1}), true, "unknown field"},
		{proto.Encode(fields{1: 1, 6: fields{2: map[string]any{"novelty": 1}}}), true, "unknown field"},
		{proto.Encode(fields{}), false, "needs a version"},
		{proto.Encode(fields{1: 1, 7: fields{}, 11: fields{}}), false, "at most one operation"},
		{[]byte{0xa1}, false, "malformed"},
	}
	for i, test := range tests {
		_, err := DecodeEntry(test.data)
		if err == nil || errors.Is(err, proto.ErrNewerFormat) != test.newer || !strings.Contains(err.Error(), test.text) {
			t.Errorf("case %d: got %v", i, err)
		}
	}
}
