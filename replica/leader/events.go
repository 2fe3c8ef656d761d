package leader

import (
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
)

// announceTerm tells the watchers of the term, once the stream is known to be
// level and has a name. What happened before then shows in its standing.
func (l *Leader) announceTerm() {
	if l.announced || l.lastIndex == 0 || l.flight != nil || l.group.Assignment() == nil {
		return
	}
	var standing []proto.Event
	if l.view(func(m *state.Machine) {
		if m.Revision() > 0 {
			standing = m.Standing()
		}
	}) {
		l.announced = len(standing) > 0
		l.announce(standing...)
	}
}

func (l *Leader) announce(events ...proto.Event) {
	for i := 0; l.announced && i < len(events); i++ {
		l.group.Announce(&events[i])
	}
}

func (l *Leader) announceOutcome(outcome *state.Outcome) {
	l.announce(outcome.Events...)
	if outcome.Posted {
		l.announce(proto.Event{Kind: proto.LettersWaiting})
	}
}
