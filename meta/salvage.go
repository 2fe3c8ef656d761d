package meta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/flotillamq/flotilla/meta/disk"
	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

// recoverFromAside founds an epoch on the files that a member without a log has set aside.
// They stay until it has caught up, so a recovery that is cut short can be run again.
func (g *Group) recoverFromAside(ctx context.Context, own standing, others []standing) error {
	refuse := func(why string) error {
		return proto.Errorf(proto.CodeUnsafe, "node %s has no map, %s", g.self.Name, why)
	}
	if intact := withLogs(others); len(intact) > 0 {
		return refuse(fmt.Sprintf("but node %s has; make that one the survivor", g.nameOf(intact[0].Member.Node())))
	}
	s, err := g.salvage()
	if err != nil {
		return err
	}
	cluster := cmp.Or(own.Cluster, g.config.Cluster)
	switch {
	case s.Applied() == 0:
		return refuse("and no damaged files from which one can be read, so the cluster cannot be recovered from it")
	case cluster == "":
		return refuse("and no stream replica that names its cluster, so the cluster cannot be recovered from it")
	}
	g.log.Warn().Uint64("last_index", s.Applied()).Msg("recovering the meta group from what can be read of its damaged files")
	g.founder.Reinstate(cluster)
	return g.betweenInstances(ctx, func() error { return g.foundEpoch(s, s.Applied(), own, append(others, own)) })
}

// salvage returns the newest map in the files that were set aside, or an empty one.
func (g *Group) salvage() (*state.State, error) {
	names, err := g.config.FS.List(g.asideDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	newest := state.New()
	for _, name := range names {
		snapshot, entries, err := disk.Salvage(disk.Options{FS: g.config.FS, Keys: g.config.Keys, Dir: filepath.Join(g.asideDir(), name)})
		if err != nil {
			return nil, err
		}
		s, err := replay(snapshot, entries)
		if err != nil {
			return nil, err
		}
		if s.Applied() > newest.Applied() {
			newest = s
		}
	}
	return newest, nil
}
