package meta

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

// errRebuilding is the obstacle of a member that stands in for a damaged one.
var errRebuilding = errors.New("its meta files were damaged or lost, and it waits for a majority of intact members to take it back; " +
	"if there is none, run `flotilla cluster recover` with a survivor whose files are intact, or else with this node")

// isDamage reports whether a failure to load the files calls for a new member.
func isDamage(err error) bool {
	return (errors.Is(err, vfs.ErrDamaged) || errors.Is(err, syscall.EIO)) &&
		!errors.Is(err, proto.ErrNewerFormat) && !errors.Is(err, seal.ErrKey)
}

// asideDir holds the damaged directories. While it exists the node is rebuilding,
// so it is made before they move, and even if there are none.
func (g *Group) asideDir() string {
	return filepath.Join(cmp.Or(g.config.AsideDir, g.config.Dir+".aside"), "meta")
}

// loadOrRebuild loads the member's files, or else sets them aside for a new member.
// The old one may have voted and acknowledged, and can no longer say what.
func (g *Group) loadOrRebuild() error {
	err := g.load()
	if isDamage(err) {
		g.log.Error().Err(err).Str("aside", g.asideDir()).Msg("the meta group's files are damaged; this node will rejoin as a new member")
		if err = g.setAside(); err == nil {
			err = g.load()
		}
	}
	if err != nil {
		return err
	}
	switch _, err := g.config.FS.List(g.asideDir()); {
	case err == nil:
		g.beginRebuild()
	case !errors.Is(err, fs.ErrNotExist):
		return err
	case g.config.Cluster != "":
		return g.rebuildIfLost()
	}
	return nil
}

func (g *Group) setAside() error {
	fsys, dir, aside := g.config.FS, g.config.Dir, g.asideDir()
	if err := fsys.MkdirAll(aside); err != nil {
		return err
	}
	if err := fsys.Rename(dir, filepath.Join(aside, proto.RandomID())); err != nil {
		return err
	}
	return errors.Join(fsys.SyncDir(aside), fsys.SyncDir(filepath.Dir(dir)))
}

// rebuildIfLost is for a node that holds replicas. If its files name no cluster, they
// have been lost: a new cluster would reuse the replicas' ids, and delete them as its own.
func (g *Group) rebuildIfLost() error {
	if closed(g.joined) || g.rebuilding.Load() {
		return nil
	}
	g.log.Error().Err(vfs.Damaged(g.config.Dir, "it names no cluster, though the node holds stream replicas")).
		Msg("the meta group's files are damaged; this node will rejoin as a new member")
	g.beginRebuild()
	if err := g.config.FS.MkdirAll(g.asideDir()); err != nil {
		return fmt.Errorf("note that the meta member is being rebuilt: %w", err)
	}
	return nil
}

func (g *Group) beginRebuild() {
	g.rebuilding.Store(true)
	g.founder.Rejoin(g.config.Cluster)
	if g.config.Cluster != "" {
		g.mesh.SetCluster(g.config.Cluster)
	}
	g.noteObstacle(errRebuilding)
	g.log.Warn().Str("reason", errRebuilding.Error()).Msg("this node is not a member of the meta group yet")
}

// endRebuild discards the damaged files, once the node has the whole map again.
func (g *Group) endRebuild() {
	if !g.rebuilding.Swap(false) {
		return
	}
	if err := g.config.FS.RemoveAll(g.asideDir()); err != nil {
		g.log.Warn().Err(err).Msg("cannot remove the damaged meta files; the next start tries again")
	}
	g.repairs.Add(1)
	g.log.Info().Msg("rebuilt this node's member of the meta group")
}

// DiskHealthy is false while a write of the member's has hung for 5 s, and after one
// has failed for another cause than space. It does not block.
func (g *Group) DiskHealthy() bool { return !closed(g.joined) || g.store.Healthy() }
