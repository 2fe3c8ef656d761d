package meta

import (
	"context"
	"time"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

// maxServed bounds the requests of other nodes that are being served at once.
const maxServed = 4096

// The services between members. Their names and bodies are permanent.
var (
	// Package founding defines the bodies.
	foundingService = mesh.Service{Name: "meta.found", Lane: mesh.LaneControl}
	// A state.AddPeer, for the leader. It fails with the refusal, if there is one.
	joinService = mesh.Service{Name: "meta.join", Lane: mesh.LaneControl}
	// A state.Entry, for the leader. The reply is empty, and means that it is committed.
	proposeService = mesh.Service{Name: "meta.propose", Lane: mesh.LaneControl}
	// Empty, for the leader. The reply is the position of the map's last change.
	barrierService = mesh.Service{Name: "meta.barrier", Lane: mesh.LaneControl}
	// A position, for any member. The reply is empty, and means that it is applied.
	appliedService = mesh.Service{Name: "meta.applied", Lane: mesh.LaneControl}
	// A succession, for the leader. The reply is one whose To leads as was asked.
	stepDownService = mesh.Service{Name: "meta.stepdown", Lane: mesh.LaneControl}
	// A standing with its Node, for any member. The reply is one with the rest.
	standingService = mesh.Service{Name: "meta.standing", Lane: mesh.LaneControl}
)

// position is a place in the meta log.
type position struct {
	Index uint64 `cbor:"1,keyasint"`
}

type handler func(body []byte) (reply []byte, err error)

func (g *Group) registerServices() {
	g.serve(foundingService, g.founder.Answer)
	g.serve(appliedService, g.serveApplied)
	g.serve(standingService, g.serveStanding)
	g.serve(stepDownService, g.asLeader((*leadership).serveStepDown))
	g.serve(joinService, g.asLeader((*leadership).serveJoin))
	g.serve(proposeService, g.asLeader((*leadership).servePropose))
	g.serve(barrierService, g.asLeader((*leadership).serveBarrier))
}

// serve gives each request a task of its own, since a link's reader must not wait.
func (g *Group) serve(service mesh.Service, handle handler) {
	g.mesh.Handle(service, func(r *mesh.Request) {
		select {
		case g.serving <- struct{}{}:
		default:
			r.Fail(proto.Errorf(proto.CodeBusy, "node %s has too many meta requests waiting", g.self.Name))
			return
		}
		started := g.spawn(func() {
			defer func() { <-g.serving }()
			if reply, err := handle(r.Body); err != nil {
				r.Fail(err)
			} else {
				r.Reply(reply)
			}
		})
		if !started {
			<-g.serving
			r.Fail(proto.Errorf(proto.CodeNotLeader, "the meta member of node %s has stopped", g.self.Name))
		}
	})
}

// asLeader serves a request once this member leads and has passed its first
// barrier. Before that, its map may lack what earlier leaders committed.
func (g *Group) asLeader(handle func(*leadership, []byte) ([]byte, error)) handler {
	return func(body []byte) ([]byte, error) {
		l := g.leadership.Load()
		if l == nil || !pause(l.ctx, l.established, nil, nil) {
			return nil, proto.Errorf(proto.CodeNotLeader, "node %s does not lead the meta group", g.self.Name)
		}
		return handle(l, body)
	}
}

func (g *Group) serveApplied(body []byte) ([]byte, error) {
	var at position
	if err := proto.DecodeTransient(body, &at); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(g.ctx, spreadTimeout)
	defer cancel()
	w := waiter{group: g, ctx: ctx}
	return nil, w.until(nil, func() bool { return g.machine.applied() >= at.Index })
}

func (l *leadership) servePropose(body []byte) ([]byte, error) {
	// What the leader cannot read would stop it once committed.
	e, err := state.DecodeEntry(body)
	if err != nil {
		return nil, proto.Errorf(proto.CodeUnsupported, "the meta leader cannot read the request: %v", err)
	}
	e.Time = time.Now().UnixNano()
	if e.CreateStream != nil {
		defer l.inFlight.place(e.CreateStream, l.group.candidates)()
	}
	if e.UpdateStream != nil {
		l.group.placeUpdate(e.UpdateStream)
	}
	_, err = l.propose(e)
	l.nextBarrier() // tells the followers of the commit
	return nil, err
}

func (l *leadership) serveBarrier([]byte) ([]byte, error) {
	if !pause(l.ctx, l.nextBarrier(), nil, nil) {
		return nil, errDeposed
	}
	return proto.Encode(position{l.group.machine.revision()}), nil
}

func (l *leadership) serveJoin(body []byte) ([]byte, error) {
	var add state.AddPeer
	if err := proto.DecodeTransient(body, &add); err != nil {
		return nil, err
	}
	// A node asks until it hears from the group, which must not fill the log.
	var present bool
	var refusal error
	l.group.machine.read(func(s *state.State) { add.Supersedes = s.NodeNamed(add.Name) })
	if add.Supersedes == add.Member.Node() || l.group.mesh.Up(add.Supersedes) {
		add.Supersedes = ""
	}
	l.group.machine.read(func(s *state.State) { present, refusal = s.Has(add), s.CheckPeer(add) })
	if present || refusal != nil {
		return nil, refusal
	}
	e := &state.Entry{Request: proto.RandomID(), After: l.group.machine.applied(), Time: time.Now().UnixNano(), AddPeer: &add}
	outcome, err := l.propose(e)
	if err != nil {
		return nil, err
	}
	if old := add.Supersedes; outcome.Err == nil && old != "" && l.group.nameOf(add.Member.Node()) == add.Name {
		l.group.log.Warn().Str("peer", add.Name).Str("old", l.group.nameOf(old)).Msg("a new node has superseded the peer that had its name")
	}
	l.nextBarrier()
	return nil, outcome.Err
}
