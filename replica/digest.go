package replica

import (
	"context"
	"slices"
	"sync"
	"time"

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
	changed chan struct{}
}

func (d *digests) record(index uint64, hash string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.recent = append(d.recent, wire.Answer{Index: index, Hash: hash, Err: proto.AsError(err)})
	d.recent = d.recent[max(len(d.recent)-keptDigests, 0):]
	if d.changed != nil {
		close(d.changed)
		d.changed = nil
	}
}

// find returns the digest, or else a channel that closes when there is another.
func (d *digests) find(index uint64) (*wire.Answer, <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if i := slices.IndexFunc(d.recent, func(a wire.Answer) bool { return a.Index == index }); i >= 0 {
		return new(d.recent[i]), nil
	}
	if d.changed == nil {
		d.changed = make(chan struct{})
	}
	return nil, d.changed
}

func (r *replica) answerDigest(call wire.Call) {
	behind := proto.Errorf(proto.CodeUnavailable, "the replica has not applied log entry %d", call.DigestAt)
	if r.quarantined() {
		call.Refuse(proto.Errorf(proto.CodeDamaged, "the replica has stopped; its node's log says why"))
		return
	}
	started := r.tasks.start(func() {
		ctx, cancel := context.WithTimeout(r.ctx, maxDigestWait)
		defer cancel()
		for {
			answer, changed := r.digests.find(call.DigestAt)
			if answer != nil {
				call.Answer(answer)
				return
			}
			select {
			case <-changed:
			case <-ctx.Done():
				call.Refuse(behind)
				return
			}
		}
	})
	if !started {
		call.Refuse(behind)
	}
}
