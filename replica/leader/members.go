package leader

import (
	"cmp"
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

// superseded ends a pull whose member has gone, or has joined again. Its gateway starts over.
var superseded = proto.PullEnd{Reason: proto.EndCancelled}

// takeHands finds what each member that waits holds.
func (l *Leader) takeHands(r *round) {
	if r.members == 0 {
		return
	}
	for p := range r.waiters() {
		if p.Member == 0 {
			continue
		}
		if p.hand = r.cursor.Hand(p.Member, p.Attempt); p.hand == nil {
			l.endPull(p, superseded)
		}
	}
}

// wantsMore is true of a client that is no member, and so holds nothing.
func (r *round) wantsMore(p *pull) bool {
	return p.hand == nil || p.hand.Held < p.Prefetch && !p.hand.Alone && p != r.draining
}

// serveSuspects gives one to each member that holds nothing. While more remain, the
// member that holds least gets nothing else, or a busy queue would never come to them.
func (l *Leader) serveSuspects(r *round) {
	if !r.cursor.HasSuspects() {
		return
	}
	members := slices.DeleteFunc(slices.Collect(r.waiters()), func(p *pull) bool { return p.hand == nil || p.Prefetch == 0 })
	// One that has hung holds least, and would use up the deliveries of what timed out on it.
	if slices.ContainsFunc(members, func(p *pull) bool { return !p.hand.Hung && p.hasRoom() }) {
		for _, p := range members {
			p.hand.Shunned = p.hand.Hung || !p.hasRoom()
		}
		members = slices.DeleteFunc(members, func(p *pull) bool { return p.hand.Shunned })
	}
	for _, p := range members {
		if p.hand.Held == 0 && r.cursor.HasSuspects() {
			l.serveRun(r, p, 1)
		}
	}
	if len(members) > 0 && r.cursor.HasSuspects() {
		r.draining = slices.MinFunc(members, func(a, b *pull) int {
			return cmp.Or(cmp.Compare(a.hand.Held, b.hand.Held), cmp.Compare(a.serial, b.serial))
		})
	}
}
