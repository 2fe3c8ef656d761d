package state

import (
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

// followSources gives each of the configuration's origins a state, and keeps no other.
func (m *Machine) followSources() {
	old := m.sources
	m.sources = nil
	for _, origin := range m.config.Origins() {
		state := proto.SourceState{Key: origin.Key()}
		if kept := findSource(old, state.Key); kept != nil {
			state = *kept
		}
		m.sources = append(m.sources, state)
	}
}

func findSource(all []proto.SourceState, key string) *proto.SourceState {
	if i := slices.IndexFunc(all, func(s proto.SourceState) bool { return s.Key == key }); i >= 0 {
		return &all[i]
	}
	return nil
}

// ingest stores copies and moves the source's position in one step, so each is
// stored once, whichever leaders send it.
func (m *Machine) ingest(in *proto.Ingest) *proto.Error {
	s := findSource(m.sources, in.Source)
	if s == nil {
		return proto.Errorf(proto.CodeConflict, "stream %q no longer has that source", m.config.Name)
	}
	if len(in.Copies) > 0 {
		if err := m.storeCopies(s, in); err != nil {
			return err
		}
	}
	// A problem dates the last contact: until it was reported, the source worked.
	if in.Problem == nil || s.Problem == nil && s.Contact != 0 {
		s.Contact = m.now
	}
	s.Lag, s.Problem = in.Lag, in.Problem
	return nil
}

func (m *Machine) storeCopies(s *proto.SourceState, in *proto.Ingest) *proto.Error {
	reached := s.Seq
	if s.Origin != 0 && s.Origin != in.Origin {
		reached = 0
	}
	if m.config.Mirror != nil {
		reached = max(reached, m.store.Totals().LastSeq)
	}
	if in.Origin < s.Origin || in.After > reached {
		return proto.Errorf(proto.CodeConflict, "the copies do not follow those that stream %q has", m.config.Name)
	}
	for i := range in.Copies {
		if c := &in.Copies[i]; c.Seq > reached {
			if err := m.storeCopy(c); err != nil {
				return err
			}
			reached, s.Origin, s.Seq = c.Seq, in.Origin, c.Seq
		}
	}
	return nil
}

func (m *Machine) storeCopy(c *proto.Copy) *proto.Error {
	switch {
	case m.config.Mirror == nil:
		return m.publish(&c.Publish, trial{copied: true}).Err
	case m.config.Sealed:
		return errSealed
	case !proto.Plausible(c.Seq, c.Time):
		return proto.Errorf(proto.CodeBadRequest, "message %d has an impossible place in its stream", c.Seq)
	}
	if _, err := m.prepare(&c.Publish, &trial{copied: true}); err != nil {
		return err
	}
	m.now = max(m.now, c.Time) // no stored time may lie in the stream's future
	m.store.SkipTo(c.Seq-1, c.Time)
	m.append(&c.Publish, c.Time)
	return nil
}
