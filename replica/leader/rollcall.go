package leader

import (
	"cmp"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
)

// A member is there while its pull is. A gateway opens the next within moments, so
// these only have to outlast a change of leader, and a node that is busy.
const (
	graceIfDown      = 2 * time.Second
	graceIfUp        = 5 * time.Second
	rollCallInterval = 250 * time.Millisecond
)

// roll finds the members of a queue whose gateways can no longer say that they have left.
type roll struct {
	absent map[proto.MemberKey]time.Time // since when
	next   time.Time                     // zero while all are known to be there
}

func (r *roll) callSoon(now time.Time) { r.next = earliest(r.next, now.Add(rollCallInterval)) }

// hear takes a join as a sign of life, however long it waits for its entry.
func (r *roll) hear(b *proto.Batch) {
	if b.Command != nil && b.Command.Join != nil {
		delete(r.absent, b.Command.Join.Member)
	}
}

func (l *Leader) callRoll(m *state.Machine, f *flight, now time.Time) {
	present := map[proto.MemberKey]bool{}
	for _, p := range l.pulls.all {
		present[p.Member] = present[p.Member] || p.end == nil
	}
	former := l.roll.absent
	l.roll = roll{absent: map[proto.MemberKey]time.Time{}}
	for key, node := range m.Members() {
		since, grace := cmp.Or(former[key], now), graceIfDown
		if l.mesh.Up(node) {
			grace = graceIfUp
		}
		switch {
		case present[key]:
		case now.Sub(since) >= grace:
			f.entry.Evict = append(f.entry.Evict, key)
		default:
			l.roll.absent[key] = since
			l.roll.callSoon(now)
		}
	}
	slices.Sort(f.entry.Evict)
}
