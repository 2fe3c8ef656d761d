package conformance

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/tests/harness"
)

// scenario is a connected client, and a cluster that it shares with the others.
type scenario struct {
	session
	cluster *harness.Cluster
}

func TestMessaging(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, harness.Options{InMemory: true})
	// Nothing listens at the first host, and the others have to be learned.
	url := fmt.Sprintf("melon://%s,%s", harness.Loopback(harness.ReservePorts(t, 1)), cluster.Nodes[0].QueueAddr)
	for name, play := range map[string]func(scenario){
		"bodies": scenario.bodies, "order": scenario.order, "redelivery": scenario.redelivery, "expiry": scenario.expiry,
		"unsubscribe": scenario.unsubscribe, "exactlyOnce": scenario.exactlyOnce, "groups": scenario.groups,
		"exchanges": scenario.exchanges, "ackAndPublish": scenario.ackAndPublish, "throttle": scenario.throttle,
		"streamStarts": scenario.streamStarts, "partitions": scenario.partitions, "commits": scenario.commits,
		"refusals": scenario.refusals, "deletion": scenario.deletion, "locate": scenario.locate, "lostAnswers": scenario.lostAnswers,
	} {
		for _, sdk := range sdks {
			t.Run(name+"/"+sdk.name, func(t *testing.T) {
				t.Parallel()
				play(scenario{sdk.connect(t, url), cluster})
			})
		}
	}
}

func (s scenario) bodies() {
	queue, before := s.name("undeclared"), time.Now().Add(-time.Second)
	bodies := []string{"\x00\xff\xfe", "żółć 🍈", strings.Repeat("x", 1<<20)}
	confirmations := s.publish(to(queue, bodies...)...)
	for i, d := range s.expect(s.consume(queue), bodies...) {
		want(s.t, "the confirmation", confirmations[i], confirmation{ID: d.ID, Routed: 1})
		if d.Count != 1 || d.Redelivered || d.Time.Before(before) || d.Time.After(time.Now()) {
			s.t.Errorf("delivery %d has the count %d, redelivered %t and the time %v", i, d.Count, d.Redelivered, d.Time)
		}
	}
}

// order sends more than a pipeline holds, so that it spans the move to the leader.
func (s scenario) order() {
	queue, bodies := s.declare("queue", settings{}), numbers(0, 1200)
	s.publish(to(queue, bodies...)...)
	s.expect(s.must(command{Op: "consume", Queue: queue, Prefetch: len(bodies)}).Consumer, bodies...)
}

func (s scenario) redelivery() {
	dead := s.declare("dead", settings{})
	queue := s.declare("queue", settings{DeadLetterQueue: dead, MaxDeliveries: 2})
	s.publish(to(queue, "good", "rejected", "failing")...)
	consumer := s.consume(queue)
	first := s.expect(consumer, "good", "rejected", "failing")
	want(s.t, "a touch in flight", s.settle("touch", first[0]), true)
	s.settle("ack", first[0])
	want(s.t, "a touch after the ack", s.settle("touch", first[0]), false)
	s.settle("reject", first[1])
	s.settle("nack", first[2])

	again := s.expect(consumer, "failing")[0]
	if again.Count != 2 || !again.Redelivered || again.ID != first[2].ID {
		s.t.Errorf("after %+v came %+v", first[2], again)
	}
	s.settle("nack", again)
	s.expect(s.consume(dead), "rejected", "failing")
}

func (s scenario) expiry() {
	dead := s.declare("dead", settings{})
	s.publish(message{Queue: s.declare("queue", settings{DeadLetterQueue: dead}), Body: []byte("brief"), TTLMs: 1})
	s.expect(s.consume(dead), "brief")
}

// unsubscribe shows that what was prefetched, but never seen, keeps its place and its count.
func (s scenario) unsubscribe() {
	queue := s.declare("queue", settings{})
	s.publish(to(queue, "seen", "a", "b", "c")...)
	consumer := s.must(command{Op: "consume", Queue: queue, Prefetch: 3}).Consumer
	s.settle("ack", s.expect(consumer, "seen")[0])
	s.must(command{Op: "unsubscribe", Consumer: consumer})
	want(s.t, "the end", s.must(command{Op: "next", Consumer: consumer}).Ended, true)
	for _, d := range s.expect(s.consume(queue), "a", "b", "c") {
		want(s.t, "the count of "+string(d.Body), d.Count, 1)
	}
}

