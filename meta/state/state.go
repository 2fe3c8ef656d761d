// Package state is the map that the meta group replicates: peers, tenants, streams,
// durable consumers and exchanges, with the entries that change it and its snapshot.
//
// Invariants:
//   - Apply reads no clock, draws no random number, does no I/O and decides
//     nothing by the order of a map.
//   - A refused entry leaves the map as it was.
//   - A request acts at most once, however many copies of it are committed.
//   - A stream's or a consumer's id is the index that created it.
//   - An Assignment is never modified: a change makes a copy with a higher Revision.
//   - No two streams of a tenant capture the same subject, or copy a message in a circle.
//   - No two tenants share an account id or an access key, and one goes only when it is empty.
//   - A classic queue has its own consumer, unless it is being restored.
//   - Every member and leaver is on a peer, and a member leaves an Assignment only
//     by a Settle for the Layout that it is leaving in, by its own Renew, or by an
//     operator's RecoverStream.
//   - The cluster's version never falls, and every peer supports it.
//   - No two peers share a name. A superseded one keeps its new name, and drains.
//   - The map stays within its limits, so its snapshot can be sent.
//
// It is not for import outside Flotilla, and may change in any release.
package state

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/flotillamq/flotilla/placement"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

// State is the map at one log index. Reads may run together, but not with a change.
type State struct {
	applied  uint64 // the last index seen
	revision uint64 // the last index that changed the map
	version  uint32 // zero means 1
	gaps     []gap  // oldest first

	peers    map[proto.NodeID]Peer
	draining map[proto.NodeID]bool // holds no false
	removed  []proto.NodeID
	voters   Voters

	streams map[proto.StreamID]*proto.Assignment
	doubts  map[proto.StreamID][]proto.MemberID // of each stream in doubt, its holders at the last gap
	tenants map[string]*tenant
	routers map[string]map[string]*Router // by tenant, and then by folded name
	journal journal
	load    placement.Loads
	leavers map[proto.NodeID]int // holds no zero
	usage   usage
	usageBy map[string]usage // by tenant

	registry   registry
	tombstones []tombstone // oldest first

	receipts receipts
}

// tenant indexes one tenant's streams.
type tenant struct {
	names    map[string]proto.StreamID
	subjects subject.Tree[proto.StreamID]
	mirrors  map[string][]string // sorted, by their origin's name

	limitedQueues int
}

// New returns the state before the first entry.
func New() *State {
	return &State{
		peers:    map[proto.NodeID]Peer{},
		draining: map[proto.NodeID]bool{},
		streams:  map[proto.StreamID]*proto.Assignment{},
		doubts:   map[proto.StreamID][]proto.MemberID{},
		tenants:  map[string]*tenant{},
		routers:  map[string]map[string]*Router{},
		load:     placement.Loads{},
		leavers:  map[proto.NodeID]int{},
		registry: newRegistry(),
		usageBy:  map[string]usage{},
		receipts: receipts{byRequest: map[string]receipt{}},
	}
}

// Outcome is what applying an entry gave.
type Outcome struct {
	// Index is where the request was decided.
	Index uint64
	// Assignment is the stream that the entry concerned, unless it is gone.
	Assignment *proto.Assignment
	Err        error // a *proto.Error
}

// Apply applies the entry at index, which must be beyond Applied.
func (s *State) Apply(index uint64, e *Entry) Outcome {
	s.applied = index
	operations := e.operations()
	if len(operations) == 0 {
		return Outcome{Index: index}
	}
	if outcome, settled := s.screen(e); settled {
		outcome.Index = cmp.Or(outcome.Index, index)
		return outcome
	}
	outcome := Outcome{Index: index}
	if e.Owner != "" && s.Tenant(e.Owner) == nil {
		outcome.Err = proto.TenantNotFound(e.Owner)
	} else {
		outcome.Assignment, outcome.Err = operations[0].apply(s, stamp{index, e.Time})
	}
	if e.Request != "" {
		s.receipts.add(receiptOf(e.Request, outcome))
	}
	return outcome
}

// screen returns the outcome of an entry that must not act, since it may be a repeat.
func (s *State) screen(e *Entry) (outcome Outcome, settled bool) {
	if outcome, repeated := s.Recall(e.Request); repeated {
		return outcome, true
	}
	if e.Request != "" && e.After < s.receipts.forgotten {
		return Outcome{Err: proto.Errorf(proto.CodeOutcomeUnknown, "the request is too old to tell whether it was already carried out")}, true
	}
	return Outcome{}, false
}

