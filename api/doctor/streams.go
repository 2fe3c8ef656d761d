package doctor

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/flotillamq/flotilla/api/topology"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// startUp is how long a new stream has to open its replicas and to elect.
	startUp = 5 * time.Second
	// maxSilence is how long a replica that is behind may leave its leader unanswered.
	maxSilence = 30 * time.Second
	// A consumer at its limit of pending acks is only busy, until they stop coming.
	maxWithoutAck      = 30 * time.Second
	maxWithoutDelivery = 5 * time.Minute
)

func (e *exam) since(t int64) time.Duration { return e.Now.Sub(time.Unix(0, t)) }

func (e *exam) stream(a *proto.Assignment) {
	name := a.Config.Name
	group, answered := e.Groups[a.ID]
	started := e.since(a.Created) >= startUp
	switch {
	case answered:
	case !started && !slices.ContainsFunc(a.Members, func(m proto.MemberID) bool { return !e.Node(m.Node()).Online }):
	case !e.HasQuorum(a):
		e.noQuorum(a)
	case started && e.LeaderOf(a) == "":
		e.alarm(kindNoLeader, "an election takes seconds; if this lasts, read its nodes' logs: "+e.command("stream info", name), "stream %q has no leader", name)
	}
	e.members(a, started)
	if !a.Settled() && e.HasQuorum(a) {
		e.move(a)
	}
	for _, r := range group.Replicas {
		e.lag(a, r)
	}
	for _, c := range e.Consumers[a.ID] {
		e.consumer(&a.Config, c)
	}
	if state := e.States[a.ID]; state != nil {
		e.relay(a, state)
	}
}

func (e *exam) members(a *proto.Assignment, started bool) {
	name := a.Config.Name
	for _, id := range topology.Without(topology.NodesOf(a.Members), topology.NodesOf(a.Joining)) {
		n := e.Node(id)
		switch report, held := n.Reports[a.ID]; {
		case !n.Online || n.Reports == nil: // the node has its own finding
		case report.Lost:
			e.lost(a, n)
		case report.Damage != "":
			e.damaged(a, n)
		case report.Fault != "":
			e.warn(kindReplicaStopped, e.command("stream replace", name, n.Name), "the replica of stream %q on %s has stopped: %s", name, n.Name, report.Fault)
		case !held && started:
			e.warn(kindReplicaMissing, e.command("stream replace", name, n.Name), "node %s does not run its replica of stream %q", n.Name, name)
		}
	}
	for _, id := range topology.NodesOf(a.Lost) {
		if n := e.Node(id); n.Online && !n.Reports[a.ID].Lost {
			e.lost(a, n)
		}
	}
	if have := len(a.Members); have < a.Config.Replicas && !a.Internal() {
		odd := have - 1 + have%2
		e.warn(kindReplicaMissing, "add a node that fits, or: "+e.command("stream scale", name, strconv.Itoa(odd)),
			"stream %q has %d of its %d replicas", name, have, a.Config.Replicas)
	}
}

func (e *exam) lost(a *proto.Assignment, n topology.Node) {
	remedy := "wait: it is rebuilt from the others: " + e.command("stream info", a.Config.Name)
	if !e.HasQuorum(a) {
		remedy = "it is rebuilt once the stream has a quorum: see that finding"
	}
	e.warn(kindReplicaLost, remedy, "the replica of stream %q on %s has lost its log", a.Config.Name, n.Name)
}

func (e *exam) damaged(a *proto.Assignment, n topology.Node) {
	const problem = "the replica of stream %q on %s is damaged: %s"
	name, damage := a.Config.Name, n.Reports[a.ID].Damage
	if len(a.Holders()) > 1 {
		e.warn(kindReplicaDamaged, "it repairs itself from a peer; if this lasts, check the disk, and: "+e.command("stream replace", name, n.Name),
			problem, name, n.Name, damage)
		return
	}
	e.alarm(kindReplicaDamaged, "there is no other copy: delete the damaged messages, or: "+e.command("stream rm", name)+", then flotilla backup restore FILE",
		problem, name, n.Name, damage)
}

func (e *exam) move(a *proto.Assignment) {
	if err := e.Blocked(a); err != nil {
		down := e.Node(e.Down(a, topology.NodesOf(a.Members))[0]).Name
		e.warn(kindMoveStuck, "bring back "+down+", or: "+e.command("stream replace", a.Config.Name, down), "a move is stuck: %v", err)
	}
}

func (e *exam) lag(a *proto.Assignment, r proto.ReplicaInfo) {
	if r.Leaving || r.Joining || !r.Online || !e.Working(a, r.Node) {
		return
	}
	// A replica of a stream that was idle has been silent for long, and may be
	// taking the first new entry just now.
	if stalled := r.Lag > 1 && r.Silent > maxSilence; stalled || !topology.CaughtUp(r) {
		node := e.Node(r.Node).Name
		e.warn(kindReplicaLagging, "if it does not catch up: "+e.command("stream replace", a.Config.Name, node),
			"the replica of stream %q on %s is %s behind", a.Config.Name, node, counted(r.Lag, "entry", "entries"))
	}
}

func (e *exam) consumer(stream *proto.StreamConfig, c *proto.ConsumerInfo) {
	limit := c.Config.MaxAckPending
	switch {
	case c.Pending == 0, c.Config.PauseUntil > e.Now.UnixNano():
	case c.DeadLetters > 0 && limit > 0 && c.AckPending >= limit: // the outbox has its own finding
	case limit > 0 && c.AckPending >= limit:
		if e.since(max(c.AckFloor.Time, c.Created)) >= maxWithoutAck {
			who, _ := e.addressConsumer(stream, c.Config.Name)
			e.warn(kindConsumerStuck, "have its workers acknowledge, or raise max_ack_pending: "+e.command("consumer info", stream.Name, c.Config.Name),
				"%s is at its limit of %s, and %s", who,
				counted(limit, "unacknowledged message", "unacknowledged messages"), counted(c.Pending, "more waits", "more wait"))
		}
	case c.Waiting == 0:
		if idle := e.since(max(c.Delivered.Time, c.Created)); idle >= maxWithoutDelivery {
			who, otherwise := e.addressConsumer(stream, c.Config.Name)
			e.warn(kindConsumerStuck, "start its workers"+otherwise,
				"%s has %s waiting, and has taken none for %s", who, counted(c.Pending, "message", "messages"), idle.Round(time.Second))
		}
	}
}

// addressConsumer names one as its users know it, and says what to do if it is idle. A queue's
// own cannot be removed, and its other groups may still need the messages.
func (e *exam) addressConsumer(stream *proto.StreamConfig, name string) (who, ifIdle string) {
	const unused = ", or if it is no longer used: "
	queue := proto.QueueName(stream.Name)
	switch group, isGroup := proto.ConsumerGroup(name); {
	case !isGroup || !stream.ClassicQueue():
		return fmt.Sprintf("consumer %q of stream %q", name, stream.Name), unused + e.command("consumer rm", stream.Name, name)
	case group == "":
		return fmt.Sprintf("queue %q", queue), ": " + e.command("queue info", queue)
	default:
		return fmt.Sprintf("group %q of queue %q", group, queue), unused + e.command("queue rm", queue, "--group", group)
	}
}
