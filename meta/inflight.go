package meta

import (
	"slices"
	"sync"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/placement"
	"github.com/flotillamq/flotilla/proto"
)

// inFlight holds the streams that a leader has placed but not yet applied. The
// map cannot show them, and without them concurrent creates would all land on
// the same nodes. The zero value is empty.
type inFlight struct {
	mu       sync.Mutex
	byTenant map[string][]*proposal
}

// proposal is one placement, shared by all the equal creates in flight.
type proposal struct {
	tenant  string
	config  *proto.StreamConfig
	members []proto.MemberID
	count   int
}

// place fills in op's members, or why there can be none. candidates returns the
// nodes, loaded with the proposals too. The caller calls release once op has
// been applied or given up.
func (f *inFlight) place(op *state.CreateStream, candidates func([]*proposal) []placement.Node) (release func()) {
	op.Members, op.Unplaced = nil, ""
	if op.Config.Validate() != nil {
		return func() {} // the log refuses it, with the reason
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.find(op)
	if p == nil {
		request, peers := placement.RequestFor(&op.Config), candidates(f.all())
		nodes, err := placement.Choose(request, peers)
		for err != nil && op.Tenant == proto.InternalTenant && request.Replicas > 1 {
			request.Replicas--
			nodes, err = placement.Choose(request, peers)
		}
		if err != nil {
			op.Unplaced = err.Error()
			return func() {}
		}
		p = f.add(op, nodes)
	}
	p.count++
	op.Members = p.members
	return func() { f.release(p) }
}

func (f *inFlight) find(op *state.CreateStream) *proposal {
	for _, p := range f.byTenant[op.Tenant] {
		// Only one declaration of a queue takes effect, so only one must count as load.
		if p.config.Name == op.Config.Name && (p.config.Equal(&op.Config) || op.Declare != nil && p.config.SamePlacement(&op.Config)) {
			return p
		}
	}
	return nil
}

func (f *inFlight) all() (all []*proposal) {
	for _, proposals := range f.byTenant {
		all = append(all, proposals...)
	}
	return all
}

func (f *inFlight) add(op *state.CreateStream, nodes []proto.NodeID) *proposal {
	p := &proposal{tenant: op.Tenant, config: &op.Config, members: newMembers(nodes)}
	if f.byTenant == nil {
		f.byTenant = map[string][]*proposal{}
	}
	f.byTenant[p.tenant] = append(f.byTenant[p.tenant], p)
	return p
}

func (f *inFlight) release(p *proposal) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if p.count--; p.count > 0 {
		return
	}
	f.byTenant[p.tenant] = slices.DeleteFunc(f.byTenant[p.tenant], func(other *proposal) bool { return other == p })
	if len(f.byTenant[p.tenant]) == 0 {
		delete(f.byTenant, p.tenant)
	}
}

// candidates describes the peers for placement.
func (g *Group) candidates(proposals []*proposal) (nodes []placement.Node) {
	g.machine.read(func(s *state.State) { nodes = loadedPeers(s, proposals) })
	for i := range nodes {
		seen, _ := g.mesh.Peer(nodes[i].ID)
		nodes[i].Online, nodes[i].FreeBytes = seen.Healthy, seen.FreeBytes
		if seen.Shortage.Has(proto.ShortOfDisk) {
			nodes[i].FreeBytes = 0 // what is below its floor is not for new replicas
		}
	}
	return nodes
}

func loadedPeers(s *state.State, proposals []*proposal) (nodes []placement.Node) {
	planned := placement.Loads{}
	for _, p := range proposals {
		// One that has been applied, but not yet released, is in the map already.
		if s.Stream(p.tenant, p.config.Name) == nil && p.tenant != proto.InternalTenant {
			planned.Add(p.members)
		}
	}
	for _, p := range s.Peers() {
		id := p.Member.Node()
		nodes = append(nodes, placement.Node{ID: id, Name: p.Name, Tags: p.Tags, Draining: s.Draining(id), Load: s.Load(id).Plus(planned[id])})
	}
	return nodes
}
