package replica

import (
	"slices"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// sparedPause separates a leader's looks at a follower that it is sparing.
	sparedPause = 100 * time.Millisecond
	// maxSilence is how long a follower may owe an answer, and still be counted on.
	maxSilence = 2 * time.Second
)

func (h *Host) shortOfDisk(node proto.NodeID) bool {
	return h.Mesh.Shortage(node).Has(proto.ShortOfDisk)
}

// economise has the node give up what it keeps for speed alone, while it is short of disk.
func (h *Host) economise() {
	for wasShort := h.ShortOfDisk; ; {
		changed := h.Mesh.Changed()
		if short := h.shortOfDisk(h.Mesh.Self()); short != wasShort {
			wasShort = short
			h.wal.SetFrugal(short)
			for _, r := range h.all() {
				r.checkpointer.request(false)
			}
		}
		select {
		case <-changed:
		case <-h.ctx.Done():
			return
		}
	}
}

// roomyMajority reports whether the leader can commit with only voters that have room on disk.
func (r *replica) roomyMajority() bool {
	voters := r.roster().voters
	return count(voters, func(m proto.MemberID) bool {
		awaited := r.progress.of(m).awaited
		return r.working(m) && !r.host.shortOfDisk(m.Node()) && (awaited.IsZero() || time.Since(awaited) < maxSilence)
	}) > len(voters)/2
}

// Room says why the stream takes no publishes, or returns nil. A minority that is short
// of disk is spared instead. That would not help one that is short of memory or over
// a quota, which only entries can mend.
func (l leadership) Room() *proto.Error {
	var full []string
	quota := l.quota()
	for _, m := range l.roster().voters {
		switch shortage := l.host.Mesh.Shortage(m.Node()); {
		case shortage.Has(proto.ShortOfMemory) && l.canReceive(m):
			return proto.Errorf(proto.CodeNoRoom, "stream %s takes no messages for now: node %s is short of memory", l.streamName(), l.host.nodeName(m.Node()))
		case shortage.Has(quota.Shortage) && l.canReceive(m):
			return proto.Errorf(proto.CodeNoRoom, "stream %s takes no messages for now: node %s is over its %s; reads, acks, purges and deletes still work",
				l.streamName(), l.host.nodeName(m.Node()), quota.Setting)
		case shortage.Has(proto.ShortOfDisk):
			full = append(full, l.host.nodeName(m.Node()))
		}
	}
	if len(full) == 0 || l.roomyMajority() {
		return nil
	}
	slices.Sort(full)
	return proto.Errorf(proto.CodeNoRoom, "stream %s takes no messages for now: too little disk space is free on %s; reads, acks, purges and deletes still work",
		l.streamName(), strings.Join(full, ", "))
}

// spared reports whether the leader sends a follower nothing, so as not to fill its disk.
// A stream is still sent while it is small, or no larger than the follower's copy: that
// is how a purge gets there.
func (r *replica) spared(m proto.MemberID) bool {
	if m == r.address.Member || !r.host.shortOfDisk(m.Node()) {
		return false
	}
	peer, _ := r.host.Mesh.Peer(m.Node())
	return r.contents.Load().Bytes > max(r.progress.of(m).bytes, peer.FreeBytes/4) && r.roomyMajority()
}

// awaitUnspared also returns when the member, the term or the instance has gone.
func (t *transport) awaitUnspared(m proto.MemberID, term uint64) {
	for r := t.replica; r.spared(m) && !r.removed(m) && r.stable.Term() == term && t.ctx.Err() == nil; {
		wake.Sleep(t.ctx, sparedPause)
	}
}

// shouldMakeWay reports whether this leader fills a disk that the stream can do without.
func (r *replica) shouldMakeWay() bool {
	return r.host.shortOfDisk(r.address.Member.Node()) && r.roomyMajority()
}
