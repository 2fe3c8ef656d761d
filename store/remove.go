package store

import "github.com/flotillamq/flotilla/store/vfs"

// Remove removes a live message, and returns what it was.
func (s *Store) Remove(seq uint64) (Ref, bool) {
	return s.remove(s.locate(seq))
}

// Erase is Remove, and the message's bytes leave the store's files with the
// next checkpoint to begin, or when the exports that are open then have closed.
func (s *Store) Erase(seq uint64) (Ref, bool) {
	at := s.locate(seq)
	if at.found() {
		at.segment.erased = true
		s.erasures++
	}
	return s.remove(at)
}

func (s *Store) remove(at place) (Ref, bool) {
	ref, ok := at.ref()
	if !ok {
		return Ref{}, false
	}
	seg := at.segment
	at.table.rows[at.row].dead = true
	seg.Live--
	seg.LiveBytes -= int64(at.table.length(at.row) - seg.overhead())

	wasFirst := ref.Seq == s.totals.FirstSeq
	if wasFirst {
		s.totals.FirstSeq++
	} else {
		s.removed.Add(ref.Seq)
	}
	if seg.Live == 0 && seg != s.active {
		s.retire(seg)
	} else {
		s.weighWaste(seg)
	}

	// The message is dead by every account now, so tables may be loaded again.
	s.countOut(ref)
	if wasFirst {
		s.findFirst()
	}
	if s.err != nil {
		return Ref{}, false
	}
	return ref, true
}

func (s *Store) countOut(ref Ref) {
	state := s.subjects.edit(ref.Subject)
	switch {
	case state == nil:
		s.failUnlisted(ref.Subject)
	case state.count == 1:
		s.subjects.delete(ref.Subject)
	case !state.remove(ref.Seq):
		previous, _ := s.backward(ref.Seq, literally(ref.Subject), unlimited)
		if !previous.found() {
			s.failUnlisted(ref.Subject)
			return
		}
		state.last = previous.seq()
	}
	t := &s.totals
	t.Messages--
	t.Size -= uint64(ref.Size)
	if ref.HasHeader {
		t.WithHeader--
	}
	t.Subjects = s.subjects.len()
}

func (s *Store) failUnlisted(subject string) {
	s.fail(vfs.Damaged(s.dir.path, "its segments and its subject table disagree about %q", subject))
}

// findFirst moves FirstSeq up to the first live message.
func (s *Store) findFirst() {
	t := &s.totals
	if t.Messages == 0 {
		t.FirstSeq, t.FirstTime = t.LastSeq+1, 0
	} else if first, _ := s.forward(t.FirstSeq, selector{}, unlimited); first.found() {
		r := &first.table.rows[first.row]
		t.FirstSeq, t.FirstTime = r.seq, r.time
	}
}

// Clear removes every message without reading any. Sequences go on.
func (s *Store) Clear() {
	if s.err != nil || s.totals.Messages == 0 {
		return
	}
	for _, seg := range s.segments {
		s.discard(seg)
	}
	s.segments = nil
	s.removed.Clear()
	s.subjects.clear()
	s.totals = Totals{FirstSeq: s.totals.LastSeq + 1, LastSeq: s.totals.LastSeq, LastTime: s.totals.LastTime}
}
