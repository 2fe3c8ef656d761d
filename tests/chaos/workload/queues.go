package workload

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	sdk "github.com/flotillamq/flotilla/client"
	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/tests/chaos/history"
	"github.com/flotillamq/flotilla/tests/harness"
)

// The queues, which have the same names as their streams.
const (
	tasks   = "TASKS"
	results = "RESULTS" // of tasks
	events  = "EVENTS"
)

const (
	group      = "readers" // of events
	sendPause  = 100 * time.Millisecond
	sendWindow = 4
	auditPause = 100 * time.Millisecond
)

func queueConfigs(plain bool) []admin.QueueConfig {
	if plain {
		return nil
	}
	const window = admin.Duration(2 * MaxClockJump)
	return []admin.QueueConfig{
		{Name: tasks, Durable: true, ExactlyOnce: true, DedupWindow: window, AckTimeout: admin.Duration(ackWait), MaxDeliveries: 1000},
		// If it dropped repeats, it would hide a result that is forwarded twice.
		{Name: results, Durable: true, Partitions: 2},
		{Name: events, Durable: true, ExactlyOnce: true, DedupWindow: window, Partitions: 4},
	}
}

func (l *Load) startQueues(n *harness.Node) {
	l.t.Helper()
	q := &history.Queues{Tasks: history.Classic{Name: tasks}, Results: l.emptyPartitions(n, results), Events: l.emptyPartitions(n, events)}
	l.history.Queues = q
	for _, via := range []protocol{followingSDK, pinnedSDK} {
		l.produceVia(via, "sender", sendPause, (&sender{queue: tasks, sends: &q.Tasks.Sends}).step)
		l.produceVia(via, "sender", sendPause, (&sender{queue: events, sends: &q.Events.Sends, keyed: true}).step)
		l.consume(via, "taker", newTaker(&q.Tasks).step)
		l.consume(via, "member", newMember(&q.Group).step)
	}
	l.produceVia(overHTTP, "auditor", auditPause, func(c *client) { audit(c, &q.Group) })
}

func (l *Load) describeQueue(n *harness.Node, name string) admin.Queue {
	l.t.Helper()
	return insist[admin.Queue](l.t, n, http.MethodGet, "/v1/queues/"+name, nil)
}

func (l *Load) emptyPartitions(n *harness.Node, name string) history.Partitioned {
	l.t.Helper()
	empty(l.t, n, name)
	return history.Partitioned{Name: name, Base: nextOffsets(l.describeQueue(n, name))}
}

func nextOffsets(q admin.Queue) (offsets []uint64) {
	for _, p := range q.Partitions {
		offsets = append(offsets, p.Next)
	}
	return offsets
}

func positionsOf(q admin.Queue) map[int]uint64 {
	positions := map[int]uint64{}
	if i := slices.IndexFunc(q.Groups, func(g admin.QueueGroup) bool { return g.Name == group }); i >= 0 {
		for _, p := range q.Groups[i].Positions {
			positions[p.Partition] = p.Offset
		}
	}
	return positions
}

// audit reads the group's positions.
func audit(c *client, g *history.Group) {
	var q admin.Queue
	r := c.do(func(ctx context.Context) (err error) {
		q, err = c.api.Queue(ctx, events)
		return err
	})
	if r.Outcome == history.Done {
		record(c.load, &g.Audits, history.Audit{Request: r, Positions: positionsOf(q)})
		c.progress.Add(1)
	}
}

// awaitQueues waits, once nothing is sent, until every task has gone with its result,
// and the group has committed every event.
func (l *Load) awaitQueues(n *harness.Node) {
	l.t.Helper()
	harness.Await(l.t, "the queues to be worked off", func() error {
		if q := l.describeQueue(n, tasks); q.Messages > 0 || q.Outbox.Letters > 0 {
			return fmt.Errorf("a queue is %+v", q)
		}
		q := l.describeQueue(n, events)
		positions := positionsOf(q)
		if slices.ContainsFunc(q.Partitions, func(p admin.QueuePartition) bool { return positions[p.Partition] < p.Next }) {
			return fmt.Errorf("a queue is %+v", q)
		}
		return nil
	})
}

// readQueues asks one node. The trial compares the replicas' digests.
func (l *Load) readQueues(n *harness.Node) {
	l.t.Helper()
	for _, p := range []*history.Partitioned{&l.history.Queues.Results, &l.history.Queues.Events} {
		p.End = nextOffsets(l.describeQueue(n, p.Name))
		harness.Await(l.t, "a reading of "+p.Name, func() (err error) {
			p.Entries, err = readPartitions(n, p)
			return err
		})
	}
}

// readPartitions reads from each partition's base to its end.
func readPartitions(n *harness.Node, p *history.Partitioned) (entries []history.Entry, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	connection, err := sdk.Connect(ctx, "melon://"+n.QueueAddr, sdk.Options{})
	if err != nil {
		return nil, err
	}
	defer connection.Close(ctx)
	starts, unfinished := map[int]uint64{}, map[int]bool{}
	for partition, base := range p.Base {
		if starts[partition] = base; base < p.End[partition] {
			unfinished[partition] = true
		}
	}
	reader, err := connection.Consume(ctx, p.Name, sdk.ConsumeOptions{From: sdk.FromPositions(starts)})
	if err != nil {
		return nil, err
	}
	for len(unfinished) > 0 {
		d, err := reader.Next(ctx)
		if err != nil {
			return nil, fmt.Errorf("short of %v, in the partitions %v: %w", p.End, unfinished, err)
		}
		if entries = append(entries, entryOf(d)); unfinished[d.Partition] && d.Offset+1 >= p.End[d.Partition] {
			delete(unfinished, d.Partition)
		}
	}
	return entries, nil
}