func (s scenario) exactlyOnce() {
	const id = "7d444840-9dc0-11d1-b245-5ffdce74fad2"
	queue := s.declare("queue", settings{ExactlyOnce: true})
	want(s.t, "the first", s.publish(message{Queue: queue, ID: id, Body: []byte("first")})[0], confirmation{id, 1, false})
	want(s.t, "the repeat", s.publish(message{Queue: queue, ID: strings.ToUpper(id), Body: []byte("repeat")})[0], confirmation{id, 1, true})
	s.publish(to(queue, "last")...)
	s.expect(s.consume(queue), "first", "last")
}

func (s scenario) groups() {
	queue := s.declare("queue", settings{})
	join := func(group string, prefetch int) int {
		return s.must(command{Op: "consume", Queue: queue, Group: group, Prefetch: prefetch}).Consumer
	}
	audit, one, other := join("audit", 2), join("billing", 1), join("billing", 1)
	s.publish(to(queue, "a", "b")...)
	s.expect(audit, "a", "b")
	if shares := string(s.next(one).Body) + string(s.next(other).Body); shares != "ab" && shares != "ba" {
		s.t.Errorf("the members of one group got %q", shares)
	}
}

func (s scenario) exchanges() {
	queue := s.declare("queue", settings{})
	consumer := s.consume(queue)
	for kind, routed := range map[string][2]int{"direct": {1, 0}, "topic": {1, 1}, "fanout": {1, 1}} {
		exchange := s.name(kind)
		s.must(command{Op: "declareExchange", Exchange: exchange, Kind: kind})
		s.must(command{Op: "bind", Exchange: exchange, Queue: queue, RoutingKey: "logs.#"})
		send := func(key string) int {
			return s.publish(message{Exchange: exchange, RoutingKey: key, Body: []byte(kind)})[0].Routed
		}
		want(s.t, "what "+kind+" routed", [2]int{send("logs.#"), send("logs.api.error")}, routed)
		want(s.t, "whether "+kind+" routed another key", send("orders") == 1, kind == "fanout")
		s.must(command{Op: "unbind", Exchange: exchange, Queue: queue, RoutingKey: "logs.#"})
		want(s.t, "what "+kind+" routed when unbound", send("logs.#"), 0)
		s.expect(consumer, slices.Repeat([]string{kind}, map[string]int{"direct": 1, "topic": 2, "fanout": 3}[kind])...)
	}
}

func (s scenario) ackAndPublish() {
	for op, with := range map[string]settings{"consume": {}, "follow": {Partitions: 1}} {
		in, out := s.declare(op+"-in", with), s.declare(op+"-out", settings{})
		consumer := s.must(command{Op: op, Queue: in, Group: "workers"}).Consumer
		s.publish(to(in, "first", "second")...)
		jobs := s.expect(consumer, "first", "second")
		want(s.t, op+": the first try", s.settle("ackAndPublish", jobs[0], to(out, "a", "b")...), true)
		want(s.t, op+": the repeat", s.settle("ackAndPublish", jobs[0], to(out, "repeat")...), false)
		s.settle("ackAndPublish", jobs[1], to(out, "c")...)
		s.expect(s.consume(out), "a", "b", "c")
	}
}

func (s scenario) throttle() {
	queue := s.declare("queue", settings{Capacity: 2})
	s.publish(to(queue, "filler", "filler")...)
	// Capacity is soft: each node may let one more through before it knows.
	var f *failure
	for range len(s.cluster.Nodes) + 1 {
		if f = s.do(command{Op: "publish", Messages: to(queue, "filler"), TimeoutMs: 300}).Failure; f != nil {
			break
		}
	}
	// The deadline may find a try on the wire, and then the outcome is rightly unknown.
	if f == nil || f.Outcome != unavailable && f.Outcome != unknown {
		s.t.Fatalf("a publish to a full queue ended with %+v", f)
	}

	published, bodies := make(chan reply, 1), numbers(0, 6)
	go func() { published <- s.do(command{Op: "publish", Messages: to(queue, bodies...)}) }()
	consumer := s.must(command{Op: "consume", Queue: queue, Prefetch: 1}).Consumer
	for due := bodies; len(due) > 0; {
		d := s.next(consumer)
		s.settle("ack", d)
		if string(d.Body) != "filler" {
			want(s.t, "the body", string(d.Body), due[0])
			due = due[1:]
		}
	}
	want(s.t, "the failure of the pipeline", (<-published).Failure, nil)
}

