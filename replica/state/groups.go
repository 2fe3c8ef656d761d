package state

import (
	"maps"
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

// group is the subscribers of a stream queue that share its partitions and positions.
// Each partition has one owner, as long as there is any member.
type group struct {
	Committed map[int]uint64 `cbor:"1,keyasint,omitempty"` // the next offset, by partition

	// These last only while there are members.
	Members []proto.MemberKey `cbor:"2,keyasint,omitempty"` // oldest first
	Owners  []proto.MemberKey `cbor:"3,keyasint,omitempty"` // by partition
	Start   []uint64          `cbor:"4,keyasint,omitempty"` // by partition; the founder's
}

func (m *Machine) checkGroup(name string) *proto.Error {
	switch {
	case name == "" || len(name) > proto.MaxNameBytes:
		return proto.Errorf(proto.CodeBadRequest, "a group's name needs 1 to %d bytes", proto.MaxNameBytes)
	case m.groups[name] == nil && len(m.groups) >= m.bounds.groups:
		return m.atLimit("groups", "delete some")
	}
	return nil
}

func (m *Machine) groupNamed(name string) *group {
	if m.groups[name] == nil {
		m.groups[name] = new(group)
	}
	return m.groups[name]
}

func (m *Machine) dropIfBare(name string) {
	if g := m.groups[name]; len(g.Members)+len(g.Committed) == 0 {
		delete(m.groups, name)
	}
}

// Committed returns a group's position in a partition, if it has one.
func (m *Machine) Committed(group string, partition int) (next uint64, ok bool) {
	if g := m.groups[group]; g != nil {
		next, ok = g.Committed[partition]
	}
	return next, ok
}

// commitTarget stops at the partition's end, so that no entry is skipped before it exists.
func (m *Machine) commitTarget(ack *proto.Ack) (next uint64, advances bool) {
	next = min(ack.Seq, m.partitions[ack.Partition].next)
	committed, _ := m.Committed(ack.Consumer, ack.Partition)
	return next, next > committed
}

func (m *Machine) commitPosition(ack *proto.Ack) {
	if next, advances := m.commitTarget(ack); advances {
		m.groupNamed(ack.Consumer).commit(ack.Partition, next)
	}
}

func (g *group) commit(partition int, next uint64) {
	if g.Committed == nil {
		g.Committed = map[int]uint64{}
	}
	g.Committed[partition] = next
}

func (g *group) add(joiner proto.MemberKey, start []uint64, partitions int) {
	if len(g.Members) == 0 {
		g.Owners, g.Start = make([]proto.MemberKey, partitions), start
	}
	g.Members = append(g.Members, joiner)
	g.balance()
	// A client that restarts must not wait behind its own dead connection.
	if !slices.Contains(g.Owners, joiner) {
		busiest, _ := g.extremes(g.loads())
		g.Owners[slices.Index(g.Owners, busiest)] = joiner
	}
}

func (g *group) remove(leaver proto.MemberKey) {
	g.Members = slices.DeleteFunc(g.Members, func(key proto.MemberKey) bool { return key == leaver })
	if len(g.Members) == 0 {
		*g = group{Committed: g.Committed}
		return
	}
	for i, owner := range g.Owners {
		if owner == leaver {
			g.Owners[i] = 0
		}
	}
	g.balance()
}

// balance gives out the partitions that have no owner, and then moves as few as it
// takes for no member to have two more than another.
func (g *group) balance() {
	loads := g.loads()
	for {
		from, to := g.extremes(loads)
		if loads[0] > 0 {
			from = 0
		} else if loads[from]-loads[to] < 2 {
			return
		}
		g.Owners[slices.Index(g.Owners, from)] = to
		loads[from]--
		loads[to]++
	}
}

func (g *group) loads() map[proto.MemberKey]int {
	loads := map[proto.MemberKey]int{}
	for _, owner := range g.Owners {
		loads[owner]++
	}
	return loads
}

// extremes returns the oldest of the busiest members, and the newest of the idlest.
func (g *group) extremes(loads map[proto.MemberKey]int) (busiest, idlest proto.MemberKey) {
	busiest, idlest = g.Members[0], g.Members[0]
	for _, key := range g.Members {
		if loads[key] > loads[busiest] {
			busiest = key
		}
		if loads[key] <= loads[idlest] {
			idlest = key
		}
	}
	return busiest, idlest
}

func cloneGroups(groups map[string]*group) map[string]*group {
	copied := make(map[string]*group, len(groups))
	for name, g := range groups {
		copied[name] = &group{Committed: maps.Clone(g.Committed), Members: slices.Clone(g.Members), Owners: slices.Clone(g.Owners), Start: g.Start}
	}
	return copied
}
