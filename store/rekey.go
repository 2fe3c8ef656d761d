package store

import (
	"errors"

	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

// Rekey counts the files that are not under the current key, and has the next checkpoint
// replace some of them. A segment's copy has the same content, dead records included,
// so that it still matches those of other replicas. One with a damaged live record
// cannot be copied, and is not counted.
func (s *Store) Rekey() (outdated int) {
	if s.err != nil {
		return 0
	}
	current, durable := s.dir.keys.Current(), s.keeper.lastDurable()
	if durable.key != current || durable.State.Key != current {
		outdated++
	}
	for _, seg := range s.segments {
		if seg.outdated(current) {
			outdated++
		}
	}
	if s.incomingOutdated() {
		outdated++
	}
	s.rekeying = outdated > 0
	return outdated
}

func (seg *segment) outdated(current seal.KeyID) bool {
	return seg.Key != current && seg.damagedSeq == 0
}

func (s *Store) incomingOutdated() bool {
	for key := range s.incomingKeys {
		if key != s.dir.keys.Current() {
			return true
		}
	}
	return false
}

// recode gives a copier every record of a segment. After damage, it is for the next
// checkpoint to find out whether the live ones can be saved.
func (c *Checkpoint) recode(dir directory, source segmentInfo, out *copier) error {
	from, err := dir.segmentFile(source)
	if err != nil {
		return err
	}
	data, err := dir.readStart(from.path, source.fileLength(), nil)
	if err == nil {
		err = from.verify(data, func(r *record, plain []byte) {
			out.add(Ref{Seq: r.seq, Time: r.time, Subject: string(r.subject), Size: r.size}, r.flags, plain)
		})
	}
	if errors.Is(err, vfs.ErrDamaged) {
		out.rewrite.damaged = out.rewrite.sources[0]
	}
	return c.store.keeper.blame(source, err)
}

// CheckKeys fails with seal.ErrKey if a store needs a key that it is not given. It
// changes nothing, and leaves any other fault for Open to find.
func CheckKeys(o Options) error {
	dir := o.directory()
	m, err := dir.readManifest()
	if errors.Is(err, seal.ErrKey) {
		return err
	}
	return dir.checkKeys(m)
}

// checkKeys checks the files that a manifest names. Without one, that may be any.
func (d directory) checkKeys(m *manifest) error {
	if m == nil {
		return vfs.CheckKeys(d.fs, d.path, d.keys)
	}
	for _, info := range m.Segments {
		if !d.keys.Has(info.Key) {
			_, err := d.segmentFile(info)
			return err
		}
	}
	_, err := stateFormat.With(d.keys).Cipher(d.file(m.State.ID, stateSuffix), vfs.Header{Key: m.State.Key})
	return err
}

// CountKeys adds a store's files to counts, by the key that they are under, or zero for
// none. It opens only those that the manifest does not speak for. The store may be in use.
func CountKeys(o Options, counts map[seal.KeyID]int) error {
	dir, listed := o.directory(), make(map[uint64]seal.KeyID)
	if m, err := dir.readManifest(); err == nil {
		for _, info := range m.Segments {
			listed[info.ID] = info.Key
		}
	}
	err := vfs.VisitKeys(o.FS, o.Dir, func(name string) (key seal.KeyID, known bool) {
		if id, _, ok := parseName(name); ok {
			key, known = listed[id]
		}
		return key, known
	}, func(_ string, key seal.KeyID) { counts[key]++ })
	return errors.Join(err, vfs.CountKeys(o.FS, dir.incoming().path, counts))
}