// streamStarts reads more than a window holds, so it needs credit.
func (s scenario) streamStarts() {
	stream, bodies := s.declare("stream", settings{Partitions: 1, MaxLength: 20}), numbers(0, 30)
	s.publish(to(stream, bodies...)...)
	follow := func(from *uint64) int {
		return s.must(command{Op: "follow", Queue: stream, From: from, Prefetch: 3}).Consumer
	}
	for i, d := range s.expect(follow(new(uint64(0))), bodies[10:]...) {
		want(s.t, "the offset", d.Offset, uint64(10+i))
		s.settle("ack", d)
	}
	s.expect(follow(new(uint64(28))), "28", "29")
	tail := follow(nil)
	s.publish(to(stream, "new")...)
	s.expect(tail, "new")
}

// partitions uses one whose composite offsets are beyond 2^53, where a JSON number skips the odd ones.
func (s scenario) partitions() {
	const high = 63
	stream := s.declare("stream", settings{Partitions: high + 1})
	for _, body := range numbers(0, 4) {
		s.publish(message{Queue: stream, Partition: new(high), Body: []byte(body)})
	}
	consumer := s.must(command{Op: "follow", Queue: stream, Positions: map[int]uint64{high: 1}}).Consumer
	for i, d := range s.expect(consumer, "1", "2", "3") {
		want(s.t, "the place", [2]int{d.Partition, int(d.Offset)}, [2]int{high, 1 + i})
	}
	keyed := message{Queue: stream, PartitionKey: "a", Body: []byte("keyed")}
	s.publish(keyed, keyed)
	for _, d := range s.expect(consumer, "keyed", "keyed") {
		want(s.t, "the partition of a key", d.Partition, 0xaf63dc4c8601ec8c%(high+1)) // FNV-1a of "a"
	}
}

func (s scenario) commits() {
	stream := s.declare("stream", settings{Partitions: 1})
	s.publish(to(stream, numbers(0, 5)...)...)
	join := command{Op: "follow", Queue: stream, Group: "readers", From: new(uint64(0))}
	first := s.must(join).Consumer
	entries := s.expect(first, "0", "1", "2", "3")
	s.settle("ack", entries[2])
	s.settle("ack", entries[0])
	s.must(command{Op: "unsubscribe", Consumer: first})
	s.expect(s.must(join).Consumer, "3", "4")
}

func (s scenario) refusals() {
	queue := s.declare("queue", settings{})
	publish := func(m message) command { return command{Op: "publish", Messages: []message{m}} }
	s.fails(command{Op: "declare", Queue: "no spaces"}, refused, "bad_request")
	s.fails(command{Op: "declare", Queue: queue, Settings: settings{Partitions: 2}}, refused, "stream_exists")
	s.fails(command{Op: "consume", Queue: s.name("missing")}, refused, "queue_not_found")
	s.fails(command{Op: "consume", Queue: queue, Prefetch: 10_001}, refused, "bad_request")
	s.fails(command{Op: "bind", Exchange: s.name("missing"), Queue: queue}, refused, "exchange_not_found")
	s.fails(publish(message{Body: []byte("nowhere")}), refused, "bad_request")
	s.fails(publish(message{Queue: queue}), refused, "bad_request")
	s.fails(publish(message{Queue: queue, ID: "42", Body: []byte("x")}), refused, "bad_request")
	for _, size := range []int{1<<20 + 1, 2 << 20} {
		s.fails(publish(message{Queue: queue, Body: make([]byte, size)}), refused, "message_too_large")
	}
	s.publish(to(queue, "sound")...)
	s.expect(s.consume(queue), "sound")
	s.must(command{Op: "close"})
	s.fails(publish(to(queue, "late")[0]), refused, "closed")
}

func (s scenario) deletion() {
	queue := s.declare("queue", settings{})
	consumer := s.consume(queue)
	check(s.t, s.cluster.Nodes[1].HTTP(http.MethodDelete, "/v1/queues/"+queue, nil))
	s.fails(command{Op: "next", Consumer: consumer}, refused, "queue_not_found")
}

func (s scenario) locate() {
	stream := s.declare("stream", settings{Partitions: 3})
	harness.Await(s.t, "the client to agree with the cluster", func() error {
		r := s.must(command{Op: "locate", Queue: stream})
		slices.Sort(r.Nodes)
		if r.Leader != s.cluster.AwaitLeader(stream).Name || r.Partitions != 3 || !slices.Equal(r.Nodes, []string{"n1", "n2", "n3"}) {
			return fmt.Errorf("it says %+v", r)
		}
		return nil
	})
}
