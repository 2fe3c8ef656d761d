package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
	"github.com/flotillamq/flotilla/store"
)

const (
	maxMoves = 10 // that are remembered
	// maxMoving bounds a task's letters in the outbox, which go on after it is cancelled.
	maxMoving = 256
	// moveBurst is how much of its rate a task may save up.
	moveBurst = 100 * time.Millisecond
)

// A move is carried out by Apply itself, as the stream's clock advances. So it needs no
// worker, and no change of leader disturbs it. Only the newest can be under way.
type move struct {
	Task proto.MoveTask `cbor:"1,keyasint"`
	// It has yet to look at the sequences from Next to UpTo.
	Next   uint64 `cbor:"2,keyasint"`
	UpTo   uint64 `cbor:"3,keyasint"`
	NextAt int64  `cbor:"4,keyasint"`
}

// activeMove returns nil if none is running, or being cancelled.
func (m *Machine) activeMove() *move {
	if moves := m.leasing.Moves; len(moves) > 0 && (moves[0].Task.Status == proto.MoveRunning || moves[0].Task.Status == proto.MoveCancelling) {
		return &moves[0]
	}
	return nil
}

func (m *Machine) startMove(task proto.MoveTask) (*proto.MoveTask, *proto.Error) {
	c := m.consumers[proto.QueueConsumer]
	switch {
	case c == nil || !m.dealsByLane(c) || task.Rate < 0 || task.Rate > proto.MaxMoveRate || task.ID == "":
		return nil, proto.Errorf(proto.CodeBadRequest, "a move needs a leased queue, an id, and a rate of at most %d messages a second", proto.MaxMoveRate)
	case m.config.Sealed:
		return nil, errSealed
	case m.activeMove() != nil || m.outbox.moving > 0:
		return nil, proto.Errorf(proto.CodeConflict, "queue %q already has a move task under way", proto.QueueName(m.config.Name))
	}
	task = proto.MoveTask{ID: task.ID, To: task.To, Rate: task.Rate, Status: proto.MoveRunning, Started: m.now, Total: c.waiting()}
	older := m.leasing.Moves[:min(len(m.leasing.Moves), maxMoves-1)]
	m.leasing.Moves = append([]move{{Task: task, Next: 1, UpTo: m.store.Totals().LastSeq, NextAt: m.now}}, older...)
	return &task, nil
}

func (m *Machine) cancelMove(id string) (*proto.MoveTask, *proto.Error) {
	mv := m.activeMove()
	if mv == nil || mv.Task.ID != id || mv.Task.Status != proto.MoveRunning {
		return nil, proto.Errorf(proto.CodeMoveNotFound, "queue %q has no such move task that is running", proto.QueueName(m.config.Name))
	}
	mv.Task.Status = proto.MoveCancelling
	return new(mv.Task), nil
}

// nextMoveAt is when the move would put its next letter in the outbox.
func (m *Machine) nextMoveAt() int64 {
	mv := m.activeMove()
	if mv == nil || mv.Task.Status != proto.MoveRunning || mv.Next > mv.UpTo || m.outbox.moving >= maxMoving || m.outboxFull() || m.frozen() {
		return never
	}
	return mv.NextAt
}

func (m *Machine) advanceMove() {
	mv, c := m.activeMove(), m.consumers[proto.QueueConsumer]
	if mv == nil || c == nil {
		return
	}
	mv.NextAt = max(mv.NextAt, m.now-int64(moveBurst))
	for m.nextMoveAt() <= m.now {
		ref, ok := m.nextOutside(&m.hidden, mv.Next, nil)
		if !ok || ref.Seq > mv.UpTo {
			mv.Next = mv.UpTo + 1
		} else if mv.Next = ref.Seq + 1; !m.outbox.holds(ref.Seq) && !m.heldBack(c, ref) && m.takeAway(c, ref) {
			m.post(proto.Letter{Seq: ref.Seq, Reason: proto.Moved, Time: m.now, To: mv.Task.To})
			mv.NextAt += int64(time.Second) / int64(cmp.Or(mv.Task.Rate, proto.MaxMoveRate))
		}
	}
	switch {
	case m.outbox.moving > 0:
	case mv.Task.Status == proto.MoveCancelling:
		mv.Task.Status = proto.MoveCancelled
	case mv.Next > mv.UpTo:
		mv.Task.Status = proto.MoveCompleted
	}
}

// heldBack reports whether an earlier message of its FIFO group stays behind.
func (m *Machine) heldBack(c *consumer, ref store.Ref) bool {
	if !m.config.Leased().FIFO {
		return false
	}
	for earlier := range m.store.Scan(0, subject.Filter{ref.Subject}) {
		if earlier.Seq >= ref.Seq || m.needs(c, earlier.Seq) {
			return earlier.Seq < ref.Seq
		}
	}
	return false
}

// takeAway has the consumer finish with a message, if it could have been sent that.
func (m *Machine) takeAway(c *consumer, ref store.Ref) bool {
	if a, pending := c.pending.Get(ref.Seq); pending {
		return a.deadline == due && m.untrack(c, ref.Seq)
	}
	if ref.Seq < c.Next && !c.backlog.CheckedRemove(ref.Seq) {
		return false
	}
	m.passOver(c, ref.Seq)
	c.Next, c.unread = max(c.Next, ref.Seq+1), c.unread-1
	m.withdraw(c, ref)
	m.stir(c)
	return true
}

func (m *Machine) noteMoved() {
	if len(m.leasing.Moves) > 0 { // a restore brings the letters back, but not their task
		m.leasing.Moves[0].Task.Moved++
	}
}

func (m *Machine) unsend(p *proto.Posted) {
	c := m.consumers[proto.QueueConsumer]
	for _, number := range p.Numbers {
		if l, found := m.outbox.byNumber.Get(number); !found || l.Reason != proto.Moved || c == nil {
			continue
		}
		m.recall(c, number)
		if mv := m.activeMove(); mv != nil {
			mv.Task.Status, mv.Task.Failure = proto.MoveFailed, fmt.Sprintf("%.*s", maxProblemRunes, p.Problem)
		}
	}
}

// recall takes a letter out of the outbox, and gives its message back to the consumer.
func (m *Machine) recall(c *consumer, number uint64) {
	if l, _ := m.takeLetter(number); m.retired(l.Seq) {
		m.retire(l.Seq, m.expire)
	} else if !m.needs(c, l.Seq) {
		m.putInBacklog(c, l.Seq)
	}
}

// recallDead is for a leased queue that no longer has a dead-letter queue. Nobody would
// create the one that its letters may be waiting for.
func (m *Machine) recallDead(c *consumer) {
	for _, l := range slices.Collect(m.outbox.from(0)) {
		if l.Consumer == c.Config.Name {
			m.recall(c, l.Number)
		}
	}
}
