package replica

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/wal"
)

// label says whose a log in the WAL is. Its tags are permanent.
type label struct {
	raftnet.Address
	// Lost marks an empty log that stands for a member whose own is gone. Without a
	// member, it is the host's amnesia.
	Lost bool `cbor:"4,keyasint,omitempty"`
}

func decodeLabel(encoded []byte) (l label, err error) {
	err = proto.Decode(encoded, &l)
	return l, err
}

// recover starts a replica for each log in the WAL.
func (h *Host) recover() error {
	logs, err := h.memberLogs()
	if err != nil {
		return err
	}
	var opening errgroup.Group
	opening.SetLimit(2 * runtime.GOMAXPROCS(0))
	for _, log := range logs {
		opening.Go(func() error {
			l, err := decodeLabel(log.Label())
			if err == nil {
				h.start(l, log, nil)
			}
			return err
		})
	}
	if err := opening.Wait(); err != nil {
		return err
	}
	return h.findOrphans()
}

// memberLogs returns each stream's log. Of two, the older was being replaced at a crash.
func (h *Host) memberLogs() (map[proto.StreamID]*wal.Log, error) {
	logs := map[proto.StreamID]*wal.Log{}
	for _, log := range h.wal.Logs() {
		l, err := decodeLabel(log.Label())
		switch node := l.Member.Node(); {
		case err != nil:
			return nil, fmt.Errorf("read a member's address in the write-ahead log: %w", err)
		case l.Lost && node == "":
			h.amnesia.Store(log)
			continue
		case node != h.Mesh.Self():
			return nil, vfs.Damaged(h.WALDir, "it belongs to node %s, and this is node %s", node, h.Mesh.Self())
		}
		if older := logs[l.Group.Stream]; older != nil {
			if err := older.Remove(); err != nil {
				return nil, err
			}
		}
		logs[l.Group.Stream] = log
	}
	return logs, nil
}

// findOrphans notes the stores that have no log. It removes the empty ones of members
// whose creation never reached the WAL.
func (h *Host) findOrphans() error {
	names, err := h.FS.List(h.StreamsDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, name := range names {
		id, ours := streamOfDir(name)
		if !ours || h.replica(id) != nil {
			continue
		}
		options := h.storeOptions(raftnet.Address{Group: raftnet.Group{Stream: id}})
		if used, unreadable := store.HasMessages(options); unreadable == nil && !used && h.amnesia.Load() == nil {
			err = errors.Join(err, h.FS.RemoveAll(options.Dir))
			continue
		}
		h.mu.Lock()
		h.orphans[id] = true
		h.mu.Unlock()
	}
	if err != nil || len(h.orphans) == 0 || h.amnesia.Load() != nil {
		return err
	}
	// A WAL that has forgotten one member may have forgotten others.
	mark, err := markAmnesia(h.wal)
	h.amnesia.Store(mark)
	return err
}
