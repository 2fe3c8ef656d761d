package queues

import (
	"fmt"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/melon"
)

var (
	tcpApplied    = melon.Fields{"success": true, "applied": true}
	tcpNotApplied = melon.Fields{"success": true, "applied": false}
)

func TestHelloListsTheNodes(t *testing.T) {
	t.Parallel()
	var nodes []melon.Fields
	for _, n := range cluster.Nodes {
		nodes = append(nodes, melon.Fields{"name": n.Name, "address": n.QueueAddr, "online": true, "leaving": false})
	}
	tcpWant(t, tcpDial(t, 1).Must("HELLO", melon.Fields{"version": 99, "client": "test"}), melon.Fields{
		"success": true, "version": 1, "node": cluster.Nodes[1].Name, "nodes": nodes,
		"maxMessageSize": 1 << 20, "idleTimeoutMs": 30_000, "authRequired": false,
	})
}

func TestHintsAndRedirectsPointToTheLeader(t *testing.T) {
	t.Parallel()
	queue := tcpDeclare(t, tcpDial(t, 0), melon.Fields{"exactlyOnce": true})
	leader := cluster.AwaitCurrent(proto.QueueStream(queue))
	follower := cluster.Live(leader)[0]
	near, far, plain := melon.Dial(t, leader.QueueAddr).Hello(), melon.Dial(t, follower.QueueAddr).Hello(), melon.Dial(t, follower.QueueAddr)
	located := melon.Fields{"success": true, "queue": queue, "leader": leader.Name, "mode": "classic", "partitions": 0}
	tcpWant(t, far.Must("LOCATE", melon.Fields{"queue": queue}), located)
	far.Refused("LOCATE", melon.Fields{"queue": uniqueName(t)}, "does not exist")

	insist, published := melon.Fields{"redirect": true}, tcpID(1).With(melon.Fields{"success": true, "routed": 1})
	redirected := melon.Fields{"code": "redirect", "leader": leader.Name, "address": leader.QueueAddr}
	tcpHas(t, far.Refused("PUBLISH", melon.Message(queue, "refused", insist), leader.Name), redirected)
	tcpHas(t, far.Refused("CONSUMESUBSCRIBE", insist.With(melon.Fields{"queue": queue}), leader.Name), redirected)
	tcpWant(t, far.Must("PUBLISH", melon.Message(queue, "once", tcpID(1))), published.With(melon.Fields{"duplicate": false, "leader": leader.Name}))
	tcpWant(t, near.Must("PUBLISH", melon.Message(queue, "twice", tcpID(1), insist)), published.With(melon.Fields{"duplicate": true}))
	tcpWant(t, plain.Must("PUBLISH", melon.Message(queue, "thrice", tcpID(1), insist)), published)

	far.Subscribe(queue, melon.Fields{"group": "far"})
	tcpWant(t, far.Push("LEADER"), melon.Fields{"queue": queue + "::grp:far", "leader": leader.Name})
	plain.Subscribe(queue, melon.Fields{"group": "plain"})
	near.Subscribe(queue, insist)
	held := near.Expect("once")

	// Subscriptions, and what they hold, outlast a change of leader.
	leader.MustCall("POST", "/v1/streams/"+proto.QueueStream(queue)+"/stepdown", melon.Fields{"to": follower.Name}, nil)
	tcpWant(t, near.Push("LEADER"), melon.Fields{"queue": queue, "leader": follower.Name})
	near.Must("ACK", held.Tag())
	tcpWantNoMore(t, near, queue)
	plain.Consume("the end")

	leader.MustCall("DELETE", "/queues/"+queue, nil, nil)
	tcpHas(t, far.Push("CANCELLED"), melon.Fields{"queue": queue + "::grp:far", "code": "queue_not_found"})
	plain.Must("DECLAREQUEUE", melon.Fields{"queue": queue})
	plain.Subscribe(queue, melon.Fields{"group": "plain"})
	tcpWantNoMore(t, plain, queue)
}

func TestAFullQueueThrottles(t *testing.T) {
	t.Parallel()
	c := tcpDial(t, 1).Hello()
	queue := tcpDeclare(t, c, melon.Fields{"capacity": 1})
	c.Publish(queue, "1")
	second := melon.Message(queue, "2", tcpID(2))
	refusal := c.Refused("PUBLISH", second, "capacity")
	tcpHas(t, refusal, melon.Fields{"code": "throttled", "retryAfterMs": 100})

	c.Subscribe(queue) // the connection is not blocked
	c.Consume("1")
	harness.Await(t, "room", func() error {
		if reply := c.Call("PUBLISH", second); reply.Type == "ERROR" {
			return fmt.Errorf("%v", reply)
		}
		return nil
	})
	c.Consume("2")
}

