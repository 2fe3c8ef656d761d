package state

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/tidwall/btree"

	"github.com/flotillamq/flotilla/proto"
)

const (
	maxMailLetters = 256
	maxMailBytes   = 4 << 20
	maxRedrive     = 10_000
	// maxProblemRunes cuts a report short, since it is saved.
	maxProblemRunes = 1024
)

// outbox holds the messages that are on their way to other streams. A letter
// outlives its consumer, but not its message.
type outbox struct {
	last     uint64 // the number of the newest letter
	dropped  uint64
	moving   int // letters of a move task
	problem  string
	byNumber btree.Map[uint64, proto.Letter] // without Prefix, which is their bag's
	bySeq    map[uint64][]uint64             // numbers
	bags     map[string]*bag                 // by consumer; "" for those that are not dead letters
}

// bag sums up one consumer's letters.
type bag struct {
	prefix string
	seqs   seqSet
}

func (o *outbox) holds(seq uint64) bool { return len(o.bySeq[seq]) > 0 }

func (o *outbox) state() proto.OutboxState {
	return proto.OutboxState{Letters: o.byNumber.Len(), Problem: o.problem, Dropped: o.dropped}
}

// of returns the messages that a consumer has here. They must not be modified.
func (o *outbox) of(consumer string) *seqSet {
	if b := o.bags[consumer]; b != nil {
		return &b.seqs
	}
	return &noSeqs
}

var noSeqs seqSet

// add reports false for a message that the letter's consumer has here already.
func (o *outbox) add(l proto.Letter) bool {
	if o.bags == nil {
		o.bags, o.bySeq = map[string]*bag{}, map[uint64][]uint64{}
	}
	if o.bags[l.Consumer] == nil {
		o.bags[l.Consumer] = new(bag)
	}
	b := o.bags[l.Consumer]
	if !b.seqs.CheckedAdd(l.Seq) {
		return false
	}
	b.prefix, l.Prefix = l.Prefix, ""
	if o.byNumber.Set(l.Number, l); l.Reason == proto.Moved {
		o.moving++
	}
	o.bySeq[l.Seq], o.last = append(o.bySeq[l.Seq], l.Number), max(o.last, l.Number)
	return true
}

// clear also frees the maps, which do not shrink by themselves.
func (o *outbox) clear() { *o = outbox{last: o.last, dropped: o.dropped + uint64(o.byNumber.Len())} }

// readdress sends the letters that wait to a consumer's new prefix.
func (o *outbox) readdress(c *proto.ConsumerConfig) {
	if b := o.bags[c.Name]; b != nil && c.DeadLetter != "" {
		b.prefix = c.DeadLetter
	}
}

// from yields the letters from a number on.
func (o *outbox) from(number uint64) iter.Seq[proto.Letter] {
	return func(yield func(proto.Letter) bool) {
		o.byNumber.Ascend(number, func(_ uint64, l proto.Letter) bool {
			l.Prefix = o.bags[l.Consumer].prefix
			return yield(l)
		})
	}
}

func (m *Machine) outboxFull() bool { return m.outbox.byNumber.Len() >= m.bounds.letters }

func (m *Machine) post(l proto.Letter) bool {
	l.Number = m.outbox.last + 1
	added := m.outbox.add(l)
	m.outcome.Posted = m.outcome.Posted || added
	return added
}

func (m *Machine) postDead(c *consumer, seq, deliveries uint64, reason proto.LetterReason) {
	if m.post(proto.Letter{Seq: seq, Reason: reason, Time: m.now, Consumer: c.Config.Name, Prefix: c.Config.DeadLetter, Deliveries: deliveries}) {
		m.outcome.DeadLetters++
	}
}

// postExpired makes a dead letter for each consumer that wants them, and had not
// finished with the message. One whose member holds it gets to give its verdict first.
func (m *Machine) postExpired(seq uint64) {
	if len(m.consumers) == 0 || m.markers.Contains(seq) {
		return
	}
	ref, _ := m.store.Ref(seq)
	owed := slices.DeleteFunc(m.interestedIn(ref.Subject), func(c *consumer) bool { return c.Config.DeadLetter == "" || !m.needs(c, seq) || c.inHand(seq) })
	slices.SortFunc(owed, func(a, b *consumer) int { return cmp.Compare(a.Config.Name, b.Config.Name) })
	for _, c := range owed {
		m.postDead(c, seq, c.deliveriesOf(seq), proto.Expired)
	}
}

