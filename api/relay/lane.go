package relay

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/flotillamq/flotilla/proto"
)

const (
	// maxPageWait keeps a stream that is stuck from keeping one of the node's pages.
	maxPageWait = 2 * time.Second
	// unroutedPause is how often letters that have no target are read while the map
	// stays the same. Only their removal can be found that way.
	unroutedPause = 30 * time.Second
)

// lane ships an outbox's letters to one target, in order.
type lane struct {
	*outbox
	target string // a stream's name, or empty for the letters that have none
	// blocked says that the target refuses every letter, and so is offered one at a time.
	blocked bool

	// The outbox's mu guards these.
	waiting roaring64.Bitmap
	problem string
}

// shipment is the letters of one page that were offered to the target.
type shipment struct {
	count    int
	outcomes chan outcome
	upTo     uint64 // the last number that was dealt with
	// unsent has the moved letters that have no target, and why the first has none.
	unsent proto.Posted
}

type outcome struct {
	number  uint64
	err     *proto.Error
	outsize bool
}

func (l *lane) run() {
	defer l.wake() // to look for letters that were left out
	var retry backoff
	for last, open := l.last(); open; last, open = l.last() {
		changed := l.streams.Changed()
		refusal, err := l.pass(last)
		if err == nil {
			l.setProblem(refusal)
			err = l.post(l, nil)
		}
		if err == nil && refusal == nil {
			retry = 0
			continue
		}
		retry.wait(l.ctx)
		if err == nil && l.target == "" {
			l.awaitRoute(changed)
		}
	}
}

func (l *lane) awaitRoute(mapChanged <-chan struct{}) {
	select {
	case <-mapChanged:
	case <-l.readdressed:
	case <-time.After(unroutedPause):
	case <-l.ctx.Done():
	}
}

// pass offers the letters up to last, unless the target turns out to be blocked. It
// returns the target's first refusal, or in err a failure of the outbox's own stream.
func (l *lane) pass(last uint64) (refusal *proto.Error, err error) {
	for from := l.next(0); from <= last; {
		var s shipment
		mapChanged := l.streams.Changed()
		if err := l.read(from, func(mail *proto.Mail) { s = l.ship(mail, from, last) }); err != nil {
			return nil, err
		}
		arrived, refused, err := l.collect(s)
		if err == nil && len(s.unsent.Numbers) > 0 {
			err = l.unsend(&s.unsent, mapChanged)
		}
		if err != nil {
			return nil, err
		}
		refusal = cmp.Or(refusal, refused)
		if len(arrived) > 0 {
			if err := l.post(l, arrived); err != nil {
				return nil, err
			}
		}
		if l.blocked {
			return refused, nil
		}
		from = l.next(s.upTo + 1)
	}
	return refusal, nil
}

// ship publishes the lane's letters in a page that starts at from, without waiting for them.
func (l *lane) ship(mail *proto.Mail, from, last uint64) shipment {
	s := shipment{outcomes: make(chan outcome, len(mail.Letters)), upTo: from - 1}
	if len(mail.Letters) == 0 {
		l.forgetBetween(from, last+1)
		s.upTo = last
	}
	ctx, cancel := context.WithTimeout(l.ctx, maxPageWait)
	defer cancel()
	for i, letter := range mail.Letters {
		if s.count > 0 && (l.blocked || ctx.Err() != nil) {
			break
		}
		l.forgetBetween(s.upTo+1, letter.Number) // they are no longer there
		s.upTo = letter.Number
		if !l.holds(letter.Number) {
			continue
		}
		e := l.address(mail, i)
		if e.targetName() != l.target {
			l.forget(letter.Number)
			l.queue(e.targetName(), &letter)
			continue
		}
		s.count++
		outsize := e.outsize()
		done := func(r proto.Receipt) { s.outcomes <- outcome{letter.Number, r.Err, outsize} }
		if e.err != nil && letter.Reason == proto.Moved {
			s.unsent = proto.Posted{Numbers: append(s.unsent.Numbers, letter.Number), Problem: cmp.Or(s.unsent.Problem, e.err.Message)}
		}
		if e.err != nil {
			done(proto.Receipt{Err: e.err})
		} else {
			l.reach(e.target).Publish(ctx, &e.publish, done)
		}
	}
	return s
}

// unsend gives letters back to their queue, unless the map that had no target for them was
// behind. Those that an earlier try did deliver went with their target.
func (l *lane) unsend(letters *proto.Posted, mapChanged <-chan struct{}) error {
	own, err := l.own(l.ctx)
	if err == nil {
		err = l.streams.CatchUp(l.ctx)
	}
	select {
	case <-mapChanged:
		return err
	default:
	}
	if err == nil {
		_, err = own.Execute(l.ctx, proto.Command{Unsend: letters})
	}
	if err == nil {
		l.forget(letters.Numbers...)
	}
	return err
}

// collect waits for a shipment's outcomes, and finds whether the target is blocked.
func (l *lane) collect(s shipment) (arrived []uint64, refusal *proto.Error, err error) {
	blocked := false
	for range s.count {
		select {
		case o := <-s.outcomes:
			switch {
			case o.err == nil:
				arrived = append(arrived, o.number)
			case !blocked && l.target != "" && o.blocks():
				blocked, refusal = true, o.err
			default:
				refusal = cmp.Or(refusal, o.err)
			}
		case <-l.ctx.Done():
			return nil, nil, l.ctx.Err()
		}
	}
	l.blocked = blocked
	return arrived, refusal, nil
}

// blocks tells a refusal that the next letter would get too from one that is
// about this letter, which must not hold the others up.
func (o outcome) blocks() bool {
	return !o.outsize && !slices.Contains([]proto.Code{proto.CodeMessageTooLarge, proto.CodeMaxPerSubject, proto.CodeConsumerNotFound}, o.err.Code)
}

func (l *lane) setProblem(refusal *proto.Error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case refusal == nil:
		l.problem = ""
	case l.target == "":
		l.problem = refusal.Message
	default:
		l.problem = fmt.Sprintf("stream %q does not take them: %v", l.target, refusal)
	}
}

// last returns the highest number that waits, or closes the lane.
func (l *lane) last() (number uint64, open bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting.IsEmpty() || l.ctx.Err() != nil {
		delete(l.lanes, l.target)
		return 0, false
	}
	return l.waiting.Maximum(), true
}

// next returns the first number that waits from the given one on, or the highest there can be.
func (l *lane) next(from uint64) uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	numbers := l.waiting.Iterator()
	if numbers.AdvanceIfNeeded(from); numbers.HasNext() {
		return numbers.Next()
	}
	return math.MaxUint64
}

func (l *lane) holds(number uint64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.waiting.Contains(number)
}

func (l *lane) forget(numbers ...uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, n := range numbers {
		l.waiting.Remove(n)
	}
}

// forgetBetween forgets the numbers from first up to, but without, end.
func (l *lane) forgetBetween(first, end uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting.RemoveRange(first, end)
}
