package mesh

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// introductionLife is long enough for gossip to take over.
	introductionLife = time.Minute
	refusedDelay     = time.Second

	firstLookupDelay = 100 * time.Millisecond
	lastLookupDelay  = 2 * time.Second
	lookupTimeout    = 5 * time.Second
)

// retryDelay is short while an outage is young, so that a restarted node is
// found at once, even one that knows no address itself.
func retryDelay(outage time.Duration) time.Duration {
	switch {
	case outage < time.Second:
		return 25 * time.Millisecond
	case outage < time.Minute:
		return 100 * time.Millisecond
	case outage < time.Hour:
		return time.Second
	}
	return 5 * time.Second
}

// seeker dials every address that may have an unlinked node behind it: join
// entries, peers that are down, and nodes that others have told of.
type seeker struct {
	mesh *Mesh
	wake chan struct{}

	mu       sync.Mutex // taken before Mesh.mu
	resolved map[seed][]string
	gossiped map[proto.NodeID]string
	leads    map[proto.NodeID]lead
	targets  map[string]*target
}

// lead is an address that a peer gave for one of its neighbours.
type lead struct {
	address string
	expires time.Time
}

// target is the history of dialing one address.
type target struct {
	// Who answered last. While that process is linked, dialing would only find it again.
	node proto.NodeID
	life string

	dialing     bool
	outageSince time.Time
	notBefore   time.Time
}

func newSeeker(m *Mesh) *seeker {
	return &seeker{
		mesh:     m,
		wake:     make(chan struct{}, 1),
		resolved: make(map[seed][]string),
		gossiped: make(map[proto.NodeID]string),
		leads:    make(map[proto.NodeID]lead),
		targets:  make(map[string]*target),
	}
}

// update makes a change under the lock, and has the seeker act on it.
func (s *seeker) update(change func()) {
	s.mu.Lock()
	change()
	s.mu.Unlock()
	wake.Poke(s.wake)
}

func (s *seeker) introduce(neighbours map[proto.NodeID]string) {
	expires := time.Now().Add(introductionLife)
	s.update(func() {
		for id, address := range neighbours {
			s.leads[id] = lead{address, expires}
		}
	})
}

func (s *seeker) sighted(id proto.NodeID, address string) {
	s.update(func() { s.gossiped[id] = address })
}

func (s *seeker) lostSight(id proto.NodeID) {
	s.update(func() { delete(s.gossiped, id) })
}

// follow keeps the addresses of a join entry current. A name is looked up for
// as long as the node runs, and most often just after a link has changed.
func (s *seeker) follow(entry seed) {
	if net.ParseIP(entry.host) != nil {
		s.setResolved(entry, []string{entry.host})
		return
	}
	for delay := firstLookupDelay; ; delay = min(2*delay, lastLookupDelay) {
		changed := s.mesh.Changed()
		s.lookUp(entry)
		if !wake.Sleep(s.mesh.ctx, delay) {
			return
		}
		select {
		case <-changed:
			delay = firstLookupDelay
		default:
		}
	}
}

// lookUp keeps the last answer when it fails: the nodes may outlive their DNS.
func (s *seeker) lookUp(entry seed) {
	ctx, cancel := context.WithTimeout(s.mesh.ctx, lookupTimeout)
	defer cancel()
	hosts, err := s.mesh.config.Resolve(ctx, entry.host)
	if err != nil {
		s.mesh.complain("cannot resolve a join entry; still trying", entry.host, withoutSocket(err))
		return
	}
	s.setResolved(entry, hosts)
}

// withoutSocket drops the local port that a failed lookup names, so that its repeats look alike.
func withoutSocket(err error) error {
	lookup, ok := errors.AsType[*net.DNSError](err)
	if !ok {
		return err
	}
	steps := strings.Split(lookup.Err, ": ")
	return &net.DNSError{Name: lookup.Name, Server: lookup.Server, Err: steps[len(steps)-1]}
}

func (s *seeker) setResolved(entry seed, hosts []string) {
	addresses := make([]string, len(hosts))
	for i, host := range hosts {
		addresses[i] = net.JoinHostPort(host, entry.port)
	}
	s.update(func() { s.resolved[entry] = addresses })
}

func (s *seeker) run() {
	for {
		changed := s.mesh.Changed()
		var retry <-chan time.Time
		if next := s.dialDue(time.Now()); !next.IsZero() {
			retry = time.After(time.Until(next))
		}
		select {
		case <-changed:
		case <-s.wake:
		case <-retry:
		case <-s.mesh.ctx.Done():
			return
		}
	}
}

// dialDue starts the attempts that are due, and returns when the next one is.
func (s *seeker) dialDue(now time.Time) (next time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted := s.wanted(now)
	maps.DeleteFunc(s.targets, func(address string, t *target) bool {
		return !t.dialing && !slices.Contains(wanted, address)
	})
	for _, address := range wanted {
		t := s.targets[address]
		if t == nil {
			t = new(target)
			s.targets[address] = t
		}
		switch l := s.mesh.Link(t.node); {
		case t.dialing:
		case l != nil && l.life == t.life:
			t.outageSince = time.Time{}
		case !now.Before(t.notBefore):
			t.dialing = true
			s.mesh.tasks.Go(func() { s.dial(address, t) })
		case next.IsZero() || t.notBefore.Before(next):
			next = t.notBefore
		}
	}
	return next
}

// wanted needs s.mu. It may return an address twice.
func (s *seeker) wanted(now time.Time) []string {
	wanted := s.mesh.missing()
	for _, addresses := range s.resolved {
		wanted = append(wanted, addresses...)
	}
	for id, address := range s.gossiped {
		if !s.mesh.Up(id) {
			wanted = append(wanted, address)
		}
	}
	for id, l := range s.leads {
		if s.mesh.Up(id) || now.After(l.expires) {
			delete(s.leads, id)
		} else {
			wanted = append(wanted, l.address)
		}
	}
	return wanted
}

func (s *seeker) dial(address string, t *target) {
	m := s.mesh
	session, err := m.connect(m.ctx, address, purposeLink, "")
	authenticated := err == nil
	if authenticated {
		err = m.establish(session)
	}
	now := time.Now()
	var outage time.Duration
	s.update(func() {
		if authenticated {
			t.node, t.life = session.peer, session.theirs.Node.Life
		}
		if t.outageSince.IsZero() {
			t.outageSince = now
		}
		outage = now.Sub(t.outageSince)
		t.dialing, t.notBefore = false, now.Add(retryDelay(outage))
		if isRefusal(err) {
			t.notBefore = t.notBefore.Add(refusedDelay)
		}
	})
	switch {
	case err == nil:
		m.gossip.exchange(session.conn.RemoteAddr().String())
	case isRefusal(err):
		m.complain("cannot link to a node", address, err)
	case !authenticated && outage > handshakeTimeout:
		m.complain("cannot reach a node; still trying", address, rootCause(err))
	}
}

// rootCause strips the local port from a network error, so that repeats look alike.
func rootCause(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}
