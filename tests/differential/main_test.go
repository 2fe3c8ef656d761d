package differential

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/flotillamq/flotilla/tests/harness"
)

var (
	self        = flag.Bool("self", false, "compare nats-server with itself")
	showRecords = flag.Bool("records", false, "log what Flotilla was seen to do")
	patience    = flag.Duration("patience", harness.Patience, "how long to wait for an answer")
)

// system is one of the two clusters, which all scenarios share.
type system struct {
	*harness.Cluster
	name string
	lags bool // it is nats-server
}

var product, reference system

// The user of nats-server's system account. Other clients need no credentials.
const operatorUser, operatorPassword = "operator", "operator"

func start(t harness.T, name string, kind harness.System) system {
	cluster := harness.Start(t, harness.Options{InMemory: true, System: kind, Prepare: func(n *harness.Node) {
		n.Conf = fmt.Sprintf("accounts { $SYS { users: [{user: %q, password: %q}] } }\n", operatorUser, operatorPassword)
	}})
	return system{cluster, name, kind != harness.Flotilla}
}

func TestMain(m *testing.M) {
	outcome := harness.Run(func(t harness.T) {
		// Scenarios mostly wait, so more of them than there are cores can run.
		if err := flag.Set("test.parallel", "8"); err != nil {
			t.Fatalf("%v", err)
		}
		flag.Parse()
		kind := harness.Flotilla
		if *self {
			kind = harness.NATS
		}
		product, reference = start(t, "flotilla", kind), start(t, "nats", harness.NATS)
		if m.Run() != 0 {
			t.Errorf("scenarios failed")
		} else if ranEverything() {
			checkSubjectsUsed(t)
			checkDifferencesOccurred(t)
		}
	})
	if outcome == harness.Failed {
		os.Exit(1)
	}
}

func ranEverything() bool {
	for _, filter := range []string{"test.run", "test.skip", "test.list"} {
		if flag.Lookup(filter).Value.String() != "" {
			return false
		}
	}
	return !*self
}

// compare runs a scenario on both systems, beside other scenarios.
func compare(t *testing.T, scenario func(*side)) {
	t.Helper()
	t.Parallel()
	compareAlone(t, scenario)
}

// compareReplicated runs a scenario with one replica and with three, for which
// nats-server has different code.
func compareReplicated(t *testing.T, scenario func(*side)) {
	t.Helper()
	t.Parallel()
	for _, replicas := range []int{1, 3} {
		t.Run(fmt.Sprintf("R%d", replicas), func(t *testing.T) {
			compare(t, func(s *side) {
				s.replicas = replicas
				scenario(s)
			})
		})
	}
}

var scenariosRun atomic.Int32

// compareAlone is for a scenario that sees or disturbs the whole cluster.
func compareAlone(t *testing.T, scenario func(*side)) {
	t.Helper()
	number := int(scenariosRun.Add(1))
	title := strings.TrimPrefix(t.Name(), "Test")
	play := func(on system, expected record) (seen record) {
		t.Run(on.name, func(t *testing.T) {
			s := newSide(t, on, title, number, expected)
			defer func() { seen = s.seen }()
			scenario(s)
		})
		return seen
	}
	ours := play(product, nil)
	if *showRecords {
		t.Logf("\n%v", ours)
	}
	theirs := play(reference, ours)
	if report := judge(title, ours, theirs); report != "" {
		t.Errorf("Flotilla and nats-server differ:\n%s", report)
	}
}
