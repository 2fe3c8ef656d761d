package state

import (
	"maps"
	"slices"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

// trial is what the earlier publishes of an atomic run will have done. A run is
// checked whole before any of it is stored, since the store cannot take a message back.
// The zero trial is that of a publish on its own.
type trial struct {
	copied   bool   // another stream has accepted it, so its publisher can no longer be told
	messages uint64 // that they add, as far as DiscardNew is concerned
	bytes    int64
	written  map[string]uint64         // by subject
	last     map[string]*proto.Message // of each subject
	ids      map[string]bool
}

func (t *trial) begun() bool { return len(t.written) > 0 }

func (t *trial) wrote(pattern string) bool {
	if !t.begun() || subject.Literal(pattern) {
		return t.written[pattern] > 0
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(t.written)), func(subj string) bool { return subject.Match(pattern, subj) })
}

// publishTogether stores all of a run, or gives each publish the same refusal.
func (m *Machine) publishTogether(run []proto.Publish) []proto.Receipt {
	sizes := make([]int, len(run))
	for i := range run {
		sizes[i] = m.sentSize(&run[i].Message)
	}
	totals, err := m.try(run)
	if err != nil {
		return slices.Repeat([]proto.Receipt{{Err: err}}, len(run))
	}
	receipts := make([]proto.Receipt, len(run))
	for i := range run {
		receipts[i] = proto.Receipt{Seq: m.commit(&run[i]), Total: totals[i]}
		m.meterPublish(&run[i], sizes[i], &receipts[i])
	}
	return receipts
}

func (m *Machine) try(run []proto.Publish) (totals []string, err *proto.Error) {
	switch err := m.checkOpen(); {
	case err != nil:
		return nil, err
	case !m.config.AllowAtomic:
		return nil, proto.Errorf(proto.CodeAtomicDisabled, "atomic publish is disabled")
	case run[len(run)-1].More:
		return nil, proto.Errorf(proto.CodeBadRequest, "an atomic publish has no end")
	}
	t := &trial{written: map[string]uint64{}, last: map[string]*proto.Message{}, ids: map[string]bool{}}
	totals = make([]string, len(run))
	for i := range run {
		p := &run[i]
		if _, repeated := m.repeats(p); repeated || p.ID != "" && t.ids[p.ID] {
			return nil, proto.Errorf(proto.CodeAtomicDuplicate, "atomic publish batch contains duplicate message id")
		}
		if totals[i], err = m.prepare(p, t); err != nil {
			return nil, err
		}
		t.written[p.Subject]++
		t.last[p.Subject], t.ids[p.ID] = &p.Message, true
	}
	return totals, nil
}