// Applied returns the last index that the state has seen.
func (s *State) Applied() uint64 { return s.applied }

// Revision returns the last index that changed the map.
func (s *State) Revision() uint64 { return s.revision }

// Stream returns the tenant's stream of that name, or nil.
func (s *State) Stream(tenant, name string) *proto.Assignment {
	if t := s.tenants[tenant]; t != nil {
		return s.streams[t.names[name]]
	}
	return nil
}

// StreamByID returns the stream with that id, or nil.
func (s *State) StreamByID(id proto.StreamID) *proto.Assignment { return s.streams[id] }

// Route returns the tenant's stream that captures the subject, or nil. It does
// not allocate.
func (s *State) Route(tenant, subject string) *proto.Assignment {
	t := s.tenants[tenant]
	if t == nil {
		return nil
	}
	var room [1]proto.StreamID // patterns never overlap, so at most one matches
	if found := t.subjects.AppendMatches(room[:0], subject); len(found) > 0 {
		return s.streams[found[0]]
	}
	return nil
}

// Streams returns the tenant's streams by name.
func (s *State) Streams(tenant string) []*proto.Assignment {
	t := s.tenants[tenant]
	if t == nil {
		return nil
	}
	streams := make([]*proto.Assignment, 0, len(t.names))
	for _, id := range t.names {
		streams = append(streams, s.streams[id])
	}
	slices.SortFunc(streams, func(a, b *proto.Assignment) int { return cmp.Compare(a.Config.Name, b.Config.Name) })
	return streams
}

// Mirrors returns, in order, the names of the tenant's streams that mirror the origin.
func (s *State) Mirrors(tenant, origin string) []string {
	if t := s.tenants[tenant]; t != nil {
		return slices.Clone(t.mirrors[origin])
	}
	return nil
}

// All yields every tenant's streams, in no fixed order.
func (s *State) All() iter.Seq[*proto.Assignment] { return maps.Values(s.streams) }

// Load returns what has been assigned to a node.
func (s *State) Load(node proto.NodeID) placement.Load { return s.load[node] }

// Leavers counts the replicas that are leaving a node, which its Load does not.
func (s *State) Leavers(node proto.NodeID) int { return s.leavers[node] }

// insert and remove keep the indexes in step with s.streams.
func (s *State) insert(a *proto.Assignment) {
	t := s.tenants[a.Tenant]
	if t == nil {
		t = &tenant{names: map[string]proto.StreamID{}, mirrors: map[string][]string{}}
		s.tenants[a.Tenant] = t
	}
	s.streams[a.ID] = a
	s.journal.add(s.applied, a.ID)
	t.names[a.Config.Name] = a.ID
	for _, pattern := range a.Config.Subjects {
		t.subjects.Add(pattern, a.ID)
	}
	if m := a.Config.Mirror; m != nil {
		at, _ := slices.BinarySearch(t.mirrors[m.Stream], a.Config.Name)
		t.mirrors[m.Stream] = slices.Insert(t.mirrors[m.Stream], at, a.Config.Name)
	}
	if limited(&a.Config) {
		t.limitedQueues++
	}
	if !a.Internal() {
		s.load.Add(a.Members)
		s.countLeavers(a, +1)
	}
}

func (s *State) remove(a *proto.Assignment) {
	t := s.tenants[a.Tenant]
	delete(s.streams, a.ID)
	s.journal.add(s.applied, a.ID)
	delete(t.names, a.Config.Name)
	for _, pattern := range a.Config.Subjects {
		t.subjects.Remove(pattern, a.ID)
	}
	if m := a.Config.Mirror; m != nil {
		t.mirrors[m.Stream] = slices.DeleteFunc(t.mirrors[m.Stream], func(name string) bool { return name == a.Config.Name })
		if len(t.mirrors[m.Stream]) == 0 {
			delete(t.mirrors, m.Stream)
		}
	}
	if limited(&a.Config) {
		t.limitedQueues--
	}
	if len(t.names) == 0 {
		delete(s.tenants, a.Tenant)
	}
	if !a.Internal() {
		s.load.Remove(a.Members)
		s.countLeavers(a, -1)
	}
}

func (s *State) countLeavers(a *proto.Assignment, sign int) {
	for _, m := range a.Leaving {
		if s.leavers[m.Node()] += sign; s.leavers[m.Node()] == 0 {
			delete(s.leavers, m.Node())
		}
	}
}
