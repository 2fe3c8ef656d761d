package queues

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/tests/melon"
)

func TestPlainFramesHaveMelonMQsShapes(t *testing.T) {
	t.Parallel()
	c, queue, id := tcpDial(t, 0), uniqueName(t)+".a", tcpID(1)
	ok := melon.Fields{"success": true}
	tcpWant(t, c.Must("AUTH", melon.Fields{"username": "any", "password": ""}), ok)
	// MelonMQ's client sends explicit nulls.
	declare := melon.Fields{"queue": queue, "durable": false, "exactlyOnce": false, "deadLetterQueue": nil, "defaultTtlMs": nil, "mode": nil, "streamMaxAgeMs": nil}
	tcpWant(t, c.Must("DECLAREQUEUE", declare), ok.With(melon.Fields{"queue": queue}))
	nulls := melon.Fields{"exchange": nil, "routingKey": nil, "ttlMs": nil, "persistent": true, "partitionKey": nil, "partition": nil, "unknown": []int{1}}
	upper := melon.Fields{"messageId": strings.ToUpper(id.Text("messageId"))}
	tcpWant(t, c.Must("PUBLISH", melon.Message(queue, "\x00\xff", nulls, upper)), ok.With(id, melon.Fields{"routed": 1}))
	tcpWant(t, c.Must("SETPREFETCH", melon.Fields{"prefetch": 7}), ok.With(melon.Fields{"prefetch": 7}))

	subscribed := c.Subscribe(queue, melon.Fields{"group": nil, "offset": nil})
	tcpWant(t, subscribed, ok.With(melon.Fields{"queue": queue}))
	d := c.Next()
	tcpWant(t, d, melon.Message(queue, "\x00\xff", id, d.Tag(), melon.Fields{"redelivered": false, "offset": nil, "partition": nil, "partitionOffset": nil}))
	if d.CorrID != 0 || d.Arrival < subscribed.Arrival {
		t.Errorf("got %v before %v, or with a corrId", d, subscribed)
	}
	tcpWant(t, c.Must("ACK", d.Tag()), ok)

	c.Write(melon.Raw(`{"payload": null, "corrId": 77, "type": "HeartBeat"}`))
	if beat := c.Reply(77); beat.Type != "HEARTBEAT" || len(beat.Fields) != 1 || beat.Int("timestamp") < 1e12 {
		t.Errorf("a heartbeat was answered with %v", beat)
	}
	zero := melon.Fields{"messageId": "00000000-0000-0000-0000-000000000000"}
	if made := c.Must("PUBLISH", melon.Message(queue, "x", zero)).Text("messageId"); made == zero["messageId"] || c.Next().Text("messageId") != made {
		t.Errorf("a message without an id was given %q", made)
	}
}

func TestCompetingConsumersOnDifferentNodes(t *testing.T) {
	t.Parallel()
	producer, a, b := tcpDial(t, 0), tcpDial(t, 1), tcpDial(t, 2)
	queue := tcpDeclare(t, producer)
	producer.Publish(queue, tcpBodies(40)...)
	for _, c := range []*melon.Client{a, b} {
		c.Must("SETPREFETCH", melon.Fields{"prefetch": 5})
		c.Subscribe(queue)
	}
	tcpShare(t, a, b, tcpBodies(40))
}

func TestPrefetchHoldsDeliveriesBack(t *testing.T) {
	t.Parallel()
	a, b := tcpDial(t, 0), tcpDial(t, 1)
	queue := tcpDeclare(t, a)
	a.Publish(queue, "1", "2", "3", "4")
	a.Must("SETPREFETCH", melon.Fields{"prefetch": 2})
	a.Subscribe(queue)
	first := a.Expect("1")
	a.Expect("2")
	a.Subscribe(queue) // what it holds stays its own, and counts
	b.Subscribe(queue)
	b.Consume("3", "4")
	a.Must("ACK", first.Tag())
}

func TestRaisingPrefetchTakesEffectAtOnce(t *testing.T) {
	t.Parallel()
	c := tcpDial(t, 2)
	queue := tcpDeclare(t, c)
	c.Publish(queue, "1", "2")
	c.Must("SETPREFETCH", melon.Fields{"prefetch": 1})
	c.Subscribe(queue)
	first := c.Expect("1")
	c.Must("SETPREFETCH", melon.Fields{"prefetch": 2})
	tcpHas(t, c.Expect("2"), melon.Fields{"redelivered": false})
	c.Must("ACK", first.Tag())
}

