package state_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
)

// Random entries go to a machine, to the model, and to a twin that keeps losing
// power. All three must agree.
func TestAMachineAgreesWithTheModelAndWithATwinThatRestarts(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	const entries = 60
	rapid.Check(t, func(t *rapid.T) {
		r := newTrial(t)
		defer func() {
			r.machine.store.Close()
			r.twin.store.Close()
		}()
		for range entries {
			r.step()
			r.compareStream()
			r.compareConsumersOf("the machine's ", r.machine)
			r.compareConsumersOf("the twin's ", r.twin)
			r.compareReads()
			r.disturbTwin()
		}
		equal(t, "the twin's digest", r.twin.digest(), r.machine.digest())
	})
}

type trial struct {
	*generator
	machine, twin *replica

	log              []loggedEntry
	lastLetter       uint64
	finishCheckpoint func() // the twin's, while it has one under way
}

type loggedEntry struct {
	entry   *proto.Entry
	outcome state.Outcome
}

func newTrial(t *rapid.T) *trial {
	g := &generator{t: t, model: newModel(), plain: rapid.IntRange(0, 3).Draw(t, "mix") == 3}
	g.model.now = epoch
	g.assignment = proto.Assignment{Config: g.streamConfig(), Revision: 1, Consumers: map[string]*proto.ConsumerAssignment{}}
	r := &trial{generator: g, machine: newReplica(t, 0), twin: newReplica(t, g.segmentBytes())}
	g.reassign()
	r.commit(&proto.Entry{Time: epoch}, nil, &g.assignment)
	return r
}

func (g *generator) segmentBytes() int64 { return pick[int64](g, 300, 1, 1000, 0) }

func (r *trial) step() {
	e, sent := &proto.Entry{Time: r.time(), Firings: r.firings()}, map[string][]proto.Delivery{}
	for _, name := range r.machine.ConsumerNames() {
		if deliveries, plan := r.machine.plan(name, pick(r.generator, 0, 1, 2, 100)); len(plan.Seqs) > 0 {
			e.Deliveries, sent[name] = append(e.Deliveries, plan), deliveries
		}
	}
	if r.oneIn(32) {
		e.DropIdle = []string{pick(r.generator, someNames...)}
	}
	for _, session := range []string{"x", "y"} {
		if r.oneIn(2) {
			e.Batches = append(e.Batches, r.batch(session))
		}
	}
	// The meta group may make several changes before the leader sees one.
	if r.oneIn(4) {
		r.reassign()
	}
	var assignment *proto.Assignment
	if r.oneIn(4) {
		assignment = &r.assignment
	}
	r.commit(e, sent, assignment)
}

func (r *trial) commit(e *proto.Entry, sent map[string][]proto.Delivery, assignment *proto.Assignment) {
	e.Version, e.Define = r.machine.Version(), r.machine.Changes(assignment)
	outcome := r.machine.mustApply(e)
	r.log = append(r.log, loggedEntry{e, outcome})
	r.replay(len(r.log) - 1)

	paused := r.model.paused()
	r.model.advance(e, sent)
	// The leader goes back to a consumer that it drained only if that is stirred.
	undrained, configs := map[*modelConsumer]bool{}, map[*modelConsumer]proto.ConsumerConfig{}
	for name, c := range r.model.consumers {
		undrained[c], configs[c] = !paused[name] && len(r.model.offers(c, nil)) > 0, c.config
	}
	results, refusals := r.model.finish(e, assignment)

	equal(r.t, "results", len(outcome.Results), len(results))
	for i, got := range outcome.Results {
		equal(r.t, "refusal", proto.CodeOf(got.Refusal.Err()), refusals[i])
		equal(r.t, "result", withoutMessages(got.Batch), results[i])
	}
	r.compareOutbox(outcome.Posted)
	list(r.t, "dropped", sorted(outcome.Dropped), sorted(r.model.dropped)...)
	for name, c := range r.model.consumers {
		old := configs[c]
		if (!old.Equal(&c.config) || !undrained[c] && len(r.model.offers(c, nil)) > 0) && !slices.Contains(outcome.Stirred, name) {
			r.t.Fatalf("consumer %q is changed or has something new, but only %q were stirred", name, outcome.Stirred)
		}
	}
}

// compareOutbox leaves the order of one entry's letters to the machine, and tells the model their numbers.
func (r *trial) compareOutbox(announced bool) {
	mail, newest := r.machine.mail(), r.lastLetter
	equal(r.t, "letters", len(mail.Letters), len(r.model.letters))
	for i, got := range mail.Letters {
		want := r.model.letter(got.Consumer, got.Seq)
		if want == nil {
			r.t.Fatalf("the outbox has %+v", got)
		}
		if want.Number == 0 {
			equal(r.t, "a new letter has a new number, and is announced", got.Number > r.lastLetter && announced, true)
			want.Number, newest = got.Number, got.Number
		}
		equal(r.t, "letter", got, *want)
		equal(r.t, "its message", mail.Messages[i], r.model.find(got.Seq).Message)
		equal(r.t, "the floor", mail.Floor, mail.Letters[0].Number)
	}
	r.lastLetter = newest
	equal(r.t, "the twin's mail", r.twin.mail(), mail)
}

