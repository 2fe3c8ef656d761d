package queues

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/harness"
)

var (
	// cluster is shared by all tests. It collects no queue, and limits none.
	cluster *harness.Cluster

	// suite owns the clusters, which outlast any one test.
	suite harness.T

	spare struct {
		sync.Mutex
		cluster *harness.Cluster
		user    borrower
	}
)

// borrower hears of a cluster's failures, and leaves its cleanup to the suite.
type borrower struct{ harness.T }

func (*borrower) Cleanup(f func()) { suite.Cleanup(f) }

func TestMain(m *testing.M) {
	outcome := harness.Run(func(t harness.T) {
		// These tests mostly wait, so more of them than there are cores can run.
		if err := flag.Set("test.parallel", "8"); err != nil {
			t.Fatalf("%v", err)
		}
		flag.Parse()
		suite, cluster = t, harness.Start(t, harness.Options{InMemory: true})
		if m.Run() != 0 {
			t.Errorf("tests failed")
		}
	})
	if outcome == harness.Failed {
		os.Exit(1)
	}
}

// clusterToHarm returns three ready nodes that the test may kill, stop and restart. No
// other test has them until it ends, but earlier ones have left their queues there.
func clusterToHarm(t *testing.T) *harness.Cluster {
	t.Helper()
	spare.Lock()
	spare.user.T = t
	t.Cleanup(func() {
		spare.user.T = suite
		spare.Unlock()
	})
	if spare.cluster == nil {
		spare.cluster = harness.Start(&spare.user, harness.Options{})
	}
	spare.cluster.Restart()
	return spare.cluster
}

var (
	foreignToNames = regexp.MustCompile(`[^A-Za-z0-9_-]`)
	namesGiven     atomic.Int64
)

// uniqueName returns a new name for a queue or an exchange, which starts with the test's.
func uniqueName(t *testing.T) string {
	return fmt.Sprintf("%.100s-%d", foreignToNames.ReplaceAllString(t.Name(), "_"), namesGiven.Add(1))
}

// leaderOf waits until a live node leads the queue, and returns it.
func leaderOf(c *harness.Cluster, queue string) *harness.Node {
	return c.AwaitLeader(proto.QueueStream(queue))
}