func TestATagBelongsToItsConnection(t *testing.T) {
	t.Parallel()
	const foreign = "Delivery tag does not belong to this connection"
	owner := tcpDial(t, 0)
	queue := tcpDeclare(t, owner)
	owner.Publish(queue, "mine")
	owner.Subscribe(queue)
	d := owner.Expect("mine")
	for node := range 2 {
		other := tcpDial(t, node)
		refusal := other.Refused("ACK", d.Tag(), foreign)
		tcpWant(t, refusal, melon.Fields{"message": refusal.Text("message"), "code": nil})
		other.Refused("NACK", d.Tag(), foreign)
	}
	owner.Must("ACK", d.Tag())
	owner.Refused("ACK", d.Tag(), foreign)
}

func TestADisconnectRedeliversOnlyWhatWasNotAcknowledged(t *testing.T) {
	t.Parallel()
	first, second := tcpDial(t, 0), tcpDial(t, 1)
	queue := tcpDeclare(t, first)
	first.Publish(queue, "done", "held")
	first.Subscribe(queue)
	done, held := first.Expect("done"), first.Expect("held")
	first.Send("ACK", done.Tag())
	first.Close() // without waiting for the answer

	second.Subscribe(queue)
	again := second.Expect("held")
	tcpHas(t, again, melon.Fields{"messageId": held.Text("messageId"), "redelivered": true})
	second.Must("ACK", again.Tag())
	tcpWantNoMore(t, second, queue)
}

func TestPipelinedRequestsKeepTheirOrder(t *testing.T) {
	t.Parallel()
	c, queue, bodies := tcpDial(t, 1), uniqueName(t), tcpBodies(300)
	type sent struct {
		id   uint64
		want string
	}
	// Nothing waits for a reply here, and the first publish has to create the queue.
	var all []sent
	for _, body := range bodies {
		all = append(all, sent{c.Send("PUBLISH", melon.Message(queue, body)), "PUBLISH"})
		if strings.HasSuffix(body, "0") {
			all = append(all, sent{c.Send("HEARTBEAT", nil), "HEARTBEAT"}, sent{c.Send("PUBLISH", nil), "ERROR"})
		}
	}
	all = append(all, sent{c.Send("CONSUMESUBSCRIBE", melon.Fields{"queue": queue}), "CONSUMESUBSCRIBE"})
	for _, request := range all {
		if reply := c.Reply(request.id); reply.Type != request.want {
			t.Fatalf("got %v, want %s", reply, request.want)
		}
	}
	c.Consume(bodies...)
}

func TestGroupsEachGetACopyAndMembersCompete(t *testing.T) {
	t.Parallel()
	audit, a, b := tcpDial(t, 0), tcpDial(t, 1), tcpDial(t, 2)
	queue := tcpDeclare(t, audit)
	audit.Publish(queue, "backlog")
	for _, member := range []*melon.Client{a, b} {
		member.Must("SETPREFETCH", melon.Fields{"prefetch": 2})
		tcpHas(t, member.Subscribe(queue, melon.Fields{"group": "work ers.é"}), melon.Fields{"queue": queue + "::grp:work ers.é"})
	}
	audit.Subscribe(queue, melon.Fields{"group": "audit"})
	bodies := tcpBodies(20)
	audit.Publish(queue, bodies...)

	tcpShare(t, a, b, bodies)
	tcpHas(t, audit.Expect(bodies[0]), melon.Fields{"queue": queue + "::grp:audit"})
	audit.Consume(bodies[1:]...)
	audit.Subscribe(queue, melon.Fields{"group": " "}) // the queue itself has kept its copies
	audit.Consume(append([]string{"backlog"}, bodies...)...)
}

func TestRejectedAndExpiredMessagesAreDeadLettered(t *testing.T) {
	t.Parallel()
	c, undertaker, dead := tcpDial(t, 0), tcpDial(t, 1), uniqueName(t)
	queue := tcpDeclare(t, c, melon.Fields{"deadLetterQueue": dead})
	c.Must("DECLAREQUEUE", melon.Fields{"queue": queue, "defaultTtlMs": 0}) // changes nothing
	c.Must("DECLAREQUEUE", melon.Fields{"queue": dead})
	undertaker.Subscribe(dead)
	wantLetter := func(body string, id melon.Fields) {
		t.Helper()
		tcpHas(t, undertaker.Expect(body), id.With(melon.Fields{"redelivered": true}))
	}

	c.Must("PUBLISH", melon.Message(queue, "at once", tcpID(1), melon.Fields{"ttlMs": 0}))
	wantLetter("at once", tcpID(1))
	c.Must("PUBLISH", melon.Message(queue, "soon", tcpID(2), melon.Fields{"ttlMs": 50}))
	wantLetter("soon", tcpID(2))

	c.Subscribe(queue)
	c.Must("PUBLISH", melon.Message(queue, "rejected", tcpID(3)))
	c.Must("NACK", c.Expect("rejected").Tag().With(melon.Fields{"requeue": false}))
	wantLetter("rejected", tcpID(3))

	c.Must("PUBLISH", melon.Message(queue, "exhausted", tcpID(4)))
	for delivery := range 5 {
		d := c.Expect("exhausted")
		tcpHas(t, d, melon.Fields{"redelivered": delivery > 0})
		c.Must("NACK", d.Tag())
	}
	wantLetter("exhausted", tcpID(4))
	tcpWantNoMore(t, c, queue)
}

