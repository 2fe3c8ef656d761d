package history

import (
	"math"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

const searchLimit = time.Minute

// registerModel's state is the register's sequence, which only rises.
var registerModel = porcupine.Model{
	Init: func() any { return uint64(0) },
	Step: func(state, input, _ any) (bool, any) {
		seq, op := state.(uint64), input.(RegisterOp)
		switch {
		case op.Access == Read:
			return op.Seq == seq, seq
		case op.Mismatch:
			return op.Seq == seq && op.Expect != seq, seq
		default:
			return op.Seq > seq && (op.Access == Write || op.Expect == seq), op.Seq
		}
	},
}

func (op RegisterOp) wrote() bool { return op.Outcome == Done && op.Access != Read && !op.Mismatch }

func (op RegisterOp) inDoubt() bool { return op.Outcome == Unknown && op.Access != Read }

func checkRegisters(v *verdict, all []RegisterOp) {
	for key, ops := range groupBy(all, func(op RegisterOp) string { return op.Key }) {
		seqs := placeValues(v, ops)
		switch porcupine.CheckOperationsTimeout(registerModel, resolve(ops, seqs), searchLimit) {
		case porcupine.Illegal:
			v.add(ErrNotLinearizable, "no order explains the %d requests to %s", len(ops), key)
		case porcupine.Unknown:
			v.add(ErrInconclusive, "the search for an order of the requests to %s took over %v", key, searchLimit)
		}
	}
}

// placeValues returns the sequence of each value that was acknowledged or read.
// It ties values to sequences one to one, so that the model can do without them.
func placeValues(v *verdict, ops []RegisterOp) map[string]uint64 {
	seqs, values := map[string]uint64{"": 0}, map[uint64]string{0: ""}
	possible := map[string]bool{"": true}
	for _, op := range ops {
		if op.wrote() || op.inDoubt() {
			possible[op.Value] = true
		}
	}
	for _, op := range ops {
		if op.Outcome != Done || op.Mismatch {
			continue
		}
		if !possible[op.Value] {
			v.add(ErrInvented, "%+v", op)
		}
		if seq, ok := seqs[op.Value]; ok && seq != op.Seq {
			v.add(ErrDuplicated, "the value of %+v is also at %d", op, seq)
		}
		if value, ok := values[op.Seq]; ok && value != op.Value {
			v.add(ErrForked, "%+v is where another saw %q", op, value)
		}
		seqs[op.Value], values[op.Seq] = op.Seq, op.Value
	}
	return seqs
}

// resolve settles the writes in doubt, each of which would double the search. One
// that was read took effect. One that was not is left out, together with the
// mismatches that only such a write can explain: nothing else could depend on it.
func resolve(ops []RegisterOp, seqs map[string]uint64) (resolved []porcupine.Operation) {
	placed := map[uint64]bool{}
	for _, seq := range seqs {
		placed[seq] = true
	}
	unreadWriteBefore := func(end time.Duration) bool {
		return slices.ContainsFunc(ops, func(op RegisterOp) bool { return op.inDoubt() && seqs[op.Value] == 0 && op.Call <= end })
	}
	for _, op := range ops {
		switch {
		case op.inDoubt() && seqs[op.Value] > 0:
			op.Seq, op.Return = seqs[op.Value], math.MaxInt64
		case op.Outcome != Done, op.Mismatch && !placed[op.Seq] && unreadWriteBefore(op.Return):
			continue
		}
		resolved = append(resolved, porcupine.Operation{Input: op, Call: int64(op.Call), Return: int64(op.Return)})
	}
	return resolved
}
