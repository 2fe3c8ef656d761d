package cluster

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

// These run one at a time, beside the payments test, which is mostly idle. As
// parallel tests of their own they could take every slot, and leave it for last.
func TestOperations(t *testing.T) {
	t.Parallel()
	t.Run("RollingRestart", testRollingRestart)
	t.Run("StepDown", testStepDown)
	t.Run("ReplaceEveryFounder", testReplaceEveryFounder)
	t.Run("OneToThreeToOne", testOneToThreeToOne)
	t.Run("KillDuringAMove", testKillDuringAMove)
	t.Run("DrainAndRebalance", testDrainAndRebalance)
	t.Run("DeadNodeIsRebuilt", testDeadNodeIsRebuilt)
	t.Run("WipedNodeReturns", testWipedNodeReturns)
	t.Run("UnsafeRemovals", testUnsafeRemovals)
	t.Run("BackupAndRestore", testBackupAndRestore)
}

// object is the body of a request.
type object map[string]any

// steady is a light workload: each stream has one publisher and one consumer. A
// delivery that a fault swallows comes back within a second.
func steady(streams ...string) workload {
	w := workload{publishers: 1, fetchBatch: stride / 2}
	for _, name := range streams {
		prefix := strings.ToLower(name) + "."
		w.streams = append(w.streams, loadStream{name: name, prefix: prefix, events: []string{"event.opened", "event.closed"}})
		worker := subscriber{name + "-worker", name, prefix + "event.>"}
		w.consumers = append(w.consumers, loadConsumer{subscriber: worker, ackWait: time.Second})
	}
	return w
}

// begin creates the workload's streams, and returns once every client is at work.
func (w workload) begin(t *testing.T, c *harness.Cluster, replicas int) *load {
	t.Helper()
	js := c.Nodes[0].JetStream()
	for _, s := range w.streams {
		config := jetstream.StreamConfig{Name: s.name, Subjects: []string{s.prefix + ">"}, Replicas: replicas}
		if _, err := js.CreateStream(t.Context(), config); err != nil {
			t.Fatalf("create stream %s: %v", s.name, err)
		}
	}
	l := w.start(t, c, newHistory())
	l.awaitProgress("at the start")
	return l
}

func namesOf(nodes ...*harness.Node) (names []string) {
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	slices.Sort(names)
	return names
}

// placedOn returns nil if a stream has settled on exactly those nodes.
func placedOn(c *harness.Cluster, stream string, nodes ...*harness.Node) error {
	var status harness.StreamStatus
	if err := c.Live()[0].HTTP(http.MethodGet, "/v1/streams/"+stream, &status); err != nil {
		return err
	}
	var got []string
	for _, replica := range status.Replicas {
		got = append(got, replica.Node)
	}
	slices.Sort(got)
	if want := namesOf(nodes...); status.Moving || !slices.Equal(got, want) {
		return fmt.Errorf("%s is %+v, want it settled on %v", stream, status, want)
	}
	return nil
}

func wantPlacedOn(t *testing.T, c *harness.Cluster, stream string, nodes ...*harness.Node) {
	t.Helper()
	if err := placedOn(c, stream, nodes...); err != nil {
		t.Fatal(err)
	}
}

func awaitPlacedOn(t *testing.T, c *harness.Cluster, stream string, nodes ...*harness.Node) {
	t.Helper()
	harness.Await(t, stream+" to settle", func() error {
		stopIfFailed(t)
		return placedOn(c, stream, nodes...)
	})
}

func awaitNoStreamFiles(t *testing.T, n *harness.Node) {
	t.Helper()
	harness.Await(t, n.Name+" to delete its replicas", func() error {
		if dirs := streamDirs(t, n); len(dirs) > 0 {
			return fmt.Errorf("it has %v", dirs)
		}
		return nil
	})
}

// awaitOffline waits until every live node has missed n.
func awaitOffline(t *testing.T, c *harness.Cluster, n *harness.Node) {
	t.Helper()
	for _, witness := range c.Live() {
		harness.Await(t, witness.Name+" to miss "+n.Name, func() error {
			if witness.ClusterStatus().Online(n.Name) {
				return errors.New("it is still online")
			}
			return nil
		})
	}
}

func wantRefusal(t *testing.T, err error, code string) {
	t.Helper()
	var refusal *harness.StatusError
	if !errors.As(err, &refusal) || refusal.Code != code || refusal.Status/100 != 4 {
		t.Fatalf("got error %v, want a 4xx refusal with code %s", err, code)
	}
}
