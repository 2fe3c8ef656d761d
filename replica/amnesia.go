package replica

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/wal"
)

// A damaged WAL may have lost any member's vote or entries, and the list of members too.
// So it is set aside whole, and the new one starts with a mark. While that is there, each
// member that the map gives this node is recorded as lost instead of being made.

// asidePrefix and a number name a WAL that was set aside.
const asidePrefix = "wal-"

func (h *Host) openWAL() (err error) {
	options := wal.Options{
		FS: h.FS, Dir: h.WALDir, Keys: h.Keys, Create: h.Fresh, Frugal: h.ShortOfDisk,
		OnPinned: h.unpin, OnDamaged: h.noteDamagedEntry, OnSync: h.OnSync, Logger: h.Logger,
	}
	if h.wal, err = wal.Open(options); !errors.Is(err, vfs.ErrDamaged) {
		return err
	}
	h.Logger.Error().Err(err).Str("aside", h.AsideDir).Msg("the write-ahead log is damaged; it is set aside, and this node's replicas will be rebuilt from their peers")
	if err := h.replaceWAL(); err != nil {
		return fmt.Errorf("replace the damaged one: %w", err)
	}
	h.wal, err = wal.Open(options)
	return err
}

// replaceWAL may be cut short anywhere: the next start finds the WAL damaged, missing or marked.
func (h *Host) replaceWAL() error {
	next := h.WALDir + ".new"
	if err := h.FS.RemoveAll(next); err != nil {
		return err
	}
	w, err := wal.Open(wal.Options{FS: h.FS, Dir: next, Keys: h.Keys, Create: true, Frugal: true, Logger: h.Logger})
	if err != nil {
		return err
	}
	_, err = markAmnesia(w)
	if err = errors.Join(err, w.Close(), h.FS.MkdirAll(h.AsideDir)); err != nil {
		return err
	}
	earlier, err := h.setAside()
	if err != nil {
		return err
	}
	err = h.FS.Rename(h.WALDir, filepath.Join(h.AsideDir, fmt.Sprintf("%s%04d", asidePrefix, len(earlier))))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := h.FS.SyncDir(h.AsideDir); err != nil {
		return err
	}
	if err := h.FS.Rename(next, h.WALDir); err != nil {
		return err
	}
	return h.FS.SyncDir(filepath.Dir(h.WALDir))
}

func markAmnesia(w *wal.WAL) (*wal.Log, error) { return w.Create(proto.Encode(label{Lost: true})) }

// setAside returns the paths of the damaged WALs, oldest first.
func (c *Config) setAside() (dirs []string, err error) {
	names, err := c.FS.List(c.AsideDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, name := range names {
		if strings.HasPrefix(name, asidePrefix) {
			dirs = append(dirs, filepath.Join(c.AsideDir, name))
		}
	}
	return dirs, err
}

// Reconciled says that every member which this node had before it started has been
// passed to Ensure, or removed. It must not run beside those.
func (h *Host) Reconciled() error {
	if mark := h.amnesia.Load(); mark != nil {
		if err := mark.Remove(); err != nil {
			return err
		}
		h.amnesia.Store(nil)
	}
	dirs, err := h.setAside()
	h.mu.RLock()
	orphans := len(h.orphans)
	h.mu.RUnlock()
	if len(dirs) == 0 || orphans > 0 || slices.ContainsFunc(h.all(), (*replica).isLost) {
		return err
	}
	// Newest first, so that those that a crash leaves keep the lowest numbers.
	for _, dir := range slices.Backward(dirs) {
		if err := errors.Join(h.FS.RemoveAll(dir), h.FS.SyncDir(h.AsideDir)); err != nil {
			return err
		}
	}
	return err
}

// askForRenewal has a lost member replaced, which the meta group then announces.
func (r *replica) askForRenewal() error {
	a := r.assignment.Load()
	if a == nil || r.host.amnesia.Load() != nil || !slices.Contains(a.Members, r.address.Member) {
		return nil // there is no word from the map yet, or it is leaving anyway
	}
	if err := r.host.Renew(r.ctx, a.ID, r.address.Member); err != nil {
		if r.remains.Load() == nil && r.ctx.Err() == nil {
			r.appraise()
		}
		return fmt.Errorf("it is rebuilt once the other replicas have a majority, or else needs `flotilla stream recover`: %w", err)
	}
	r.host.totals.rebuilds.Add(1)
	r.named(r.logger.Info()).Msg("rebuilding a replica as a new member")
	return nil
}
