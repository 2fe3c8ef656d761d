package store

import "slices"

// A search for a subject's oldest message passes over those of the others, which
// under a limit per subject are about to be asked for too. So it is a sweep, that
// notes them all: each row is then visited a few times, not once for each subject.
const (
	// sweepDepth is how many messages of its own subject a sweep looks for.
	sweepDepth = 16
	// maxNoted is how many are kept for any subject.
	maxNoted = 64
)

// oldestNotes are what sweeps have learnt of one subject. They are never saved.
type oldestNotes struct {
	seqs []uint64 // ascending; some may have been removed since
	end  uint64   // every live message before this is in seqs
}

// OldestOf returns the first live message that has exactly this subject.
func (s *Store) OldestOf(subject string) (Ref, bool) {
	state := s.subjects.get(subject)
	if state == nil {
		return Ref{}, false
	}
	if state.allListed() {
		return s.Ref(state.firstListed())
	}
	for s.err == nil {
		if state.noted() == 0 {
			if s.sweep(state); state.noted() == 0 {
				s.failUnlisted(subject)
				break
			}
		}
		if ref, ok := s.Ref(state.oldest.seqs[0]); ok {
			if ref.Seq != state.floor {
				s.subjects.edit(subject).floor = ref.Seq
			}
			return ref, true
		}
		state.oldest.seqs = slices.Delete(state.oldest.seqs, 0, 1)
	}
	return Ref{}, false
}

// noted drops the notes that the floor has passed, and counts the rest.
func (st *subjectState) noted() int {
	if st.oldest == nil {
		return 0
	}
	passed, _ := slices.BinarySearch(st.oldest.seqs, st.floor)
	st.oldest.seqs = slices.Delete(st.oldest.seqs, 0, passed)
	return len(st.oldest.seqs)
}

// unswept returns where a search for the subject's next unnoted message starts.
func (s *Store) unswept(st *subjectState) uint64 {
	if st.oldest == nil {
		return max(st.floor, s.totals.FirstSeq)
	}
	return max(st.floor, s.totals.FirstSeq, st.oldest.end)
}

// sweep notes at least one message of a subject that has none noted.
func (s *Store) sweep(wanted *subjectState) {
	from, found := s.unswept(wanted), 0
	// If its messages are further apart than this, the next can wait its turn.
	budget := sweepDepth * s.subjects.len()
	for _, t := range s.tablesFrom(from) {
		var states [pageRows]*subjectState
		for _, r := range t.rows[t.search(from):] {
			if budget--; r.dead {
				continue
			}
			if states[r.subject] == nil {
				states[r.subject] = s.subjects.get(t.subjects[r.subject])
			}
			state := states[r.subject]
			if state != nil && s.note(state, from, r.seq) && state == wanted {
				found++
			}
		}
		if found >= sweepDepth || found > 0 && budget <= 0 || t.bounds().lastSeq >= wanted.last {
			return
		}
	}
}

// note keeps a message that a sweep has reached, unless the subject has no need
// or no room, or the sweep began too late to have seen those before it.
func (s *Store) note(st *subjectState, sweptFrom, seq uint64) bool {
	if next := s.unswept(st); st.allListed() || next < sweptFrom || seq < next || st.noted() == maxNoted {
		return false
	}
	if st.oldest == nil {
		st.oldest = new(oldestNotes)
	}
	st.oldest.seqs, st.oldest.end = append(st.oldest.seqs, seq), seq+1
	return true
}
