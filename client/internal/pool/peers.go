package pool

import (
	"errors"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/client/internal/crew"
	"github.com/flotillamq/flotilla/client/internal/fault"
	"github.com/flotillamq/flotilla/client/internal/link"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

const (
	// headStart is how long a dial runs alone, before another address is tried beside it.
	headStart = 250 * time.Millisecond
	// failureLasts is how long a failed dial says something about an address.
	failureLasts = 15 * time.Second
	// After each refusal in a row an address gets one more refusalPause, up to maxRefusals.
	// A refused login costs the node a password's hash and an audit record.
	refusalPause = time.Second
	maxRefusals  = 5
)

// peer is an address. A node may have two: a seed's, and the one that it advertises.
// The Pool's mutex guards it.
type peer struct {
	address string
	seed    bool
	name    string // empty for a seed that has not answered yet
	offline bool   // as other nodes see it

	conn    *link.Conn
	shunned time.Time // until

	dialing         bool
	dialed, retryAt time.Time
	backoff         crew.Backoff
	refusals        int
	failure         *fault.Error // of the last dial that ended
}

func (at *peer) connected() bool { return at.conn != nil && at.conn.Open() }

func (at *peer) sound() bool { return at.connected() && !at.offline && !at.conn.CutOff() }

func (at *peer) fit(now time.Time) bool { return at.sound() && !now.Before(at.shunned) }

func (at *peer) due(now time.Time) bool {
	return !at.connected() && !at.dialing && !now.Before(at.retryAt)
}

func (p *Pool) connectedTo(node string) *peer {
	for _, at := range p.peers {
		if at.name == node && at.connected() {
			return at
		}
	}
	return nil
}

// dialing reports whether a dial that may lead to the node is under way.
func (p *Pool) dialing(node string) bool {
	return slices.ContainsFunc(p.peers, func(at *peer) bool { return at.dialing && (at.name == node || at.name == "") })
}

// reach dials a node at an address that is known to be its own, or else at a seed that may be.
func (p *Pool) reach(node string, now time.Time) {
	known := func(at *peer) bool { return at.name == node }
	working := func(at *peer) bool { return known(at) && at.failure == nil }
	if slices.ContainsFunc(p.peers, working) {
		p.dialOne(now, known)
	} else {
		p.dialOne(now, func(at *peer) bool { return known(at) || at.name == "" })
	}
}

func (p *Pool) reachAny(now time.Time) {
	p.dialOne(now, func(at *peer) bool { return p.connectedTo(at.name) == nil })
}

// dialOne dials the wanted address that has waited longest, with those of offline nodes last.
func (p *Pool) dialOne(now time.Time, wanted func(*peer) bool) {
	var best *peer
	for _, at := range p.peers {
		switch {
		case !wanted(at):
		case at.dialing && now.Sub(at.dialed) < headStart:
			return
		case !at.due(now):
		case best == nil, best.offline && !at.offline, best.offline == at.offline && at.dialed.Before(best.dialed):
			best = at
		}
	}
	if best == nil {
		return
	}
	expected := best.name
	if best.seed { // it may be a load balancer
		expected = ""
	}
	best.dialed = now
	best.dialing = p.dialer.Crew.Go(func() { p.dial(best, expected) })
}

func (p *Pool) dial(at *peer, expected string) {
	c, err := p.dialer.Dial(p.dialer.Crew.Context(), at.address, expected, p.pushed)
	if err != nil {
		p.dialer.Logger.Debug("cannot connect", "error", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.announce()
	at.dialing, at.failure = false, err
	switch {
	case err != nil && (errors.Is(err, fault.ErrRefused) || err.Code == string(proto.CodeThrottled)):
		at.refusals = min(at.refusals+1, maxRefusals)
		at.retryAt = time.Now().Add(time.Duration(at.refusals)*refusalPause + at.backoff.Next())
	case err != nil:
		at.retryAt = time.Now().Add(at.backoff.Next())
	case slices.Contains(p.peers, at):
		at.conn, at.name, at.offline, at.backoff, at.refusals = c, c.Node, false, 0, 0
		at.retryAt = time.Now().Add(at.backoff.Next()) // for a node that hangs up at once
		p.learn(c)
	default:
		c.Close()
	}
}

func (p *Pool) pushed(c *link.Conn, f queuewire.Frame) error {
	if f.Type == queuewire.TypeNodes {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.learn(c)
		p.announce()
	}
	return nil
}

// learn takes in what a connection's node has said of the cluster.
func (p *Pool) learn(from *link.Conn) {
	i := slices.IndexFunc(p.peers, func(at *peer) bool { return at.conn == from })
	if i < 0 { // dial has yet to adopt it, and will learn then
		return
	}
	if from.Leaving() {
		p.peers[i].conn = nil
		from.Retire()
	}
	// A node that is cut off takes the others for dead, but its list beats none.
	nodes := from.Nodes()
	if len(nodes) == 0 || from.CutOff() && p.nodes != nil {
		return
	}
	p.nodes = nodes
	if p.discover {
		p.adopt(nodes)
	}
	for _, at := range p.peers {
		at.offline = !from.CutOff() && slices.ContainsFunc(nodes, func(n queuewire.Node) bool { return n.Name == at.name && !n.Online })
	}
}

// adopt makes the addresses the seeds' and those of nodes.
func (p *Pool) adopt(nodes []queuewire.Node) {
	p.peers = slices.DeleteFunc(p.peers, func(at *peer) bool {
		gone := !at.seed && !slices.ContainsFunc(nodes, func(n queuewire.Node) bool { return n.Address == at.address })
		if gone && at.conn != nil {
			at.conn.Retire()
		}
		return gone
	})
	for _, n := range nodes {
		i := slices.IndexFunc(p.peers, func(at *peer) bool { return at.address == n.Address })
		if i < 0 {
			p.peers = append(p.peers, &peer{address: n.Address, name: n.Name})
		} else if !p.peers[i].connected() {
			p.peers[i].name = n.Name
		}
	}
}

// failures returns why addresses have lately failed, and whether all have.
func (p *Pool) failures() (failures []*fault.Error, all bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, at := range p.peers {
		if at.failure != nil && time.Since(at.retryAt) < failureLasts {
			failures = append(failures, at.failure)
		}
	}
	return failures, len(failures) == len(p.peers)
}
