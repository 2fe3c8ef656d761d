package queues

import (
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/melon"
)

// engineKinds are the settings of each kind of queue.
var engineKinds = map[string]melon.Fields{"classic": nil, "stream": tcpStream(1)}

// engineGroup subscribes to either kind of queue, from its start.
var engineGroup = melon.Fields{"group": "g.1", "offset": 0}

// engineFinish has the group's member take the next message for good.
func engineFinish(c *melon.Client, queue, body string) melon.Frame {
	d := c.Expect(body)
	if d.Int("deliveryTag") > 0 {
		c.Must("ACK", d.Tag())
	} else {
		c.Must("STREAMACK", engineGroup.With(melon.Fields{"queue": queue, "offset": d.Int("offset")}))
	}
	return d
}

func TestAQueueIsOperatedAsAStream(t *testing.T) {
	t.Parallel()
	for kind, settings := range engineKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			n, c := cluster.Nodes[0], tcpDial(t, 1)
			queue := tcpDeclare(t, c, settings, melon.Fields{"queue": uniqueName(t) + ".eu", "replicas": 1})
			stream := strings.Replace(queue, ".", "~", 1)
			c.Subscribe(queue, engineGroup)
			stillWorks := func(after string) {
				t.Helper()
				c.Publish(queue, after)
				engineFinish(c, queue, after)
			}
			stillWorks("declaring")
			if list, err := exec.Command(harness.Binary(t), "stream", "ls", "--server", n.HTTPAddr).CombinedOutput(); err != nil || !strings.Contains(string(list), stream) {
				t.Errorf("stream ls does not show %s: %v\n%s", stream, err, list)
			}

			to := cluster.Live(leaderOf(cluster, queue))[0]
			webDo(t, n, "POST /v1/streams/"+stream+"/move", webObject{"nodes": []string{to.Name}})
			if leader := leaderOf(cluster, queue); leader != to {
				t.Fatalf("%s leads after a move to %s", leader.Name, to.Name)
			}
			stillWorks("moving")
			webDo(t, n, "PATCH /v1/streams/"+stream, webObject{"replicas": 3})
			drive.StepDown(cluster, stream, cluster.Live(to)[0])
			stillWorks("stepping down")
			drive.AwaitWhole(t, cluster, stream, 3)
		})
	}
}

func TestARestoredQueueKeepsItsGroupsPlace(t *testing.T) {
	t.Parallel()
	for kind, settings := range engineKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			n, c := cluster.Nodes[2], tcpDial(t, 0)
			queue := tcpDeclare(t, c, settings)
			c.Subscribe(queue, engineGroup)
			c.Publish(queue, "finished")
			engineFinish(c, queue, "finished")
			c.Publish(queue, "held")
			held := c.Expect("held")

			var archive []byte
			n.MustCall(http.MethodGet, "/v1/streams/"+queue+"/backup", nil, &archive)
			webDo(t, n, "DELETE /v1/streams/"+queue, nil)
			webDo(t, n, "POST /v1/restore", archive)

			c = tcpDial(t, 2)
			c.Subscribe(queue, engineGroup)
			tcpHas(t, engineFinish(c, queue, "held"), melon.Fields{"messageId": held.Fields["messageId"], "offset": held.Fields["offset"]})
			c.Publish(queue, "new")
			engineFinish(c, queue, "new")
			// Those outside the group have finished nothing.
			c = tcpDial(t, 1)
			c.Subscribe(queue, melon.Fields{"offset": 0})
			c.Consume("finished", "held", "new")
		})
	}
}

func TestANATSClientPublishesIntoQueues(t *testing.T) {
	t.Parallel()
	c, js := tcpDial(t, 0), cluster.Nodes[1].JetStream()
	publish := func(subject, body string) {
		t.Helper()
		if _, err := js.Publish(t.Context(), subject, []byte(body)); err != nil {
			t.Fatalf("publish to %s: %v", subject, err)
		}
	}
	classic := tcpDeclare(t, c, melon.Fields{"queue": uniqueName(t) + ".eu"})
	publish("$Q."+strings.Replace(classic, ".", "~", 1), "\xff")
	webWant(t, cluster.Nodes[2], "GET /queues/"+classic+"/consume", nil, http.StatusOK, `"messageBase64":"/w=="`)

	log := tcpDeclare(t, c, tcpStream(4))
	c.Subscribe(log)
	publish("$Q."+log+".3", "numbered")
	tcpHas(t, c.Expect("numbered"), melon.Fields{"partition": 3, "partitionOffset": 0})
	for _, key := range []string{"alice", "bob", "carol"} {
		publish("$Q."+log+"."+key, "over NATS")
		c.Must("PUBLISH", melon.Message(log, "over TCP", melon.Fields{"partitionKey": key}))
		first := c.Expect("over NATS")
		tcpHas(t, c.Expect("over TCP"), melon.Fields{"offset": first.Int("offset") + 1})
	}
}

func TestANATSClientCannotBreakAQueue(t *testing.T) {
	t.Parallel()
	for kind, settings := range engineKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			c, js := tcpDial(t, 0), cluster.Nodes[1].JetStream()
			queue := tcpDeclare(t, c, settings)
			stream, err := js.Stream(t.Context(), queue)
			if err != nil {
				t.Fatal(err)
			}
			update := func(change func(*jetstream.StreamConfig)) error {
				config := stream.CachedInfo().Config
				change(&config)
				_, err := js.UpdateStream(t.Context(), config)
				return err
			}
			for what, change := range map[string]func(*jetstream.StreamConfig){
				"subjects":  func(c *jetstream.StreamConfig) { c.Subjects = []string{queue} },
				"retention": func(c *jetstream.StreamConfig) { c.Retention = jetstream.WorkQueuePolicy },
				"no-ack":    func(c *jetstream.StreamConfig) { c.NoAck = true },
				"rollups":   func(c *jetstream.StreamConfig) { c.AllowRollup = true },
			} {
				if update(change) == nil {
					t.Errorf("an update of its %s was taken", what)
				}
			}
			if err := stream.DeleteConsumer(t.Context(), proto.QueueConsumer); err == nil {
				t.Error("its own consumer was deleted")
			}
			if err := update(func(c *jetstream.StreamConfig) { c.Description = "harmless" }); err != nil {
				t.Errorf("a harmless update: %v", err)
			}

			// It is still a queue, and has not begun to deduplicate.
			c.Subscribe(queue)
			for range 2 {
				c.Must("PUBLISH", melon.Message(queue, "same", tcpID(1)))
				c.Consume("same")
			}
		})
	}
}
