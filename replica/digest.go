package replica

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/wire"
)

const (
	keptDigests = 16
	// maxDigestWait is how long a replica that lags is given to reach the entry.
	maxDigestWait = 8 * time.Second
)

// digests are the hashes that a replica took at its latest digest entries.
type digests struct {
	mu      sync.Mutex
	recent  []wire.Answer
	changed wake.Signal // at each digest, and each jump to a checkpoint
}

func (d *digests) record(index uint64, hash string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.recent = append(d.recent, wire.Answer{Index: index, Hash: hash, Err: proto.AsError(err)})
	d.recent = d.recent[max(len(d.recent)-keptDigests, 0):]
	d.changed.Fire()
}

func (d *digests) find(index uint64) *wire.Answer {
	d.mu.Lock()
	defer d.mu.Unlock()
	if i := slices.IndexFunc(d.recent, func(a wire.Answer) bool { return a.Index == index }); i >= 0 {
		return new(d.recent[i])
	}
	return nil
}

func (r *replica) answerDigest(call wire.Call) {
	if r.quarantined() || !r.tasks.start(func() { call.Answer(r.awaitDigest(call.DigestAt)) }) {
		call.Refuse(proto.Errorf(proto.CodeUnavailable, "the replica has stopped; its node's log says why"))
	}
}

func (r *replica) awaitDigest(index uint64) *wire.Answer {
	ctx, cancel := context.WithTimeout(r.ctx, maxDigestWait)
	defer cancel()
	for {
		changed := r.digests.changed.Next()
		passed := r.position().Index >= index
		if answer := r.digests.find(index); answer != nil {
			return answer
		} else if passed {
			return &wire.Answer{Err: proto.Errorf(proto.CodeUnavailable, "the replica was catching up, and skipped log entry %d", index)}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return &wire.Answer{Err: proto.Errorf(proto.CodeUnavailable, "the replica has not applied log entry %d", index)}
		}
	}
}
