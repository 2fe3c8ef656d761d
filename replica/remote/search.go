package remote

import (
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/wire"
)

// The first two limits are under the five seconds that clients commonly wait, so
// that they hear the reason.
const (
	// quorumGrace rides out links that are still being made.
	quorumGrace = 500 * time.Millisecond
	// maxLeaderless is several times what an election takes after a freeze.
	maxLeaderless = 4 * time.Second
	// maxSilence bounds the wait for a leader that has taken a request.
	maxSilence = 10 * time.Second

	firstPause = time.Millisecond
	lastPause  = 50 * time.Millisecond
)

// search is one run of failed attempts to reach the leader.
type search struct {
	began      time.Time
	pause      time.Duration
	quorumLost time.Time
	why        string // the quorum is lost
}

func worthRetrying(err *proto.Error) bool {
	return slices.Contains([]proto.Code{
		proto.CodeNotLeader, proto.CodeNoQuorum, proto.CodeBusy, proto.CodeOutcomeUnknown, proto.CodeOutOfOrder,
	}, err.Code)
}

// redirect moves the guess on after a node has failed a request. It returns how
// long to pause before the next attempt, or the reason to give up.
func (s *Stream) redirect(hunt *search, tried proto.NodeID, a *wire.Answer) (time.Duration, *proto.Error) {
	assignment, now := s.client.assignment(s.id), time.Now()
	if assignment == nil {
		return 0, proto.StreamNotFound(s.name)
	}
	if hunt.began.IsZero() {
		hunt.began = now
	}
	next, anyUp := s.nextGuess(assignment, tried, a.Leader)
	if guess := s.guess.Load(); *guess == tried {
		s.guess.CompareAndSwap(guess, &next)
	}
	switch {
	case !anyUp:
		hunt.loseQuorum(now, "none of its replicas can be reached")
	case a.Err.Code == proto.CodeNoQuorum:
		hunt.loseQuorum(now, a.Err.Message)
	case a.Err.Code == proto.CodeNotLeader:
		hunt.quorumLost = time.Time{}
	}
	switch {
	case !hunt.quorumLost.IsZero() && now.Sub(hunt.quorumLost) > quorumGrace:
		return 0, proto.Errorf(proto.CodeUnavailable, "stream %q has no quorum: %s", s.name, hunt.why)
	case now.Sub(hunt.began) > maxLeaderless:
		return 0, proto.Errorf(proto.CodeUnavailable, "stream %q has no leader that takes requests from this node: %s", s.name, a.Err)
	}
	pause := hunt.pause
	hunt.pause = min(max(pause+pause/2, firstPause), lastPause)
	return pause, nil
}

// foundLeader stops the clocks, and keeps the back-off.
func (hunt *search) foundLeader() { *hunt = search{pause: hunt.pause} }

func (hunt *search) loseQuorum(now time.Time, why string) {
	if hunt.why = why; hunt.quorumLost.IsZero() {
		hunt.quorumLost = now
	}
}

// nextGuess follows a hint, or else goes round the members that are up.
func (s *Stream) nextGuess(a *proto.Assignment, tried, hint proto.NodeID) (next proto.NodeID, anyUp bool) {
	if hint != "" && s.client.mesh.Up(hint) {
		return hint, true
	}
	holders := a.Holders()
	at := slices.IndexFunc(holders, func(m proto.MemberID) bool { return m.Node() == tried })
	for step := range len(holders) {
		if node := holders[(at+1+step)%len(holders)].Node(); s.client.mesh.Up(node) {
			return node, true
		}
	}
	return tried, false
}

func (s *Stream) silent() *proto.Error {
	return proto.Errorf(proto.CodeUnavailable, "the leader of stream %q did not answer in time", s.name)
}
