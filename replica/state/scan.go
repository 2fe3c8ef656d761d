package state

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
	"github.com/flotillamq/flotilla/store"
)

// spareScanSteps is how many subjects a search may look at, beyond as many as there are.
const spareScanSteps = 1 << 17

var errScanTooWide = proto.Errorf(proto.CodeBadRequest, "the filters would search too many subjects: use fewer, or put their wildcards later")

// Scan reads a run of messages.
func (m *Machine) Scan(s proto.Scan) (*proto.Run, error) {
	if s.FromTime != 0 {
		s.From = m.store.SeqAtTime(s.FromTime)
	}
	if s.LastPerSubject {
		return m.scanLasts(s)
	}
	run, err := m.readRun(s, func(yield func(uint64) bool) {
		for ref := range m.store.Scan(s.From, s.Filter) {
			if !yield(ref.Seq) {
				return
			}
		}
	})
	if n := len(run.Messages); n > 0 {
		run.Pending = m.store.Count(run.Messages[n-1].Seq+1, s.Filter)
	}
	return run, err
}

func (m *Machine) scanLasts(s proto.Scan) (*proto.Run, error) {
	upTo := min(cmp.Or(s.UpTo, math.MaxUint64), m.store.Totals().LastSeq)
	if s.UpToTime != 0 {
		upTo = min(upTo, m.store.SeqAtTime(after(s.UpToTime, 1))-1)
	}
	lasts, err := m.findLasts(s.Filter.Patterns(), upTo)
	if err != nil {
		return nil, err
	}
	lasts = slices.DeleteFunc(lasts, func(seq uint64) bool { return seq < s.From })
	slices.Sort(lasts)
	run, err := m.readRun(s, slices.Values(lasts))
	run.Pending, run.UpTo = uint64(len(lasts)-len(run.Messages)), upTo
	return run, err
}

// findLasts returns each matching subject's last sequence. The stream stores nothing
// meanwhile, so all the patterns together get about the time that one may take.
func (m *Machine) findLasts(patterns []string, upTo uint64) (lasts []uint64, err error) {
	steps, seen := m.store.Totals().Subjects+spareScanSteps, map[string]bool{}
	for _, pattern := range patterns {
		searched := pattern
		if len(patterns) > 1 {
			searched = widen(pattern) // so that the subjects which are passed over count too
		}
		for state := range m.store.Subjects(subject.Filter{searched}) {
			if steps--; steps == 0 {
				return nil, errScanTooWide
			}
			if !subject.Match(pattern, state.Subject) || seen[state.Subject] {
				continue
			}
			if seq := m.lastUpTo(state, upTo); seq > 0 {
				lasts, seen[state.Subject] = append(lasts, seq), true
			}
			if len(lasts) > proto.MaxScanSubjects {
				return nil, proto.Errorf(proto.CodeTooManyResults, "more than %d subjects match", proto.MaxScanSubjects)
			}
		}
	}
	return lasts, nil
}

// widen ends a pattern with ">" at its first wildcard. The store looks at every
// subject that the result matches, for either.
func widen(pattern string) string {
	tokens := strings.Split(pattern, ".")
	if i := slices.Index(tokens, "*"); i >= 0 {
		return strings.Join(append(tokens[:i], ">"), ".")
	}
	return pattern
}

// lastUpTo returns zero for none. It bisects, since the store searches only forwards.
func (m *Machine) lastUpTo(state store.SubjectState, upTo uint64) (last uint64) {
	if state.LastSeq <= upTo {
		return state.LastSeq
	}
	// The first try settles a subject that began too late.
	for middle := uint64(1); last < upTo; middle = last + (upTo-last+1)/2 {
		ref, ok := m.store.Next(middle, subject.Filter{state.Subject})
		for ok && ref.Subject != state.Subject { // it has a wildcard
			ref, ok = m.store.Next(ref.Seq+1, subject.Filter{state.Subject})
		}
		if ok && ref.Seq <= upTo {
			last = ref.Seq
		} else {
			upTo = middle - 1
		}
	}
	return last
}

func (m *Machine) readRun(s proto.Scan, seqs iter.Seq[uint64]) (*proto.Run, error) {
	run, size := new(proto.Run), 0
	for seq := range seqs {
		stored, err := m.get(seq)
		if err != nil {
			return run, err
		}
		run.Messages, size = append(run.Messages, stored), size+stored.Message.Size()
		if n := len(run.Messages); n == s.Limit || s.MaxBytes > 0 && size >= s.MaxBytes || size+n*itemBytes >= proto.MaxScanBytes {
			break
		}
	}
	return run, nil
}
