package queue

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

// tagMint makes a connection's delivery tags. With one for the whole node, the gaps between
// a client's tags would tell it of other tenants' traffic.
type tagMint struct{ last uint64 }

// init starts at random, so that another connection's tag is not taken for ours. Tags stay
// below 2^53, which JavaScript needs.
func (m *tagMint) init() { m.last = rand.Uint64N(1 << 52) }

// mint returns the first of n consecutive tags.
func (m *tagMint) mint(n int) uint64 {
	first := m.last + 1
	m.last += uint64(n)
	return first
}

// tagged is a classic delivery that a connection has not settled.
type tagged struct {
	tag    uint64
	handle proto.Handle
	from   *subscription
}

// tagTable has a connection's tags. It is guarded by consumer.mu.
type tagTable struct {
	tagMint
	byTag    map[uint64]tagged
	byHandle map[proto.Handle]uint64
}

func (t *tagTable) add(d tagged) {
	t.byTag[d.tag], t.byHandle[d.handle] = d, d.tag
	d.from.unsettled++
}

func (t *tagTable) remove(d tagged) {
	delete(t.byTag, d.tag)
	if t.byHandle[d.handle] == d.tag {
		delete(t.byHandle, d.handle)
	}
	d.from.unsettled--
}

// trim forgets the oldest tags when there are more than the limit. We are not told of a
// delivery that timed out, or was settled on another connection, so its tag stays until then.
func (t *tagTable) trim(limit int) {
	if len(t.byTag) <= limit {
		return
	}
	tags := slices.Sorted(maps.Keys(t.byTag))
	for _, tag := range tags[:len(tags)-limit*3/4] {
		t.remove(t.byTag[tag])
	}
}