func TestUnsubscribeKeepsWhatIsOut(t *testing.T) {
	t.Parallel()
	old, next := tcpDial(t, 0).Hello(), tcpDial(t, 1).Hello()
	queue := tcpDeclare(t, old)
	old.Publish(queue, "begun", "unread")
	old.Subscribe(queue)
	begun, unread := old.Expect("begun"), old.Expect("unread")
	if age := time.Since(time.UnixMilli(begun.Int("timestampMs"))); age.Abs() > time.Hour {
		t.Errorf("%v is %v old", begun, age)
	}
	tcpWant(t, old.Must("UNSUBSCRIBE", melon.Fields{"queue": queue}), melon.Fields{"success": true})
	old.Must("UNSUBSCRIBE", melon.Fields{"queue": queue, "group": "unknown"})
	old.Publish(queue, "later")

	tcpWant(t, old.Must("NACK", unread.Receipt().With(melon.Fields{"unread": true})), tcpApplied)
	old.Refused("ACK", unread.Tag(), "already settled")
	next.Subscribe(queue)
	tcpHas(t, next.Expect("unread"), melon.Fields{"deliveryCount": 1, "redelivered": false})
	next.Expect("later")
	tcpWant(t, old.Must("TOUCH", begun.Tag()), melon.Fields{"success": true})
	old.Must("ACK", begun.Tag())
	tcpWantNoMore(t, next, queue)
}

func TestAReceiptOutlivesItsConnection(t *testing.T) {
	t.Parallel()
	lost, other, successor := tcpDial(t, 0).Hello(), tcpDial(t, 1).Hello(), tcpDial(t, 2).Hello()
	queue := tcpDeclare(t, lost)
	lost.Publish(queue, "job")
	lost.Subscribe(queue)
	first := lost.Expect("job")
	tcpWant(t, other.Must("TOUCH", first.Receipt()), tcpApplied)
	tcpDial(t, 1).Refused("ACK", first.Receipt(), "does not belong") // without HELLO
	other.Refused("ACK", melon.Fields{"receipt": "nonsense"}, "not the receipt")
	lost.Close()

	successor.Subscribe(queue)
	second := successor.Expect("job")
	tcpHas(t, second, melon.Fields{"deliveryCount": 2})
	tcpWant(t, other.Must("NACK", first.Receipt()), tcpNotApplied) // it is the successor's now
	tcpWant(t, other.Must("ACK", first.Receipt()), tcpApplied)
	tcpWant(t, other.Must("ACK", first.Receipt()), tcpNotApplied)
	tcpWant(t, successor.Call("ACK", second.Tag()), melon.Fields{"success": false})
}

func TestAckPublishHappensOnce(t *testing.T) {
	t.Parallel()
	worker, retrier := tcpDial(t, 0).Hello(), tcpDial(t, 1).Hello()
	results := uniqueName(t)
	for _, source := range []string{tcpDeclare(t, worker), tcpDeclare(t, worker, tcpStream(1))} {
		worker.Subscribe(source, melon.Fields{"group": "g"})
		worker.Publish(source, "job")
		job := worker.Expect("job").Receipt()
		step := job.With(melon.Fields{"messages": []melon.Fields{melon.Message(results, source, tcpID(1)), melon.Message(results, "and", tcpID(2))}})
		ids := melon.Fields{"messageIds": []any{tcpID(1)["messageId"], tcpID(2)["messageId"]}}

		broken := melon.Fields{"messages": []melon.Fields{melon.Message(results, "never"), melon.Message(results, "")}}
		worker.Refused("ACKPUBLISH", job.With(broken), "messages[1]")
		tcpWant(t, worker.Must("ACKPUBLISH", step), tcpApplied.With(ids))
		tcpWant(t, retrier.Must("ACKPUBLISH", step), tcpNotApplied.With(ids))

		retrier.Subscribe(results)
		retrier.Consume(source, "and")
		// A repeat would have left the source before this does.
		worker.Publish(source, "last")
		worker.Must("ACKPUBLISH", worker.Expect("last").Receipt().With(melon.Fields{"messages": []melon.Fields{melon.Message(results, "last")}}))
		retrier.Consume("last")
	}
}

func TestStreamPositionsAndCredit(t *testing.T) {
	t.Parallel()
	c := tcpDial(t, 2).Hello()
	stream := tcpDeclare(t, c, tcpStream(2))
	tcpHas(t, c.Must("LOCATE", melon.Fields{"queue": stream}), melon.Fields{"mode": "stream", "partitions": 2})
	for i, body := range []string{"skipped", "a", "b", "c", "also skipped"} {
		c.Must("PUBLISH", melon.Message(stream, body, melon.Fields{"partition": i / 4}))
	}
	c.Refused("CONSUMESUBSCRIBE", melon.Fields{"queue": stream, "positions": []int{0, 0, 0}}, "2 partitions")
	reply := c.Subscribe(stream, melon.Fields{"positions": []any{1, nil}, "window": 1})
	tcpHas(t, reply, melon.Fields{"positions": []int{1, 1}, "offset": 1})
	if d := c.Expect("a"); d.Fields["receipt"] != nil {
		t.Errorf("%v has a receipt, but no group to commit for", d)
	}
	for _, body := range []string{"b", "c"} {
		credited := c.Must("CREDIT", melon.Fields{"queue": stream, "count": 1})
		if d := c.Expect(body); d.Arrival < credited.Arrival {
			t.Errorf("%v came before its credit", d)
		}
	}

	group := melon.Fields{"group": "g", "offset": 0, "positions": []any{nil, 1}}
	c.Subscribe(stream, group)
	c.Consume("skipped")
	a := c.Expect("a")
	c.Refused("NACK", a.Receipt(), "can only be acknowledged")
	tcpWant(t, c.Must("ACK", a.Receipt()), tcpApplied)
	c.Must("UNSUBSCRIBE", melon.Fields{"queue": stream, "group": "g"})
	tcpHas(t, c.Subscribe(stream, group), melon.Fields{"positions": []int{2, 1}})
}
