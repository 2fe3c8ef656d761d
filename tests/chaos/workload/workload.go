// Package workload runs clients of nats.go, the Go SDK and aws-sdk-go-v2 against a cluster,
// and records their history.
//
// Invariants:
//   - nats.go never retries or reconnects for a client. So each record is of
//     one request, on one connection, to one node. Only an ordered consumer mends itself.
//   - Nor does aws-sdk-go-v2. Each entry of a batch has a record of its own.
//   - The Go SDK does both, and is under test too: each record is of one call.
//   - A request counts as refused only if the cluster said so. Silence, a broken
//     connection and an internal error leave its outcome unknown.
//   - A publisher resends until it is acknowledged. After Finish, an attempt that
//     arrives late is thus a duplicate, and cannot disturb the next round. In a standard
//     SQS queue it is not, so the next round deletes it unchecked.
//
// It is not for import outside Flotilla, and may change in any release.
package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/tests/chaos/history"
	"github.com/flotillamq/flotilla/tests/harness"
)

// stride is how much every client must get done for it to count as progress.
const stride = 8

// Options describes one round of load.
type Options struct {
	Seed uint64
	// Round keeps this load's ids and names apart from earlier ones on the cluster.
	Round int
	// Began is the zero of the history's clock.
	Began time.Time
	// Bulk adds megabytes a second, which a stock build needs to reach its checkpoints.
	Bulk bool
	// Plain keeps to publishes, pulls, registers and changes of streams.
	Plain bool
}

// Load is the running clients. Only the goroutine of its T may call its methods.
type Load struct {
	t       harness.T
	options Options
	nodes   atomic.Pointer[[]*harness.Node]
	clients []*client

	ctx                  context.Context
	cancel               context.CancelFunc
	finishing            atomic.Bool
	producers, consumers sync.WaitGroup

	mu       sync.Mutex
	history  history.History
	features *features // nil if Plain, as are the history's Queues and SQS
}

// Start empties the streams that Create made, and starts the clients. The caller
// must Stop them: a cleanup of t would keep every round's history in memory.
func Start(t harness.T, nodes []*harness.Node, o Options) *Load {
	t.Helper()
	l := &Load{t: t, options: o}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.Use(nodes)
	l.history.Streams = reset(t, nodes[0])
	if !o.Plain {
		l.startFeatures(nodes[0])
		l.startQueues(nodes[0])
		l.startSQS()
	}
	for _, s := range l.history.Streams {
		// At first every node has a publisher to every stream.
		for range nodes {
			l.produce("publisher", publishPause*time.Duration(len(nodes)), (&publisher{stream: s, window: 1}).step)
		}
		l.produce("pipeline", pipelinePause, (&publisher{stream: s, window: pipelineWindow}).step)
		if o.Bulk && !s.WorkQueue {
			l.produce("bulk", bulkPause, (&publisher{stream: s, window: 1, bulk: bulkBytes}).step)
		}
		l.employ(s)
	}
	for range nodes {
		l.produce("registers", registerPause*time.Duration(len(nodes)), new(registerUser).step)
	}
	l.produce("admin", adminPause, new(administrator).step)
	return l
}

// Use tells the clients which nodes there are, for their next connections.
func (l *Load) Use(nodes []*harness.Node) { l.nodes.Store(new(slices.Clone(nodes))) }

func (l *Load) produce(role string, pause time.Duration, step func(*client)) {
	l.produceVia(overNATS, role, pause, step)
}

func (l *Load) produceVia(via protocol, role string, pause time.Duration, step func(*client)) {
	l.launch(&l.producers, l.newClient(via, role), pause, func() bool { return !l.finishing.Load() }, step)
}

func (l *Load) employ(s *history.Stream) {
	for range workersPerStream {
		l.consume(overNATS, "worker", (&worker{stream: s}).step)
	}
}

func (l *Load) consume(via protocol, role string, step func(*client)) {
	l.launch(&l.consumers, l.newClient(via, role), workerPause, func() bool { return true }, step)
}

func (l *Load) newClient(via protocol, role string) *client {
	number := len(l.clients)
	c := &client{
		load: l, name: fmt.Sprintf("r%d-%s%d", l.options.Round, role, number), choice: number, via: via,
		random: rand.New(rand.NewPCG(l.options.Seed, uint64(l.options.Round<<16+number))),
	}
	l.clients = append(l.clients, c)
	return c
}

// launch has a client take steps, about a pause apart, while it is wanted.
func (l *Load) launch(crew *sync.WaitGroup, c *client, pause time.Duration, wanted func() bool, step func(*client)) {
	crew.Go(func() {
		defer c.hangUp()
		for wanted() && c.connect() {
			step(c)
			c.pause(pause/2 + time.Duration(c.random.Int64N(int64(pause))))
		}
	})
}

func (l *Load) now() time.Duration { return time.Since(l.options.Began) }

// prefix begins the subjects of a stream that are this round's alone.
func (l *Load) prefix(stream string) string { return fmt.Sprintf("%s.r%d.", stream, l.options.Round) }

func record[T any](l *Load, records *[]T, r T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	*records = append(*records, r)
}

// AwaitProgress waits until every client has got further than it is now.
func (l *Load) AwaitProgress() {
	l.t.Helper()
	goals := make([]int64, len(l.clients))
	for i, c := range l.clients {
		goals[i] = c.progress.Load() + stride
	}
	for i, c := range l.clients {
		harness.Await(l.t, c.name+" to make progress", func() error {
			if short := goals[i] - c.progress.Load(); short > 0 {
				return fmt.Errorf("it is %d operations short, and its last error was: %v", short, c.lastError.Load())
			}
			return nil
		})
	}
}

// Acknowledged counts the publishes to a stream that have been acknowledged.
func (l *Load) Acknowledged(stream string) (n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.history.Tally()["publishes to "+stream]
}

// Finish lets the publishers get their last acknowledgements, and the workers take
// everything. An ack that the cluster forgot is pending until it comes back, so
// this also gives every such ack the time to show itself.
func (l *Load) Finish() {
	l.t.Helper()
	l.finishing.Store(true)
	impatience := time.AfterFunc(harness.Patience, l.cancel)
	if l.producers.Wait(); !impatience.Stop() {
		l.t.Fatalf("gave up waiting for the last writes to be acknowledged")
	}
	n := (*l.nodes.Load())[0]
	for _, s := range l.history.Streams {
		awaitDrained(l.t, n, s.Name)
	}
	if l.features != nil {
		l.awaitFeatures(n)
		l.awaitQueues(n)
		l.awaitSQS(n)
	}
	l.Stop()
}

// Stop ends the clients, whatever they are waiting for.
func (l *Load) Stop() {
	l.cancel()
	l.producers.Wait()
	l.consumers.Wait()
}

// History stops the clients, and returns what they have recorded.
func (l *Load) History() *history.History {
	l.Stop()
	return &l.history
}
