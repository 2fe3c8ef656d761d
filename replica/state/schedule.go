package state

import (
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

const (
	// A plan fires this many schedules at most, or as many as bring it to so many bytes.
	maxFirings     = 1024
	maxFiringBytes = 1 << 20
	// refirePause follows a firing that could not be read or stored.
	refirePause = 5 * time.Second
)

func (m *Machine) firing() bool { return m.config.AllowSchedules && !m.frozen() }

// Firings plans what the schedules that are due by now publish, and returns about
// how many bytes that is. The plan holds even with an error, which is about a
// schedule that it puts off.
func (m *Machine) Firings(now int64) (plan []proto.Firing, size int, err error) {
	if !m.firing() || m.schedules.first().at > now {
		return nil, 0, nil
	}
	for due := range m.schedules.all() {
		if due.at > now || len(plan) == maxFirings || size >= maxFiringBytes {
			break
		}
		f, readErr := m.planFiring(due, now)
		if readErr != nil {
			f.Publish, f.Next, err = nil, after(now, refirePause), readErr
		}
		if plan = append(plan, f); f.Publish != nil {
			size += f.Publish.Weight()
		}
	}
	return plan, size, err
}

func (m *Machine) planFiring(due timer, now int64) (f proto.Firing, err error) {
	f = proto.Firing{Seq: due.seq, Due: due.at}
	schedule, err := m.get(due.seq)
	if err != nil {
		return f, err
	}
	last := func(subj string) (message *proto.Message) {
		message, err = m.lastOf(subj)
		return message
	}
	f.Publish, f.Next = jsrules.Fire(&schedule, due.at, now, last, &m.config)
	return f, err
}

// fire publishes and moves the schedule on in one step, so it fires once.
func (m *Machine) fire(f proto.Firing) {
	if !m.schedules.take(timer{f.Due, f.Seq}) {
		return
	}
	if f.Publish != nil && m.publish(f.Publish, trial{}).Err != nil && f.Next == 0 {
		f.Next = after(m.now, refirePause)
	}
	if _, live := m.store.Ref(f.Seq); live && f.Next != 0 {
		m.schedules.add(f.Seq, max(f.Next, m.now+1))
	} else {
		m.retire(f.Seq, m.remove)
	}
}

func (m *Machine) checkCancels(subj string) *proto.Error {
	if last := m.lastSeqOf(subj); last != 0 && !m.schedules.has(last) {
		return proto.Errorf(proto.CodeNotASchedule, "the last message of %.200q is not a schedule", subj)
	}
	return nil
}
