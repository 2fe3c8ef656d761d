// Package share divides a node's budgets among tenants, without reserving anything for those
// that are idle.
//
// Invariants:
//   - A tenant holds at most three times what it leaves free, so three quarters if it is alone.
//   - One that holds nothing gets whatever is free.
//
// It is not for import outside Flotilla, and may change in any release.
package share

import (
	"sync"

	"github.com/flotillamq/flotilla/proto"
)

const heldPerFree = 3

// Owner is whom something is held for: a tenant's name, or Everyone.
type Owner string

// Everyone has nobody to leave room for.
const Everyone Owner = ""

// OwnerOf returns Everyone for a client of an open cluster.
func OwnerOf(id proto.Identity) Owner {
	if id.Anonymous() && id.Rights.Cluster {
		return Everyone
	}
	return Owner(id.Tenant)
}

// Room returns how much more fits into the share of one who holds so much. It may be negative.
func Room(held, free int) int { return free - (free+held+heldPerFree)/(heldPerFree+1) }

// Amount is a number of things, and their bytes.
type Amount struct{ Count, Bytes int }

func (a Amount) plus(b Amount) Amount  { return Amount{a.Count + b.Count, a.Bytes + b.Bytes} }
func (a Amount) minus(b Amount) Amount { return Amount{a.Count - b.Count, a.Bytes - b.Bytes} }

// Pool is a budget. It is safe for concurrent use.
type Pool struct {
	mu   sync.Mutex
	free Amount
	held map[Owner]Amount // has neither Everyone nor zeros
}

// NewPool returns a pool of that size.
func NewPool(size Amount) *Pool { return &Pool{free: size} }

// Take reports whether there was room.
func (p *Pool) Take(by Owner, wanted Amount) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	held := p.held[by]
	if !fits(wanted.Count, held.Count, p.free.Count) || !fits(wanted.Bytes, held.Bytes, p.free.Bytes) {
		return false
	}
	p.free = p.free.minus(wanted)
	p.note(by, held.plus(wanted))
	return true
}

func fits(wanted, held, free int) bool {
	return wanted <= free && (wanted == 0 || held == 0 || wanted <= Room(held, free))
}

// Give undoes one Take, or several.
func (p *Pool) Give(by Owner, taken Amount) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = p.free.plus(taken)
	p.note(by, p.held[by].minus(taken))
}

func (p *Pool) note(owner Owner, held Amount) {
	switch {
	case owner == Everyone:
	case held == Amount{}:
		delete(p.held, owner)
	case p.held == nil:
		p.held = map[Owner]Amount{owner: held}
	default:
		p.held[owner] = held
	}
}

// Free returns what nobody holds.
func (p *Pool) Free() Amount {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.free
}
