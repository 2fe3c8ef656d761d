package state_test

import (
	"maps"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
)

// Random entries go to a machine, to the model, and to a twin that keeps losing
// power. All three must agree.
func TestAMachineAgreesWithTheModelAndWithATwinThatRestarts(t *testing.T) {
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
			r.compareConsumers()
			r.disturbTwin()
		}
		equal(t, "the twin's digest", r.twin.digest(), r.machine.digest())
	})
}

type trial struct {
	*generator
	machine, twin *replica

	log              []loggedEntry
	finishCheckpoint func() // the twin's, while it has one under way
}

type loggedEntry struct {
	entry   *proto.Entry
	outcome state.Outcome
}

func newTrial(t *rapid.T) *trial {
	g := &generator{t: t, model: newModel()}
	g.model.now = epoch
	g.assignment = proto.Assignment{Config: g.streamConfig(), Revision: 1, Consumers: map[string]*proto.ConsumerAssignment{}}
	r := &trial{generator: g, machine: newReplica(t, 0), twin: newReplica(t, g.segmentBytes())}
	g.reassign()
	r.commit(&proto.Entry{Time: epoch}, &g.assignment)
	return r
}

func (g *generator) segmentBytes() int64 { return pick[int64](g, 300, 1, 1000, 0) }

func (r *trial) step() {
	e := &proto.Entry{Time: r.time()}
	for _, name := range r.machine.ConsumerNames() {
		if _, plan := r.machine.plan(name, pick(r.generator, 0, 1, 2, 100)); len(plan.Seqs) > 0 {
			e.Deliveries = append(e.Deliveries, plan)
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
	r.commit(e, assignment)
}

func (r *trial) commit(e *proto.Entry, assignment *proto.Assignment) {
	e.Version, e.Define = r.machine.Version(), r.machine.Changes(assignment)
	outcome := r.machine.mustApply(e)
	r.log = append(r.log, loggedEntry{e, outcome})
	r.replay(len(r.log) - 1)

	r.model.advance(e)
	// The leader goes back to a consumer that it drained only if that is stirred.
	undrained, configs := map[*modelConsumer]bool{}, map[*modelConsumer]proto.ConsumerConfig{}
	for _, c := range r.model.consumers {
		undrained[c], configs[c] = len(c.offers()) > 0, c.config
	}
	results, refusals := r.model.finish(e, assignment)

	equal(r.t, "results", len(outcome.Results), len(results))
	for i, got := range outcome.Results {
		equal(r.t, "refusal", proto.CodeOf(got.Refusal.Err()), refusals[i])
		equal(r.t, "result", withoutMessages(got.Batch), results[i])
	}
	list(r.t, "dropped", sorted(outcome.Dropped), sorted(r.model.dropped)...)
	for name, c := range r.model.consumers {
		old := configs[c]
		if (!old.Equal(&c.config) || !undrained[c] && len(c.offers()) > 0) && !slices.Contains(outcome.Stirred, name) {
			r.t.Fatalf("consumer %q is changed or has something new, but only %q were stirred", name, outcome.Stirred)
		}
	}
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
	want := r.model.nextDue()
	for _, machine := range []*replica{r.machine, r.twin} {
		due, ok := machine.NextDue()
		equal(r.t, "next due", due, want)
		equal(r.t, "something is due", ok, want != math.MaxInt64)
	}
}

func (r *trial) compareConsumers() {
	names := slices.Sorted(maps.Keys(r.model.consumers))
	for i, machine := range []*replica{r.machine, r.twin} {
		whose := [...]string{"the machine's ", "the twin's "}[i]
		list(r.t, whose+"consumers", machine.ConsumerNames(), names...)
		for _, name := range names {
			equal(r.t, whose+"info", machine.ConsumerInfo(name), r.model.consumers[name].info())
			deliveries, _ := machine.plan(name, math.MaxInt16)
			equal(r.t, whose+"available", machine.Cursor(name).Available(), uint64(len(deliveries)))
			equal(r.t, whose+"deliveries to "+name, deliveries, r.model.plan(name, math.MaxInt16))
		}
	}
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
		list(r.t, "the twin's dropped", got.Dropped, want.Dropped...)
		list(r.t, "the twin's stirred", sorted(got.Stirred), sorted(want.Stirred)...)
	}
}
