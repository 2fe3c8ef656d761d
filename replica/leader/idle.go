package leader

import (
	"slices"
	"time"

	"github.com/flotillamq/flotilla/replica/state"
)

// reapGrain spaces out the searches for idle consumers, which visit them all.
const reapGrain = 100 * time.Millisecond

// reapIdle drops the consumers that have passed their idle limit. Pulls are not
// in the log, so a new leader gives every consumer its full time again.
func (l *Leader) reapIdle(m *state.Machine, f *flight, now time.Time) {
	l.nextReap = time.Time{}
	for c := range m.Perishables() {
		limit := m.ConsumerConfig(c.Name).IdleLimit
		idle := time.Duration(f.entry.Time - max(c.BusyUntil, l.since))
		if q := l.pulls.queues[c.Name]; q != nil {
			idle = min(idle, q.idleFor(now))
		}
		wait := limit
		switch {
		case idle < limit:
			wait -= max(idle, 0)
		case c.ID == 0:
			f.entry.DropIdle = append(f.entry.DropIdle, c.Name)
		default:
			l.group.DropDurable(c.Name, c.ID)
		}
		l.nextReap = earliest(l.nextReap, now.Add(min(max(wait, reapGrain), time.Hour)))
	}
	slices.Sort(f.entry.DropIdle)
}
