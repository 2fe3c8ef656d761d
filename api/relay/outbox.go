package relay

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

// outbox sorts a stream's letters into a lane for each target. Lanes hold only
// numbers, and read the letters again when they can send them.
type outbox struct {
	*term

	// readdressed says that letters without a target may now have somewhere to go.
	readdressed chan struct{}
	sorted      uint64 // the last number that was given a lane

	mu      sync.Mutex
	sorting bool             // a goroutine is at it
	fresh   bool             // letters have come since it last looked
	lanes   map[string]*lane // by target; each has a goroutine

	refusals refusals

	// posting keeps an older report from replacing a newer one.
	posting  sync.Mutex
	reported string
}

func newOutbox(t *term) *outbox {
	return &outbox{term: t, lanes: map[string]*lane{}, readdressed: make(chan struct{}, 1)}
}

func (o *outbox) wake() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.fresh = true; !o.sorting {
		o.sorting = true
		o.workers.Go(o.sort)
	}
}

func (o *outbox) sort() {
	var retry backoff
	for o.takeFresh() {
		for o.ctx.Err() == nil && !o.sortAll() {
			retry.wait(o.ctx)
		}
	}
}

// sortAll reports whether every letter has its lane.
func (o *outbox) sortAll() bool {
	var floor uint64
	for more := true; more; {
		err := o.read(o.sorted+1, func(mail *proto.Mail) {
			more, floor = len(mail.Letters) > 0, mail.Floor
			for i, letter := range mail.Letters {
				o.queue(o.address(mail, i).targetName(), &letter)
				o.sorted = letter.Number
			}
		})
		if err != nil {
			return false
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if floor == 0 || len(o.lanes) > 0 {
		return true
	}
	o.sorted = floor - 1 // a page leaves out a letter that is damaged, until it is repaired
	return false
}

// takeFresh reports whether the sorter must go on.
func (o *outbox) takeFresh() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sorting, o.fresh = o.fresh, false
	return o.sorting
}

// read lends use a page of letters, from that number on.
func (o *outbox) read(from uint64, use func(*proto.Mail)) error {
	own, err := o.own(o.ctx)
	if err == nil {
		err = o.pages.Acquire(o.ctx, 1)
	}
	if err != nil {
		return err
	}
	defer o.pages.Release(1)
	ctx, cancel := context.WithTimeout(o.ctx, maxPageWait)
	defer cancel()
	mail, err := own.Mail(ctx, from)
	if err == nil {
		use(mail)
	}
	return err
}

func (o *outbox) queue(target string, letter *proto.Letter) {
	o.mu.Lock()
	defer o.mu.Unlock()
	l := o.lanes[target]
	if l == nil {
		l = &lane{outbox: o, target: target}
		o.lanes[target] = l
		o.workers.Go(l.run)
	}
	l.waiting.Add(letter.Number)
	if target == "" && letter.Reason == proto.Moved {
		wake.Poke(o.readdressed) // it waits for no route, but goes back at once
	}
}

// post lets go of the letters that have arrived, and reports why others have not.
func (o *outbox) post(from *lane, arrived []uint64) error {
	o.posting.Lock()
	defer o.posting.Unlock()
	problem := o.problem(from, len(arrived))
	if len(arrived) == 0 && problem == o.reported {
		return nil
	}
	own, err := o.own(o.ctx)
	if err == nil {
		_, err = own.Execute(o.ctx, proto.Command{Posted: &proto.Posted{Numbers: arrived, Problem: problem}})
	}
	if err != nil {
		return err
	}
	from.forget(arrived...)
	switch problem {
	case o.reported:
	case "":
		o.log.Info().Msg("the outbox is moving again")
	default:
		o.log.Warn().Str("problem", problem).Msg("letters are waiting in the outbox")
	}
	o.reported = problem
	return nil
}

// problem sums up the lanes' problems, as they stand once so many have left one of them.
func (o *outbox) problem(from *lane, leaving int) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	var problems []string
	for _, target := range slices.Sorted(maps.Keys(o.lanes)) {
		l := o.lanes[target]
		left := int(l.waiting.GetCardinality())
		if l == from {
			left -= leaving
		}
		if l.problem != "" && left > 0 {
			problems = append(problems, l.problem)
		}
	}
	switch len(problems) {
	case 0:
		return ""
	case 1:
		return problems[0]
	}
	return fmt.Sprintf("%s (one of %d targets that fail)", problems[0], len(problems))
}
