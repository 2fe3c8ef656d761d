package queues

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/melon"
)

func (g engineGuarded) awaitCollected(t *testing.T, queue string) {
	t.Helper()
	harness.Await(t, queue+" to be collected", func() error {
		if q := webFind(t, g.Nodes[0], "/queues", queue); q != nil {
			return fmt.Errorf("it is %v", q)
		}
		return nil
	})
}

func (g engineGuarded) loggedRemovals() (count int) {
	for _, n := range g.Nodes {
		count += strings.Count(n.Log(), "deleted an idle queue")
	}
	return count
}

func (g engineGuarded) testCollection(t *testing.T) {
	n, c := g.Nodes[0], g.login(t, 1)
	durable, subscribed, loaded, unused := g.declare(t), uniqueName(t), uniqueName(t), uniqueName(t)
	log := tcpDeclare(t, c, tcpStream(1), melon.Fields{"durable": false})
	c.Publish(loaded, "kept")
	c.Publish(subscribed, "finished")
	c.Subscribe(subscribed)
	c.Consume("finished")
	c.Must("DECLAREQUEUE", melon.Fields{"queue": unused})
	g.awaitCollected(t, unused)

	// The others have been idle for longer, and a manual run covers every leader.
	webWant(t, n, "POST /queues/gc", nil, http.StatusOK, `{"remainingQueues":3,"removedQueues":0,"success":true}`)
	webDo(t, n, "GET /v1/streams/"+log, nil)
	webWant(t, n, "GET /queues/inactive", nil, http.StatusOK, `{"count":1,"queues":[{"name":"`+durable+`","durable":true,`)

	c.Close()
	webConsume(t, n, loaded, "kept")
	g.awaitCollected(t, subscribed)
	g.awaitCollected(t, loaded)
	// There may be more than those three: a new queue can be collected before its first message.
	harness.Await(t, "the nodes to count the removals that they logged", func() error {
		var removed float64
		for _, n := range g.Nodes {
			removed += webDo(t, n, "GET /queues/gc/status", nil)["totalQueuesRemoved"].(float64)
		}
		if logged := g.loggedRemovals(); int(removed) != logged || logged < 3 {
			return fmt.Errorf("they count %v of %d", removed, logged)
		}
		return nil
	})
}

// Each publish finds its queue empty, and so about to be closed, closed, or gone.
func (g engineGuarded) testPublishesRacingWithCollection(t *testing.T) {
	queue, c, removed := uniqueName(t), g.login(t, 1), 0
	for round := 0; round < 16 || removed == 0; round++ {
		if round == 1000 {
			t.Fatal("no collection ever came before a publish")
		}
		var run struct{ RemovedQueues int }
		collected := make(chan error, 1)
		go func() { collected <- g.Nodes[round%3].HTTP(http.MethodPost, "/queues/gc", &run) }()
		// This is no wait, but moves the publish through the collection's steps.
		time.Sleep(time.Duration(round%16) * 500 * time.Microsecond)
		c.Publish(queue, strconv.Itoa(round))
		if err := <-collected; err != nil {
			t.Fatal(err)
		}
		removed += run.RemovedQueues
		webConsume(t, g.Nodes[1], queue, strconv.Itoa(round))
	}
	g.awaitCollected(t, queue)
}
