// Package election decides when a stream's group holds an election, and who
// stands. Raft alone decides who wins, so a mistake here costs time, never data.
//
// The groups' own timers are too long to matter. Instead, one Supervisor on each
// node watches the mesh. A member that lacks a working leader polls the others,
// and stands only if a majority lacks one too and would vote for it. That poll
// does the job of a pre-vote: a member that is cut off never raises its term.
//
// It is not for import outside Flotilla, and may change in any release.
package election

import (
	"cmp"

	"github.com/flotillamq/flotilla/proto"
)

// Role is what a member is doing.
type Role uint8

// The roles. Their numbers cross the network.
const (
	Absent    Role = iota // its node is up, but has not made it yet
	Closed                // it is being reopened, or is receiving a checkpoint
	Unfit                 // it is quarantined, or its disk has failed
	Follower              // with or without a leader
	Candidate             // it stands
	Leader                // it leads
)

// Status is a member's answer to a poll.
type Status struct {
	Role      Role   `cbor:"1,keyasint,omitempty"`
	Term      uint64 `cbor:"2,keyasint,omitempty"`
	LastIndex uint64 `cbor:"3,keyasint,omitempty"`
	LastTerm  uint64 `cbor:"4,keyasint,omitempty"`
	// Following is the working leader of a follower that has one.
	Following proto.MemberID `cbor:"5,keyasint,omitempty"`
	// Reluctant members are damaged, short of disk or shutting down. They lead as a last resort.
	Reluctant bool `cbor:"6,keyasint,omitempty"`
	// Bytes is the size of its copy of the stream. It is for the leader, and decides no election.
	Bytes uint64 `cbor:"7,keyasint,omitempty"`
}

func (s Status) leaderless() bool {
	return s.Following == "" && (s.Role == Follower || s.Role == Candidate)
}

func (s Status) compareLogs(other Status) int {
	return cmp.Or(cmp.Compare(s.LastTerm, other.LastTerm), cmp.Compare(s.LastIndex, other.LastIndex))
}

// poll is what one member has learnt of its group.
type poll struct {
	self     proto.MemberID
	voters   []proto.MemberID          // in order of preference
	statuses map[proto.MemberID]Status // of those that answered, self included
}

type verdict uint8

const (
	wait  verdict = iota // it could not win
	yield                // it could win, but another should stand
	stand
)

// leader returns the member that says it leads, unless self knows a later term.
func (p *poll) leader() (proto.MemberID, bool) {
	for _, m := range p.voters {
		if s := p.statuses[m]; m != p.self && s.Role == Leader && s.Term >= p.statuses[p.self].Term {
			return m, true
		}
	}
	return "", false
}

func (p *poll) decide() verdict {
	if !p.couldWin(p.self) {
		return wait
	}
	own, preferred := p.statuses[p.self], true
	for rank, m := range p.voters {
		other, answered := p.statuses[m]
		switch {
		case m == p.self:
			preferred = false
		case !answered:
		case other.Role == Candidate && other.leaderless():
			return yield
		case other.Role == Absent && rank == 0 && own.LastIndex <= 1:
			return yield // a new stream starts under the leader that placement chose
		case p.couldWin(m) && outranks(other, own, preferred):
			return yield
		}
	}
	return stand
}

func outranks(a, b Status, aPreferred bool) bool {
	if a.Reluctant != b.Reluctant {
		return b.Reluctant
	}
	order := a.compareLogs(b)
	return order > 0 || order == 0 && aPreferred
}

// couldWin reports whether a majority lacks a leader and has no better log than m.
func (p *poll) couldWin(m proto.MemberID) bool {
	votes, isVoter := 0, false
	for _, voter := range p.voters {
		isVoter = isVoter || voter == m
		if s := p.statuses[voter]; s.leaderless() && s.compareLogs(p.statuses[m]) <= 0 {
			votes++
		}
	}
	return isVoter && p.statuses[m].leaderless() && votes > len(p.voters)/2
}
