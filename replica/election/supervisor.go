package election

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/internal/beat"
	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

const (
	firstPause = 4 * time.Millisecond
	lastPause  = time.Second
	// deference is how long a member yields to a better one, which may not be able
	// to reach the voters that this one can.
	deference = time.Second
	// firstCandidacy doubles with every lost election, so that slow disks can finish one.
	firstCandidacy = 300 * time.Millisecond
	lastCandidacy  = 10 * time.Second
	// healthPeriod is how often the node's own disk is checked.
	healthPeriod = 200 * time.Millisecond
)

// Member is a local member of a group. None of its methods may block.
type Member interface {
	Address() raftnet.Address
	// Voters is in order of preference for leadership.
	Voters() []proto.MemberID
	Status() Status
	// PolledBy passes on the status of a member that has no leader, or has news for it.
	PolledBy(proto.MemberID, Status)
	// Follow records a leader, for as long as that link to its node lasts.
	Follow(leader proto.MemberID, term, link uint64)
	// Stand starts an election, unless the term has moved on.
	Stand(term uint64)
	// Withdraw reopens a candidate or leader as a follower, unless the term has moved on.
	Withdraw(term uint64)
	// CheckLeadership has the member withdraw if it leads without a majority or a
	// sound disk.
	CheckLeadership()
}

// Supervisor holds the elections of one node's members. It looks at state, not
// events: Review only says where to look.
type Supervisor struct {
	mesh    *mesh.Mesh
	healthy func() bool
	wake    chan struct{}

	mu      sync.Mutex
	members map[raftnet.Address]Member
	flagged map[Member]struct{}

	unsettled map[Member]*watch // belongs to Run
}

// watch is the supervisor's memory of a member that has no leader.
type watch struct {
	member        Member
	next          time.Time
	pause         time.Duration
	yieldUntil    time.Time
	candidacy     time.Duration
	candidacyEnds time.Time
	candidacyTerm uint64
	saidUnfit     bool // a leader may believe that, and has to hear otherwise
}

// NewSupervisor must be called before the mesh starts. healthy is the state of
// this node's disk.
func NewSupervisor(m *mesh.Mesh, healthy func() bool) *Supervisor {
	s := &Supervisor{
		mesh: m, healthy: healthy, wake: make(chan struct{}, 1),
		members: map[raftnet.Address]Member{}, flagged: map[Member]struct{}{}, unsettled: map[Member]*watch{},
	}
	m.Handle(pollService, s.answerPoll)
	return s
}

// Add starts to supervise a member.
func (s *Supervisor) Add(m Member) {
	s.mu.Lock()
	s.members[m.Address()] = m
	s.mu.Unlock()
	s.Review(m)
}

// Remove undoes Add.
func (s *Supervisor) Remove(m Member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.members, m.Address())
}

// Review has a member looked at soon, because it may have lost its leader.
func (s *Supervisor) Review(m Member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flagged[m] = struct{}{}
	wake.Poke(s.wake)
}

func (s *Supervisor) member(address raftnet.Address) Member {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.members[address]
}

// Run supervises until ctx ends.
func (s *Supervisor) Run(ctx context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	changed, healthy := s.mesh.Changed(), s.healthy()
	for {
		all := false
		select {
		case <-ctx.Done():
			return
		case <-changed:
			changed, all = s.mesh.Changed(), true
		case <-s.wake:
		case <-timer.C:
		}
		if now := s.healthy(); now != healthy {
			healthy, all = now, true
		}
		s.takeFlagged(all)
		s.round(ctx)
		next := time.Now().Add(beat.Until(healthPeriod))
		for _, w := range s.unsettled {
			if w.next.Before(next) {
				next = w.next
			}
		}
		timer.Reset(time.Until(next))
	}
}

func (s *Supervisor) takeFlagged(all bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if all {
		for _, m := range s.members {
			s.flagged[m] = struct{}{}
		}
	}
	for m := range s.flagged {
		if s.unsettled[m] == nil {
			s.unsettled[m] = &watch{member: m, candidacy: firstCandidacy}
		}
		s.unsettled[m].next, s.unsettled[m].pause = time.Time{}, firstPause
	}
	clear(s.flagged)
}

func (s *Supervisor) round(ctx context.Context) {
	now := time.Now()
	var inquiries []*inquiry
	for m, w := range s.unsettled {
		if w.next.After(now) {
			continue
		}
		w.next, w.pause = now.Add(jitter(w.pause)), min(w.pause+w.pause/2, lastPause)
		m.CheckLeadership()
		status := m.Status()
		switch {
		case s.member(m.Address()) != m, status.Role == Leader, w.settled(status):
			delete(s.unsettled, m)
		case status.Role == Candidate:
			w.tendCandidate(status.Term, now)
		default:
			self := m.Address().Member
			inquiries = append(inquiries, &inquiry{
				poll:  poll{self: self, voters: m.Voters(), statuses: map[proto.MemberID]Status{self: status}},
				watch: w, links: map[proto.NodeID]uint64{},
			})
		}
	}
	if len(inquiries) > 0 {
		s.ask(ctx, inquiries)
	}
	for _, in := range inquiries {
		in.conclude(time.Now())
	}
}

// settled reports whether a follower has a leader, and nothing to tell it. One that is
// reluctant goes on polling, so that whoever leads knows the size of its copy.
func (w *watch) settled(s Status) bool {
	return s.Role == Follower && s.Following != "" && !s.Reluctant && !w.saidUnfit
}

// tendCandidate ends a candidacy that has gone on too long. The library would
// wait out its long timer, and ignores a second nomination.
func (w *watch) tendCandidate(term uint64, now time.Time) {
	if w.candidacyTerm != term || w.candidacyEnds.IsZero() {
		w.candidacyTerm, w.candidacyEnds = term, now.Add(jitter(w.candidacy))
	}
	if now.After(w.candidacyEnds) {
		w.member.Withdraw(term)
		w.candidacy, w.candidacyEnds = min(2*w.candidacy, lastCandidacy), time.Time{}
	} else if w.candidacyEnds.Before(w.next) {
		w.next = w.candidacyEnds
	}
}

func (in *inquiry) conclude(now time.Time) {
	w := in.watch
	leader, found := in.leader()
	w.saidUnfit = in.statuses[in.self].Role == Unfit || w.saidUnfit && !found
	if found {
		w.member.Follow(leader, in.statuses[leader].Term, in.links[leader.Node()])
		return
	}
	switch in.decide() {
	case wait:
		w.yieldUntil = time.Time{}
		return
	case yield:
		if w.yieldUntil.IsZero() {
			w.yieldUntil = now.Add(jitter(deference))
		}
		if now.Before(w.yieldUntil) {
			return
		}
	case stand:
	}
	w.yieldUntil = time.Time{}
	w.member.Stand(in.statuses[in.self].Term)
}

// jitter returns between one and two times d.
func jitter(d time.Duration) time.Duration { return d + rand.N(d) }
