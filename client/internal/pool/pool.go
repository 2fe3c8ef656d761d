// Package pool knows a cluster's nodes and its queues' leaders, and keeps at most one
// shared connection to each address.
//
// Invariants:
//   - Pick never waits. It dials in the background and offers a detour meanwhile, so a
//     leader that cannot be reached holds up nothing that another node could forward.
//   - Leaders are only hints, since any node serves any request.
//   - The seeds are never forgotten.
//
// It is not for import outside Flotilla, and may change in any release.
package pool

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/client/internal/crew"
	"github.com/flotillamq/flotilla/client/internal/fault"
	"github.com/flotillamq/flotilla/client/internal/link"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

const (
	maxHints = 10_000
	// shunFor is how long a node that has failed a request is the last choice.
	shunFor = 2 * time.Second
	// lookAgain is how often a waiter checks whether a pause between dials is over.
	lookAgain = 25 * time.Millisecond
)

// Pool is safe for concurrent use.
type Pool struct {
	dialer   *link.Dialer
	discover bool

	mu      sync.Mutex
	peers   []*peer
	nodes   []queuewire.Node
	leaders map[string]string // by queue
	changed chan struct{}
}

// New returns a Pool that has not dialled yet. Unless it may discover, it dials only the seeds.
func New(dialer *link.Dialer, seeds []string, discover bool) *Pool {
	p := &Pool{dialer: dialer, discover: discover, leaders: map[string]string{}, changed: make(chan struct{})}
	for _, i := range rand.Perm(len(seeds)) {
		p.peers = append(p.peers, &peer{address: seeds[i], seed: true})
	}
	return p
}

// Start waits for a first connection, until every seed has failed once.
func (p *Pool) Start(ctx context.Context) *fault.Error {
	for {
		changed := p.Changed()
		if p.Pick("", "") != nil {
			return nil
		}
		if failures, all := p.failures(); all {
			return summarize(failures)
		}
		if crew.Sleep(ctx, lookAgain, changed); ctx.Err() != nil {
			return fault.Unavailable("connect: %w", ctx.Err())
		}
	}
}

// Pick returns the best open connection for a queue, or nil if there is none. That is
// its leader's, or else the one to the node at which the caller would like to stay.
func (p *Pool) Pick(queue, stay string) *link.Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	now, leader := time.Now(), p.leaders[queue]
	if at := p.connectedTo(leader); at != nil && at.fit(now) {
		return at.conn
	} else if at == nil && leader != "" {
		p.reach(leader, now)
	}
	if at := p.connectedTo(stay); at != nil && at.sound() {
		return at.conn
	}
	var fallback *peer
	for _, at := range p.peers {
		if at.fit(now) {
			return at.conn
		}
		if at.connected() && (fallback == nil || at.shunned.Before(fallback.shunned)) {
			fallback = at
		}
	}
	if p.reachAny(now); fallback == nil {
		return nil
	}
	return fallback.conn
}

// Await is Pick that waits for a connection. It gives up when ctx ends, and with a
// refusal if every address has just failed, and that is their verdict.
func (p *Pool) Await(ctx context.Context, queue string) (*link.Conn, *fault.Error) {
	for {
		changed := p.Changed()
		if c := p.Pick(queue, ""); c != nil {
			return c, nil
		}
		failures, all := p.failures()
		if refusal := verdict(failures); all && refusal != nil {
			return nil, refusal
		}
		if ctx.Err() != nil {
			return nil, fault.Unavailable("no node can be reached%s", list(failures))
		}
		crew.Sleep(ctx, lookAgain, changed)
	}
}

// AwaitLeader returns the connection to a queue's leader, or nil if no dial brings one before ctx ends.
func (p *Pool) AwaitLeader(ctx context.Context, queue string) *link.Conn {
	for ctx.Err() == nil {
		changed := p.Changed()
		if c := p.Pick(queue, ""); c != nil && c.Node == p.Leader(queue) {
			return c
		}
		p.mu.Lock()
		hopeful := p.changed != changed || p.dialing(p.leaders[queue])
		p.mu.Unlock()
		if !hopeful {
			break
		}
		crew.Sleep(ctx, lookAgain, changed)
	}
	return nil
}

// Changed returns a channel that closes when a dial ends, or the list of nodes changes.
func (p *Pool) Changed() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.changed
}

func (p *Pool) announce() {
	close(p.changed)
	p.changed = make(chan struct{})
}

// Leader returns the node that was last said to lead a queue, if any.
func (p *Pool) Leader(queue string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.leaders[queue]
}

// Hint notes the node that leads a queue.
func (p *Pool) Hint(queue, leader string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.leaders) >= maxHints && p.leaders[queue] == "" {
		for victim := range p.leaders {
			delete(p.leaders, victim)
			break
		}
	}
	p.leaders[queue] = leader
}

// Shun makes a node the last choice for a while.
func (p *Pool) Shun(node string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, at := range p.peers {
		if at.name == node {
			at.shunned = time.Now().Add(shunFor)
		}
	}
}

// Nodes returns the latest list of nodes, which must not be changed.
func (p *Pool) Nodes() []queuewire.Node {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.nodes
}

// verdict returns a refusal if there is no point in waiting for a node that is down. It may
// take a password that the others do not, but a revocation is meant for the whole cluster.
func verdict(failures []*fault.Error) *fault.Error {
	if i := slices.IndexFunc(failures, func(err *fault.Error) bool { return err.Code == string(proto.CodeRevoked) }); i >= 0 {
		return failures[i]
	}
	if slices.ContainsFunc(failures, func(err *fault.Error) bool { return !errors.Is(err, fault.ErrRefused) }) {
		return nil
	}
	return cmp.Or(failures...)
}

// summarize prefers a refusal, which says more than a seed that is down.
func summarize(failures []*fault.Error) *fault.Error {
	for _, err := range failures {
		if errors.Is(err, fault.ErrRefused) || err.Code == string(proto.CodeThrottled) || len(failures) == 1 {
			return err
		}
	}
	return fault.Unavailable("no node can be reached%s", list(failures))
}

func list(failures []*fault.Error) (text string) {
	const most = 5
	for _, err := range failures[:min(most, len(failures))] {
		text += "; " + err.Message
	}
	return text
}
