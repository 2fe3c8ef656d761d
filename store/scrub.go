package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/flotillamq/flotilla/store/vfs"
)

// scrubBytes is the most that a scrub reads between two calls of its pace.
const scrubBytes = 256 << 10

// ErrStaleCheckpoint comes with vfs.ErrDamaged when no live message is harmed, so
// that a new checkpoint heals the store: the damage is to the manifest, to the
// state file, or inside removed records.
var ErrStaleCheckpoint = errors.New("a new checkpoint will replace it")

// Scrub reads the checkpoint's files and checks every byte. It calls pace before
// each piece, and stops with its error. It goes on past damage, which it notes
// for Store.Damaged and returns as vfs.ErrDamaged. It rebuilds a bad index.
//
// A pass starts from 0, and is over when next is 0 and pace has not failed.
// Otherwise next is where to resume, in this export or a later one. The file that
// was being read is then read again from its start.
func (e *Export) Scrub(from uint64, pace func(bytes int) error) (next uint64, err error) {
	s := scrubber{export: e, dir: e.keeper.dir, pace: pace}
	next, err = s.run(from)
	if e.closed.Load() || e.keeper.isClosed() {
		return from, errExportClosed // the files may have gone, through no fault of the disk
	}
	return next, errors.Join(err, cmp.Or(s.harmful, s.stale))
}

type scrubber struct {
	export *Export
	dir    directory
	pace   func(bytes int) error
	buf    []byte

	harmful, stale error // the first damage of each kind
}

func (s *scrubber) run(from uint64) (next uint64, err error) {
	if from == 0 {
		for _, check := range []func() error{s.checkManifest, s.checkState} {
			if err := check(); errors.Is(err, vfs.ErrDamaged) {
				s.noteStale(err)
			} else if err != nil {
				return 0, err
			}
		}
	}
	for _, info := range s.export.manifest.Segments {
		if info.LastSeq < from {
			continue
		}
		if err := s.checkSegment(info); err != nil {
			return info.FirstSeq, err
		}
	}
	return 0, nil
}

func (s *scrubber) noteStale(damage error) {
	s.stale = cmp.Or(s.stale, fmt.Errorf("%w; %w", damage, ErrStaleCheckpoint))
}

// checkManifest reads whichever is there by now, since a restart would too.
func (s *scrubber) checkManifest() error {
	path := s.dir.join(manifestName)
	return s.dir.use(path, func(file vfs.File) error {
		size, err := file.Size()
		if err == nil {
			err = s.load(file, path, size)
		}
		if err == nil {
			_, err = manifestFormat.With(s.dir.keys).Unseal(path, s.buf)
		}
		return err
	})
}

func (s *scrubber) checkState() error {
	info := s.export.manifest.State
	path, digest := s.dir.file(info.ID, stateSuffix), xxhash.New()
	err := s.dir.use(path, func(file vfs.File) error { return s.copy(digest, file, path, info.Length) })
	if err == nil && digest.Sum64() != info.Hash {
		return vfs.Damaged(path, "it does not match the manifest's hash of it")
	}
	return err
}

// checkSegment returns only what ends the scrub.
func (s *scrubber) checkSegment(info segmentInfo) error {
	seg, err := s.dir.segmentFile(info)
	if err != nil {
		return err
	}
	err = s.dir.use(seg.path, func(file vfs.File) error { return s.load(file, seg.path, info.fileLength()) })
	loaded := err == nil
	if loaded {
		err = seg.verify(s.buf, nil)
	}
	switch err = s.export.keeper.blame(info, err); {
	case err == nil:
		return s.checkIndex(seg)
	case !errors.Is(err, vfs.ErrDamaged):
		return err
	case s.harmful == nil && loaded && s.sparesTheLiving(seg):
		s.noteStale(err)
	default:
		s.harmful = cmp.Or(s.harmful, err)
	}
	return nil
}

// sparesTheLiving reports whether the damage in s.buf is all in removed records.
func (s *scrubber) sparesTheLiving(seg segmentFile) bool {
	if seg.checkHeader(seg.path, s.buf) != nil || seg.Live == seg.Records {
		return false
	}
	m := s.export.manifest
	st, stateErr := s.dir.readState(m)
	tables, err := s.dir.readListing(seg)
	if stateErr != nil || err != nil {
		return false
	}
	v := verifier{crypter: seg.crypter}
	for _, t := range tables {
		t.markDead(m.Totals.FirstSeq, st.removed)
		for i, row := range t.rows {
			if _, err := v.exactly(s.buf[row.offset:][:t.length(i)], row.seq); err != nil && !row.dead {
				return false
			}
		}
	}
	return true
}

// checkIndex rebuilds the index of the sound segment in s.buf, if it is bad. That
// of the active segment is the store's to write, and may have grown since.
func (s *scrubber) checkIndex(seg segmentFile) error {
	m := s.export.manifest
	if m.Active && seg.ID == m.Segments[len(m.Segments)-1].ID {
		return nil
	}
	if o, data := s.dir.readIndex(seg); o != nil {
		return s.pace(len(data))
	}
	if tables, err := seg.scan(s.buf); err == nil {
		s.export.keeper.replaceIndex(seg, tables)
	}
	return nil
}

// load reads the start of a file into s.buf.
func (s *scrubber) load(file vfs.File, path string, length int64) error {
	s.buf = resize(s.buf, int(length))
	return s.read(file, path, s.buf, 0)
}

// copy passes on the start of a file that may be too large to load.
func (s *scrubber) copy(to io.Writer, file vfs.File, path string, length int64) error {
	for offset := int64(0); offset < length; offset += scrubBytes {
		s.buf = resize(s.buf, int(min(scrubBytes, length-offset)))
		if err := s.read(file, path, s.buf, offset); err != nil {
			return err
		}
		if _, err := to.Write(s.buf); err != nil {
			return err
		}
	}
	return nil
}

func (s *scrubber) read(file vfs.File, path string, b []byte, offset int64) error {
	for piece := range slices.Chunk(b, scrubBytes) {
		if err := s.pace(len(piece)); err != nil {
			return err
		}
		if err := readAt(file, path, piece, offset); err != nil {
			return err
		}
		offset += int64(len(piece))
	}
	return nil
}
