package replica

import (
	"time"

	"github.com/hashicorp/raft"
)

// A follower that a commit did not need is left alone for a moment. It then takes several
// entries in one request and one sync, which spares both nodes most of its cost. If one of
// the quicker followers stalls meanwhile, a commit waits for the rest to end.
const (
	// restFactor is the length of a rest, in requests like the one before it.
	restFactor = 8
	maxRest    = 50 * time.Millisecond
	// A follower that trails by more than maxRestingLag entries has to catch up.
	maxRestingLag = 2
	// From maxRestingBytes on, an entry's bytes cost more than its request.
	maxRestingBytes = 64 << 10
)

// rest holds back the reply to a request that took so long, from a follower that was outrun.
// Those that made the majority are never outrun, so their replies alone commit the entries.
func (t *transport) rest(request *raft.AppendEntriesRequest, took time.Duration) {
	r := t.replica
	if len(request.Entries) == 0 {
		return
	}
	newest := request.Entries[len(request.Entries)-1]
	if _, last := r.log.Bounds(); last > newest.Index+maxRestingLag || len(newest.Data) >= maxRestingBytes {
		return
	}
	roused := r.progress.roused.Next() // before the look at handing, or a hand-over could slip between
	if r.handing.Load() {
		return
	}
	select {
	case <-time.After(min(restFactor*took, maxRest)):
	case <-roused:
	case <-t.ctx.Done():
	}
}
