package queues

import (
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/melon"
)

// TestWhatWasConfirmedSurvivesKillingEveryNode has one restart serve all its cases. Each
// prepares its queue, and returns the check that follows.
func TestWhatWasConfirmedSurvivesKillingEveryNode(t *testing.T) {
	t.Parallel()
	nodes := clusterToHarm(t)
	var checks []func(*melon.Client)
	for i, prepare := range []func(*testing.T, *melon.Client, *harness.Node) func(*melon.Client){
		tcpRemovalsLast, tcpPublishesLast, tcpSeenIDsLast, tcpBindingsLast, tcpCommitsLast,
	} {
		n := nodes.Nodes[i%3]
		checks = append(checks, prepare(t, melon.Dial(t, n.QueueAddr), n))
	}
	nodes.KillAll()
	nodes.Restart()
	for i, check := range checks {
		check(melon.Dial(t, nodes.Nodes[(i+1)%3].QueueAddr))
	}
}

func tcpRedeclare(c *melon.Client, queue string) {
	c.Must("DECLAREQUEUE", melon.Fields{"queue": queue, "durable": true})
}

func tcpRemovalsLast(t *testing.T, c *melon.Client, n *harness.Node) func(*melon.Client) {
	queue := tcpDeclare(t, c)
	c.Publish(queue, "purged")
	n.MustCall("POST", "/queues/"+queue+"/purge", nil, nil)
	c.Publish(queue, "acknowledged", "held")
	c.Subscribe(queue)
	c.Consume("acknowledged")
	c.Expect("held")
	return func(c *melon.Client) {
		tcpRedeclare(c, queue)
		c.Subscribe(queue)
		c.Consume("held")
		tcpWantNoMore(t, c, queue)
	}
}

func tcpPublishesLast(t *testing.T, c *melon.Client, _ *harness.Node) func(*melon.Client) {
	queue := tcpDeclare(t, c)
	c.Publish(queue, tcpBodies(220)...)
	return func(c *melon.Client) {
		tcpRedeclare(c, queue)
		c.Subscribe(queue)
		c.Consume(tcpBodies(220)...)
	}
}

func tcpSeenIDsLast(t *testing.T, c *melon.Client, _ *harness.Node) func(*melon.Client) {
	queue := tcpDeclare(t, c, melon.Fields{"exactlyOnce": true})
	c.Must("PUBLISH", melon.Message(queue, "first", tcpID(1)))
	c.Subscribe(queue)
	c.Consume("first")
	return func(c *melon.Client) {
		c.Must("PUBLISH", melon.Message(queue, "another body", tcpID(1)))
		c.Subscribe(queue)
		tcpWantNoMore(t, c, queue)
	}
}

func tcpBindingsLast(t *testing.T, c *melon.Client, _ *harness.Node) func(*melon.Client) {
	topic, queue := tcpDeclareExchange(t, c, "topic"), tcpDeclare(t, c, melon.Fields{"durable": false})
	c.Must("BINDQUEUE", topic.binding(queue, "events.#"))
	return func(c *melon.Client) {
		c.Must("DECLAREQUEUE", melon.Fields{"queue": queue})
		topic.Client = c
		topic.route("events.user.created", 1)
		c.Subscribe(queue)
		c.Consume("events.user.created")
	}
}

func tcpCommitsLast(t *testing.T, c *melon.Client, _ *harness.Node) func(*melon.Client) {
	stream := tcpDeclare(t, c, tcpStream(1))
	c.Publish(stream, "a", "b", "c", "d")
	c.Must("STREAMACK", melon.Fields{"queue": stream, "group": "g", "offset": 2})
	return func(c *melon.Client) {
		c.Subscribe(stream, melon.Fields{"group": "g", "offset": 0})
		tcpHas(t, c.Expect("d"), melon.Fields{"offset": 3})
	}
}

func TestMessagesComeBackWhenTheirClientsNodeDies(t *testing.T) {
	t.Parallel()
	nodes := clusterToHarm(t)
	victim, survivor := nodes.Nodes[0], nodes.Nodes[1]
	doomed, heir, watcher := melon.Dial(t, victim.QueueAddr), melon.Dial(t, survivor.QueueAddr), melon.Dial(t, survivor.QueueAddr).Hello()
	// One queue loses its leader along with the client, and the other does not.
	want := map[string]string{}
	for _, leader := range []*harness.Node{victim, survivor} {
		queue := tcpDeclare(t, doomed)
		nodes.AwaitCurrent(proto.QueueStream(queue))
		survivor.MustCall("POST", "/v1/streams/"+proto.QueueStream(queue)+"/stepdown", melon.Fields{"to": leader.Name}, nil)
		doomed.Publish(queue, "held")
		doomed.Subscribe(queue)
		want[queue] = doomed.Expect("held").Text("messageId")
		heir.Subscribe(queue)
	}
	victim.Kill()

	for range want {
		d := heir.Expect("held")
		tcpHas(t, d, melon.Fields{"messageId": want[d.Text("queue")], "redelivered": true})
		heir.Must("ACK", d.Tag())
	}
	tcpAwaitNode(watcher, victim, "online", false)
}

// tcpAwaitNode waits for a NODES push that says so of a node.
func tcpAwaitNode(c *melon.Client, n *harness.Node, field string, value bool) {
	matches := func(entry any) bool {
		node := entry.(map[string]any)
		return node["name"] == n.Name && node[field] == value
	}
	for found := false; !found; {
		found = slices.ContainsFunc(c.Push("NODES").Fields["nodes"].([]any), matches)
	}
}
