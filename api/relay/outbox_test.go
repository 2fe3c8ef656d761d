package relay

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/proto"
)

// office stands for a stream with an outbox, and for all of its targets.
type office struct {
	Stream
	relay *Relay
	lead  *proto.Lead

	mu       sync.Mutex
	letters  []proto.Letter
	damaged  uint64 // the number that pages leave out
	failures int    // of the next commands
	offered  map[string]int
	marks    []proto.Postmark
	reports  []string
}

// officeMap has a stream for each subject.
type officeMap struct{ Map }

func (officeMap) Changed() <-chan struct{}                    { return nil }
func (officeMap) StreamByID(proto.StreamID) *proto.Assignment { return new(proto.Assignment) }

func (officeMap) Route(_, subject string) *proto.Assignment {
	return &proto.Assignment{Config: proto.StreamConfig{Name: subject}}
}

func newOffice(t *testing.T) *office {
	o := &office{lead: &proto.Lead{Context: t.Context()}, offered: map[string]int{}}
	o.relay = New(officeMap{}, func(*proto.Assignment) Stream { return o }, zerolog.Nop())
	t.Cleanup(o.relay.Close)
	return o
}

// add puts letters in the outbox, and lets a minute pass.
func (o *office) add(prefix string, numbers ...uint64) {
	o.mu.Lock()
	for _, n := range numbers {
		o.letters = append(o.letters, proto.Letter{Number: n, Prefix: prefix})
	}
	o.mu.Unlock()
	o.relay.Watch(o.lead, &proto.Event{Kind: proto.LettersWaiting})
	time.Sleep(time.Minute)
}

func (o *office) wantLeft(t *testing.T, want ...uint64) {
	t.Helper()
	o.mu.Lock()
	defer o.mu.Unlock()
	if !slices.EqualFunc(o.letters, want, func(l proto.Letter, n uint64) bool { return l.Number == n }) {
		t.Fatalf("the outbox holds %v, want %v", o.letters, want)
	}
}

func (o *office) MapSubject(*proto.Publish) error { return nil }

func (o *office) Mail(_ context.Context, from uint64) (*proto.Mail, error) {
	const pageSize = 2
	o.mu.Lock()
	defer o.mu.Unlock()
	mail := &proto.Mail{Sender: "own"}
	for _, l := range o.letters {
		mail.Floor = o.letters[0].Number
		if l.Number >= from && l.Number != o.damaged && len(mail.Letters) < pageSize {
			mail.Letters, mail.Messages = append(mail.Letters, l), append(mail.Messages, proto.Message{Subject: "s"})
		}
	}
	return mail, nil
}

func (o *office) Execute(_ context.Context, c proto.Command) (*proto.BatchResult, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.failures--; o.failures >= 0 {
		return nil, proto.Errorf(proto.CodeUnavailable, "no quorum")
	}
	o.letters = slices.DeleteFunc(o.letters, func(l proto.Letter) bool { return slices.Contains(c.Posted.Numbers, l.Number) })
	if len(c.Posted.Numbers) == 0 {
		o.reports = append(o.reports, c.Posted.Problem)
	}
	return new(proto.BatchResult), nil
}

func (o *office) Publish(_ context.Context, p *proto.Publish, done func(proto.Receipt)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.marks = append(o.marks, p.Postmark)
	switch o.offered[fmt.Sprint(p.Subject, p.Postmark.Number)]++; p.Subject {
	case "silent.s":
	case "full.s":
		done(proto.Receipt{Err: proto.Errorf(proto.CodeMaxMessages, "full")})
	default:
		done(proto.Receipt{})
	}
}

func TestATargetThatNeverAnswersHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOffice(t)
		o.add("silent", 1, 2, 3)
		o.add("good", 4, 5, 6)
		o.wantLeft(t, 1, 2, 3)
	})
}

func TestAFullTargetIsProbedAndReportedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOffice(t)
		o.add("full", 1, 2, 3)
		o.mu.Lock()
		defer o.mu.Unlock()
		if probes := o.offered["full.s1"]; probes < 10 || probes > 100 || o.offered["full.s2"] > 1 || len(o.reports) != 1 {
			t.Errorf("offered %v, and reported %q", o.offered, o.reports)
		}
	})
}

func TestALetterThatGoesAgainKeepsItsPostmark(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOffice(t)
		o.failures = 1
		o.add("good", 7)
		o.wantLeft(t)
		if mark := (proto.Postmark{Sender: "own", Number: 7, Floor: 7}); !slices.Equal(o.marks, []proto.Postmark{mark, mark}) {
			t.Errorf("the postmarks were %v", o.marks)
		}
	})
}

func TestADamagedLetterGoesOnceItIsRepaired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOffice(t)
		o.damaged = 2
		o.add("good", 1, 2, 3)
		o.wantLeft(t, 2)
		o.mu.Lock()
		o.damaged = 0
		o.mu.Unlock()
		time.Sleep(time.Minute)
		o.wantLeft(t)
	})
}