func TestADefaultTTLYieldsToTheMessagesOwn(t *testing.T) {
	t.Parallel()
	c := tcpDial(t, 2)
	queue := tcpDeclare(t, c, melon.Fields{"defaultTtlMs": -1})
	c.Publish(queue, "expires")
	c.Must("PUBLISH", melon.Message(queue, "lasts", melon.Fields{"ttlMs": 600_000}))
	c.Subscribe(queue)
	c.Consume("lasts")
}

func TestANackedMessageGoesToTheTail(t *testing.T) {
	t.Parallel()
	c := tcpDial(t, 1)
	queue := tcpDeclare(t, c)
	c.Publish(queue, "1", "2", "3")
	c.Must("SETPREFETCH", melon.Fields{"prefetch": 1})
	c.Subscribe(queue)
	c.Must("NACK", c.Expect("1").Tag())
	c.Consume("2", "3", "1")
}

func TestALateAckFailsWithoutAnError(t *testing.T) {
	t.Parallel()
	c := tcpDial(t, 0)
	queue := tcpDeclare(t, c, melon.Fields{"ackTimeoutMs": 200})
	c.Publish(queue, "slow")
	c.Subscribe(queue)
	late := c.Expect("slow")
	tcpHas(t, c.Expect("slow"), melon.Fields{"redelivered": true})
	tcpWant(t, c.Call("ACK", late.Tag()), melon.Fields{"success": false})
}

// In https://github.com/rabbitmq/rabbitmq-website/pull/2207, a message that crashes its
// worker also uses up the delivery limit of those that were prefetched with it.
func TestOnlyThePoisonMessageIsDeadLettered(t *testing.T) {
	t.Parallel()
	undertaker := tcpDial(t, 0)
	dead := tcpDeclare(t, undertaker)
	queue := tcpDeclare(t, undertaker, melon.Fields{"deadLetterQueue": dead, "maxDeliveries": 3})
	undertaker.Publish(queue, append([]string{"poison"}, tcpBodies(9)...)...)
	undertaker.Subscribe(dead)

	crashes := 0
	startWorker := func() *melon.Client {
		worker := tcpDial(t, crashes%3)
		worker.Must("SETPREFETCH", melon.Fields{"prefetch": 10})
		worker.Subscribe(queue)
		return worker
	}
	var outcomes []string
	for worker := startWorker(); len(outcomes) < 10; {
		switch to, d := tcpEither(t, worker, undertaker); {
		case to == undertaker:
			outcomes = append(outcomes, fmt.Sprint("~dead ", d.Body()))
		case d.Body() == "poison":
			worker.Close()
			crashes++
			worker = startWorker()
		default:
			worker.Must("ACK", d.Tag())
			outcomes = append(outcomes, d.Body())
		}
	}
	if slices.Sort(outcomes); !slices.Equal(outcomes, append(tcpBodies(9), "~dead poison")) || crashes != 3 {
		t.Errorf("after %d crashes, the outcomes are %q", crashes, outcomes)
	}
}

func TestAPlainPublisherWaitsForRoom(t *testing.T) {
	t.Parallel()
	producer, consumer := tcpDial(t, 0), tcpDial(t, 1)
	queue := tcpDeclare(t, producer, melon.Fields{"capacity": 2})
	producer.Publish(queue, "1")
	producer.Publish(queue, "2")
	blocked := producer.Send("PUBLISH", melon.Message(queue, "3"))
	// Had it not waited, it would be stored by the time that the queue has refused another.
	tcpDial(t, 0).Hello().Refused("PUBLISH", melon.Message(queue, "x"), "capacity")
	webWantHeld(t, cluster.Nodes[0], queue, 2, 0)

	consumer.Subscribe(queue)
	consumer.Consume("1", "2", "3")
	producer.Confirmed("PUBLISH", blocked)
}
