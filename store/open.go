package store

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

// Create makes an empty store, durably, in place of whatever is in the
// directory. Its first checkpoint is at the zero Position, with no state.
func Create(o Options) (*Store, error) {
	o, err := o.withDefaults()
	if err != nil {
		return nil, err
	}
	if err := o.FS.RemoveAll(o.Dir); err != nil {
		return nil, err
	}
	if err := o.FS.MkdirAll(o.Dir); err != nil {
		return nil, err
	}
	dir, m := o.directory(), &manifest{Owner: o.Owner}
	st := state{removed: roaring64.New(), subjects: new(subjectTree)}
	if m.State, err = dir.writeState(1, st); err != nil {
		return nil, err
	}
	if _, err := dir.commit(m); err != nil {
		return nil, err
	}
	return newStore(o, m, st), nil
}

// Open returns the store as of its last durable checkpoint, with the position
// and state given to that, and drops whatever was written later. A file that is
// missing, short, corrupt or another owner's is vfs.ErrDamaged, and one from a
// later release is proto.ErrNewerFormat. A missing key is seal.ErrKey. It reads no
// records, so damage to them shows later.
func Open(o Options) (s *Store, at Position, state []byte, err error) {
	if o, err = o.withDefaults(); err != nil {
		return nil, Position{}, nil, err
	}
	dir := o.directory()
	m, err := dir.readManifest()
	if err != nil {
		return nil, Position{}, nil, err
	}
	if err := dir.checkKeys(m); err != nil {
		return nil, Position{}, nil, err
	}
	if m.Owner != o.Owner {
		return nil, Position{}, nil, vfs.Damaged(o.Dir, "it belongs to %q, not to %q", m.Owner, o.Owner)
	}
	st, err := dir.readState(m)
	if err == nil {
		err = dir.rollBackTo(m)
	}
	if err != nil {
		return nil, Position{}, nil, err
	}
	s = newStore(o, m, st)
	if s.incoming = dir.incomingIndex(); s.incoming != 0 {
		s.incomingKeys = make(map[seal.KeyID]int)
		_ = vfs.CountKeys(dir.fs, dir.incoming().path, s.incomingKeys) // what is there only saves a transfer time
	}
	return s, m.Position, st.owner, nil
}

// HasMessages reports whether the directory holds a segment, whatever the state
// of its manifest. A missing directory holds none.
func HasMessages(o Options) (bool, error) {
	o, err := o.withDefaults()
	if err != nil {
		return false, err
	}
	names, err := o.FS.List(o.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return slices.ContainsFunc(names, func(name string) bool {
		_, suffix, ok := parseName(name)
		return ok && suffix == segmentSuffix
	}), err
}

// rollBackTo checks the manifest's segments, and removes all that it omits.
func (d directory) rollBackTo(m *manifest) error {
	// A process may have died between renaming the manifest and syncing that.
	// Were the old one to come back, it would need the files that go below.
	if err := d.sync(); err != nil {
		return err
	}
	for _, info := range m.Segments {
		if err := d.trimSegment(info); err != nil {
			return err
		}
	}
	return errors.Join(d.fs.RemoveAll(d.join(draftName)), d.sweep(m))
}

func (d directory) trimSegment(info segmentInfo) error {
	path := d.file(info.ID, segmentSuffix)
	return d.use(path, func(file vfs.File) error {
		size, err := checkSegmentFile(file, path, info)
		if err != nil || size == info.fileLength() {
			return err
		}
		return file.Truncate(info.fileLength())
	})
}

// checkSegment checks as much of a segment as Open does.
func (d directory) checkSegment(info segmentInfo) error {
	path := d.file(info.ID, segmentSuffix)
	return d.use(path, func(file vfs.File) error {
		_, err := checkSegmentFile(file, path, info)
		return err
	})
}

// checkSegmentFile checks a segment's header and length, and returns its size.
func checkSegmentFile(file vfs.File, path string, info segmentInfo) (int64, error) {
	size, err := checkSize(file, path, info.fileLength())
	if err != nil {
		return 0, err
	}
	header := make([]byte, vfs.HeaderSize)
	if err := readAt(file, path, header, 0); err != nil {
		return 0, err
	}
	return size, info.checkHeader(path, header)
}

func newStore(o Options, m *manifest, st state) *Store {
	dir := o.directory()
	s := &Store{
		dir:          dir,
		owner:        o.Owner,
		cache:        o.Cache,
		keeper:       newKeeper(dir, m),
		segmentBytes: o.SegmentBytes,
		totals:       m.Totals,
		subjects:     subjectTable{tree: st.subjects},
		removed:      st.removed,
		fill:         m.Fill,
		nextID:       slices.Max(m.fileIDs()) + 1,
	}
	for i, info := range m.Segments {
		seg := s.newSegment(info, info.Length)
		s.segments = append(s.segments, seg)
		if m.Active && i == len(m.Segments)-1 {
			s.active = seg
		}
		s.weighWaste(seg)
	}
	return s
}
