package state

import (
	"cmp"
	"errors"
	"slices"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

// maxRefused is more publishes than a batch can hold.
const maxRefused = 1 << 20

func (m *Machine) publishAll(b *proto.Batch) (receipts []proto.Receipt, err error) {
	if r := b.Refused; r != nil {
		if r.Err == nil || r.Publishes < 0 || r.Publishes > maxRefused || len(b.Publishes) > 0 {
			return nil, errors.New("a batch has a malformed refusal")
		}
		return slices.Repeat([]proto.Receipt{{Err: r.Err}}, r.Publishes), nil
	}
	var p proto.Publish
	for run := []byte(b.Publishes); len(run) > 0; {
		if run, err = p.DecodeNext(run); err != nil {
			return nil, err
		}
		receipts = append(receipts, m.publish(&p))
	}
	return receipts, nil
}

func (m *Machine) publish(p *proto.Publish) proto.Receipt {
	if m.restoring {
		return proto.Receipt{Err: m.config.Unfinished()}
	}
	if seq, seen := m.seen.find(p.ID); seen {
		return proto.Receipt{Seq: seq, Duplicate: true}
	}
	if err := m.checkExpectations(p); err != nil {
		return proto.Receipt{Err: err}
	}
	if err := m.checkLimits(&p.Message); err != nil {
		return proto.Receipt{Err: err}
	}
	if err := m.checkBounds(&p.Message); err != nil {
		return proto.Receipt{Err: err}
	}
	seq := m.append(&p.Message)
	m.lastID = p.ID
	if p.ID != "" && m.config.DuplicateWindow > 0 {
		m.seen.add(proto.RecentID{ID: p.ID, Seq: seq, Time: m.now})
	}
	return proto.Receipt{Seq: seq}
}

func (m *Machine) append(message *proto.Message) (seq uint64) {
	seq = m.store.Totals().LastSeq + 1
	wanted := false
	for _, c := range m.interestedIn(message.Subject) {
		if c.notice(seq) {
			wanted = true
			m.stir(c)
		}
	}
	if !wanted && m.config.Retention == proto.RetainInterest {
		return m.store.Skip(m.now)
	}
	m.store.Append(message, m.now)
	m.countSubject(message.Subject)
	m.trimSubject(message.Subject)
	m.trimStream()
	return seq
}

func (m *Machine) checkExpectations(p *proto.Publish) *proto.Error {
	if p.ExpectSubjectSeq != nil {
		last, _ := m.store.Last(subject.Filter{cmp.Or(p.ExpectSubject, p.Subject)})
		if last.Seq != *p.ExpectSubjectSeq {
			return wrongLastSequence(last.Seq)
		}
	}
	if p.ExpectLastSeq != nil {
		if last := m.store.Totals().LastSeq; last != *p.ExpectLastSeq {
			return wrongLastSequence(last)
		}
	}
	if p.ExpectLastID != "" && p.ExpectLastID != m.lastID {
		// The id is cut short, since every such receipt is saved until it is confirmed.
		return proto.Errorf(proto.CodeWrongLastID, "wrong last msg ID: %.128s", m.lastID)
	}
	return nil
}

func wrongLastSequence(actual uint64) *proto.Error {
	return proto.Errorf(proto.CodeWrongLastSequence, "wrong last sequence: %d", actual)
}

func (m *Machine) checkLimits(message *proto.Message) *proto.Error {
	charge := m.charge(uint64(message.Size()), len(message.Header) > 0)
	switch {
	case message.OrderKey != "" || message.NotBefore != 0 || message.TTL != 0:
		return proto.Errorf(proto.CodeUnsupported, "ordering keys, delayed delivery and per-message expiry are not supported")
	case exceeds(uint64(len(message.Header)+len(message.Body)), m.config.MaxMessageSize):
		return proto.Errorf(proto.CodeMessageTooLarge, "message size exceeds maximum allowed")
	case exceeds(charge, m.config.MaxBytes):
		// Even under discard old: it would evict everything, and then itself.
		return errMaxBytes
	case m.config.DiscardNew:
		return m.checkRoom(message.Subject, charge)
	}
	return nil
}

var (
	errMaxBytes      = proto.Errorf(proto.CodeMaxBytes, "maximum bytes exceeded")
	errMaxMessages   = proto.Errorf(proto.CodeMaxMessages, "maximum messages exceeded")
	errMaxPerSubject = proto.Errorf(proto.CodeMaxPerSubject, "maximum messages per subject exceeded")
)

// checkRoom refuses a message that would push another out, except the one that
// it replaces under the limit per subject.
func (m *Machine) checkRoom(subj string, charge uint64) *proto.Error {
	messages, bytes := m.store.Totals().Messages+1, m.bytes()+charge
	if m.config.MaxPerSubject > 0 && m.store.SubjectCount(subj) >= m.config.MaxPerSubject {
		if m.config.DiscardNewPerSubject {
			return errMaxPerSubject
		}
		oldest, _ := m.store.OldestOf(subj)
		messages, bytes = messages-1, bytes-m.charge(uint64(oldest.Size), oldest.HasHeader)
	}
	switch {
	case exceeds(messages, m.config.MaxMessages):
		return errMaxMessages
	case exceeds(bytes, m.config.MaxBytes):
		return errMaxBytes
	}
	return nil
}

func (m *Machine) charge(size uint64, hasHeader bool) uint64 {
	if hasHeader {
		return m.config.Charge(1, size, 1)
	}
	return m.config.Charge(1, size, 0)
}

func (m *Machine) bytes() uint64 {
	totals := m.store.Totals()
	return m.config.Charge(totals.Messages, totals.Size, totals.WithHeader)
}

func exceeds(value, limit uint64) bool { return limit > 0 && value > limit }