func (m *Machine) checkForwards(ack *proto.Ack) *proto.Error {
	switch {
	case len(ack.Forwards) == 0:
		return ack.Refused
	case m.outboxFull():
		return proto.Errorf(proto.CodeThrottled, "the outbox of stream %q is full: retry once some messages have left it", m.config.Name)
	case slices.ContainsFunc(ack.Forwards, func(f proto.Message) bool { return f.Size()+len(proto.ForwardPrefix) > proto.MaxMessageBytes }):
		return errTooLarge
	}
	return m.checkOpen()
}

// forward stores a message that is retired from the start, and so only waits to be sent.
func (m *Machine) forward(message proto.Message) {
	m.meter.received(m.sentSize(&message))
	seq := m.store.Totals().LastSeq + 1
	message.Subject = proto.ForwardPrefix + message.Subject
	for _, c := range m.interestedIn(message.Subject) {
		if c.Config.Relay && seq >= c.Next {
			c.countAhead(seq)
			m.stir(c)
		}
	}
	m.hidden.Add(seq)
	m.keep(&message, m.now, false)
	m.post(proto.Letter{Seq: seq, Reason: proto.Forwarded, Time: m.now})
}

func (m *Machine) redrive(seqs []uint64) (added uint64, err *proto.Error) {
	switch {
	case m.config.Sealed:
		return 0, errSealed
	case m.config.DenyDelete:
		return 0, proto.Errorf(proto.CodeDeleteDenied, "a redrive removes messages, and stream %q denies deletes", m.config.Name)
	case len(seqs) > maxRedrive:
		return 0, proto.Errorf(proto.CodeBadRequest, "a redrive takes at most %d messages at a time", maxRedrive)
	case m.outboxFull():
		return 0, m.atLimit("messages in its outbox", "retry once some have left")
	}
	for _, seq := range seqs {
		if _, live := m.store.Ref(seq); live && !m.retired(seq) && m.post(proto.Letter{Seq: seq, Reason: proto.Redriven, Time: m.now}) {
			added++
		}
	}
	return added, nil
}

// posted lets go of the letters that have arrived.
func (m *Machine) posted(p *proto.Posted) {
	m.outbox.problem = fmt.Sprintf("%.*s", maxProblemRunes, p.Problem)
	for _, number := range p.Numbers {
		l, found := m.takeLetter(number)
		if l.Reason == proto.Moved {
			m.noteMoved()
		}
		switch {
		case !found:
		case l.Reason == proto.Redriven && !m.config.Sealed:
			m.retire(l.Seq, m.remove)
		case m.retired(l.Seq):
			m.retire(l.Seq, m.expire)
		default:
			m.release(l.Seq)
		}
	}
	if m.outbox.byNumber.Len() == 0 {
		m.outbox.problem = ""
	}
}

func (m *Machine) takeLetter(number uint64) (l proto.Letter, found bool) {
	o := &m.outbox
	if l, found = o.byNumber.Delete(number); !found {
		return l, false
	}
	if o.bySeq[l.Seq] = slices.DeleteFunc(o.bySeq[l.Seq], func(n uint64) bool { return n == number }); !o.holds(l.Seq) {
		delete(o.bySeq, l.Seq)
	}
	if l.Reason == proto.Moved {
		o.moving--
	}
	seqs := &o.bags[l.Consumer].seqs
	if seqs.Remove(l.Seq); seqs.IsEmpty() {
		delete(o.bags, l.Consumer)
	}
	if o.byNumber.Len() == 0 {
		o.clear()
	}
	if c := m.consumers[l.Consumer]; c != nil {
		m.stir(c)
	}
	if l.Seq <= m.sparedTo {
		m.unspared.Add(l.Seq)
	}
	return l, true
}

// dropLetters is for a message that a limit or a user has removed.
func (m *Machine) dropLetters(seq uint64) {
	for m.outbox.holds(seq) {
		m.takeLetter(m.outbox.bySeq[seq][0])
		m.outbox.dropped++
	}
}

// Mail reads the outbox from a number on, but for its Sender. It leaves out a letter
// whose message cannot be read, and returns that error with the rest.
func (m *Machine) Mail(from uint64) (mail *proto.Mail, err error) {
	mail, size := new(proto.Mail), 0
	if m.restoring {
		return mail, nil
	}
	mail.Floor, _, _ = m.outbox.byNumber.Min()
	for l := range m.outbox.from(from) {
		if len(mail.Letters) == maxMailLetters || size >= maxMailBytes {
			break
		}
		stored, readErr := m.get(l.Seq)
		if readErr != nil {
			err = readErr
			continue
		}
		mail.Letters, mail.Messages = append(mail.Letters, l), append(mail.Messages, stored.Message)
		size += stored.Message.Size()
	}
	return mail, err
}
