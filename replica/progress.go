package replica

import (
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

// levelSlack is how many entries a follower may trail by, and still count as level. It allows
// for what a steady stream adds during a rest, and during the requests on either side of it.
const levelSlack = (maxRestingLag + 1) * (restFactor + 2)

// progress is what a leader knows of its followers. The library keeps its own
// figures to itself; these decide nothing about commits.
type progress struct {
	mu        sync.Mutex
	followers map[proto.MemberID]follower

	roused wake.Signal // ends every rest
}

type follower struct {
	match uint64
	heard time.Time
	link  uint64 // zero while its node is down or unhealthy
	unfit bool
	votes bool
	// awaited is when it was first sent what it has yet to confirm, or zero.
	awaited time.Time
	bytes   uint64 // about how large its copy of the stream is
}

func (p *progress) reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.followers = map[proto.MemberID]follower{}
}

// track follows exactly these members from now on.
func (p *progress) track(links *mesh.Mesh, members roster) {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := members.all()
	maps.DeleteFunc(p.followers, func(m proto.MemberID, _ follower) bool { return !slices.Contains(all, m) })
	for _, m := range all {
		f, known := p.followers[m]
		if !known {
			f = follower{link: workingLink(links, m), heard: time.Now()}
		}
		f.votes = slices.Contains(members.voters, m)
		p.followers[m] = f
	}
}

func workingLink(links *mesh.Mesh, m proto.MemberID) uint64 {
	if !links.Healthy(m.Node()) {
		return 0
	}
	return links.Epoch(m.Node())
}

func (p *progress) of(m proto.MemberID) follower {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.followers[m]
}

func (p *progress) update(m proto.MemberID, change func(*follower)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if f, ok := p.followers[m]; ok {
		change(&f)
		p.followers[m] = f
	}
}

// reached reports whether m is a voter that the others have outrun: with the leader, whose own
// match stays zero, they were a majority for that entry already.
func (p *progress) reached(m proto.MemberID, index uint64) (outrun bool) {
	p.update(m, func(f *follower) {
		voters, ahead := 0, 0
		for _, other := range p.followers {
			if other.votes {
				voters++
				if other.match >= index {
					ahead++
				}
			}
		}
		outrun = f.votes && f.match < index && ahead >= voters/2
		f.match, f.heard, f.unfit, f.awaited = max(f.match, index), time.Now(), false, time.Time{}
	})
	return outrun
}

func (p *progress) await(m proto.MemberID, now time.Time) {
	p.update(m, func(f *follower) {
		if f.awaited.IsZero() {
			f.awaited = now
		}
	})
}

func (p *progress) setBytes(m proto.MemberID, bytes uint64) {
	p.update(m, func(f *follower) { f.bytes = bytes })
}

func (p *progress) setUnfit(m proto.MemberID, unfit bool) (changed bool) {
	p.update(m, func(f *follower) { changed, f.unfit = f.unfit != unfit, unfit })
	return changed
}

// someoneReturned reports whether a follower has a link that it lacked at the last call.
func (p *progress) someoneReturned(links *mesh.Mesh) (returned bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for m, f := range p.followers {
		if link := workingLink(links, m); link != f.link {
			// If it is still unfit, its next poll will say so.
			returned, f.link, f.unfit = returned || link != 0, link, false
			p.followers[m] = f
		}
	}
	return returned
}

// slowest returns the last entry that every follower that counts is known to have.
func (p *progress) slowest(counts func(proto.MemberID) bool) uint64 {
	p.mu.Lock()
	followers := maps.Clone(p.followers)
	p.mu.Unlock()
	index := uint64(math.MaxUint64)
	for m, f := range followers {
		if counts(m) {
			index = min(index, f.match)
		}
	}
	return index
}