func sorted(names []string) []string { return slices.Sorted(slices.Values(names)) }

// withoutMessages keeps only the code of each error, as the model does.
func withoutMessages(result *proto.BatchResult) *proto.BatchResult {
	if result == nil {
		return nil
	}
	bare := *result
	if bare.Err != nil {
		bare.Err = refusal(bare.Err.Code)
	}
	bare.Receipts = slices.Clone(bare.Receipts)
	for i, receipt := range bare.Receipts {
		if receipt.Err != nil {
			bare.Receipts[i].Err = refusal(receipt.Err.Code)
		}
	}
	return &bare
}

func (r *trial) compareStream() {
	equal(r.t, "state", r.machine.Info(proto.InfoOptions{Deleted: true, SubjectFilter: ">"}).State, r.model.state())
	for _, want := range r.model.messages {
		got, err := r.machine.Lookup(proto.Lookup{Seq: want.Seq})
		check(r.t, err)
		equal(r.t, "message", *got, want)
	}
	for _, machine := range []*replica{r.machine, r.twin} {
		kept, counted := machine.Usage()
		equal(r.t, "usage", kept, counted)
	}
	var seconds float64
	for _, s := range r.model.messages {
		seconds += time.Duration(r.model.now - s.Time).Seconds()
	}
	if got := r.machine.Reading().HeldSeconds; math.Abs(got-seconds) > float64(len(r.model.messages))/1000 {
		r.t.Fatalf("the messages' ages add up to %v s, want %v", got, seconds)
	}
	want := r.model.nextDue()
	for _, machine := range []*replica{r.machine, r.twin} {
		due, ok := machine.NextDue()
		equal(r.t, "next due", due, want)
		equal(r.t, "something is due", ok, want != math.MaxInt64)
	}
}

func (r *trial) compareConsumersOf(whose string, machine *replica) {
	names := slices.Sorted(maps.Keys(r.model.consumers))
	list(r.t, whose+"consumers", machine.ConsumerNames(), names...)
	for _, name := range names {
		equal(r.t, whose+"info", machine.ConsumerInfo(name), r.model.info(r.model.consumers[name]))
		deliveries, _ := machine.plan(name, math.MaxInt16)
		equal(r.t, whose+"deliveries to "+name, withoutFirings(deliveries), withoutFirings(r.model.plan(name, deliveries)))
		available := int(machine.Cursor(name).Available())
		if available < len(deliveries) || available > len(deliveries) && machine.ConsumerConfig(name).OrderBy == proto.Unordered {
			r.t.Fatalf("%s%q has %d available, and %d deliveries", whose, name, available, len(deliveries))
		}
	}
}

// withoutFirings hides FireAt, which in a restored schedule is that of its next firing.
func withoutFirings(deliveries []proto.Delivery) []proto.Delivery {
	for i := range deliveries {
		deliveries[i].Message.FireAt = 0
	}
	return deliveries
}

func (r *trial) compareReads() {
	scan := r.scan()
	run, err := r.machine.Scan(scan)
	check(r.t, err)
	equal(r.t, fmt.Sprintf("the scan %+v", scan), run, r.model.scan(scan))

	now, planned := r.soon(), map[uint64]int64{}
	firings, _, err := r.machine.Firings(now)
	check(r.t, err)
	for _, f := range firings {
		planned[f.Seq] = f.Due
	}
	equal(r.t, "firings", planned, r.model.dueSchedules(now))
}

// disturbTwin begins a checkpoint, finishes it or cuts the power, in any order.
// The power may also go in the middle of the checkpoint.
func (r *trial) disturbTwin() {
	if r.finishCheckpoint == nil && r.oneIn(4) {
		r.finishCheckpoint = r.twin.beginCheckpoint(uint64(len(r.log)))
	}
	if r.finishCheckpoint != nil && r.oneIn(2) {
		r.finishCheckpoint()
		r.finishCheckpoint = nil
	}
	if r.oneIn(8) {
		if r.finishCheckpoint != nil && r.oneIn(2) {
			r.twin.cutDuring(r.upTo(16), r.finishCheckpoint)
		}
		r.finishCheckpoint = nil
		r.replay(int(r.twin.crash(r.segmentBytes())))
		equal(r.t, "the twin's digest after a restart", r.twin.digest(), r.machine.digest())
	}
}

func (r *trial) replay(from int) {
	for _, logged := range r.log[from:] {
		got, want := r.twin.mustApply(logged.entry), logged.outcome
		equal(r.t, "the twin's results", got.Results, want.Results)
		equal(r.t, "the twin's events", got.Events, want.Events)
		list(r.t, "the twin's dropped", got.Dropped, want.Dropped...)
		list(r.t, "the twin's stirred", sorted(got.Stirred), sorted(want.Stirred)...)
	}
}
