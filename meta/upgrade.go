package meta

import (
	"context"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

// Version returns the semantics version that the cluster has agreed on, from the local map.
func (g *Group) Version() (version uint32) {
	g.machine.read(func(s *state.State) { version = s.Version() })
	return version
}

// Upgrade raises the cluster's version to this build's, for good, and returns it.
// It fails with proto.CodeUnsafe unless every peer is online and supports that version.
func (g *Group) Upgrade(ctx context.Context) (uint32, error) {
	if err := g.CatchUp(ctx); err != nil {
		return 0, err
	}
	to := g.self.Supports()
	if version := g.Version(); version >= to {
		return version, nil
	}
	// The map is not enough: a node may have been rolled back, and not have said so yet.
	answers, _ := g.survey(ctx)
	if err := checkUpgrade(g.Peers(), append(answers, g.standing(g.mesh.Self())), to); err != nil {
		return 0, err
	}
	if _, err := g.write(ctx, state.Entry{Upgrade: &state.Upgrade{To: to}}); err != nil {
		return 0, err
	}
	return g.Version(), nil
}

func checkUpgrade(peers []Peer, answers []standing, to uint32) error {
	var obstacles []string
	for _, p := range peers {
		i := slices.IndexFunc(answers, func(s standing) bool { return s.Member.Node() == p.ID })
		if i < 0 {
			obstacles = append(obstacles, p.Name+" is offline")
		} else if answers[i].Supports < to {
			obstacles = append(obstacles, p.Name+" runs an older build")
		}
	}
	if len(obstacles) > 0 {
		return proto.Errorf(proto.CodeUnsafe, "the cluster cannot move to version %d: %s", to, strings.Join(obstacles, ", "))
	}
	return nil
}
