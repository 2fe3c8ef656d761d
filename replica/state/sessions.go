package state

import (
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

const (
	// sessionLife is far longer than a gateway goes on resending.
	sessionLife = 10 * time.Minute
	// maxAgeStep keeps a jump of the clock from expiring a session in use, whose
	// first batch could then be applied twice.
	maxAgeStep = time.Minute
)

// sessions makes each gateway's batches apply once, and in order.
type sessions map[string]*session

type session struct {
	Last uint64        `cbor:"1,keyasint"`
	Idle time.Duration `cbor:"2,keyasint,omitempty"`
	// Results are those of the latest batches, which the gateway has not confirmed.
	Results []*proto.BatchResult `cbor:"3,keyasint,omitempty"`
}

// lookUp settles a batch that must not be applied: a repeat, or one out of turn.
func (all sessions) lookUp(b *proto.Batch) (result Result, settled bool) {
	s := all[b.Session]
	switch {
	case s == nil && b.Number != 1:
		return Result{Refusal: proto.Errorf(proto.CodeSessionExpired, "the stream does not know the gateway's session")}, true
	case s == nil || b.Number == s.Last+1:
		return Result{}, false
	case b.Number > s.Last || s.Last-b.Number >= uint64(len(s.Results)):
		return Result{Refusal: proto.Errorf(proto.CodeOutOfOrder, "batch %d cannot follow batch %d", b.Number, s.Last)}, true
	}
	return Result{Batch: s.Results[len(s.Results)-1-int(s.Last-b.Number)]}, true
}

func (all sessions) record(b *proto.Batch, result *proto.BatchResult) {
	s := all[b.Session]
	if s == nil {
		s = new(session)
		all[b.Session] = s
	}
	s.Last, s.Idle, s.Results = b.Number, 0, append(s.Results, result)
	if unconfirmed := s.Last - min(b.Confirmed, s.Last); unconfirmed < uint64(len(s.Results)) {
		s.Results = slices.Delete(s.Results, 0, len(s.Results)-int(unconfirmed))
	}
}

func (all sessions) age(elapsed int64) {
	for id, s := range all {
		if s.Idle += min(time.Duration(elapsed), maxAgeStep); s.Idle > sessionLife {
			delete(all, id)
		}
	}
}

func (all sessions) clone() sessions {
	copied := make(sessions, len(all))
	for id, s := range all {
		copied[id] = &session{Last: s.Last, Idle: s.Idle, Results: slices.Clone(s.Results)}
	}
	return copied
}
