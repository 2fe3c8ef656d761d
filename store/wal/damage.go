package wal

import (
	"errors"

	"github.com/flotillamq/flotilla/store/vfs"
)

// Open refuses a WAL with any bad batch, since it cannot tell whose records were
// there. A running WAL can. So it condemns a segment in which it meets damage: the
// cleaner empties it and all before it at once, and the keeper deletes them. An
// entry that is damaged moves too, and fails its own checksum in a sound batch.

// condemn has a segment released soon. The caller holds the lock.
func (w *WAL) condemn(generation uint64) {
	w.condemned = max(w.condemned, generation)
	w.wakeCleaner.raise()
	w.wakeKeeper.raise()
}

// sealCondemned moves on from the current segment, if that has to go.
func (w *WAL) sealCondemned() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.accepting() == nil && w.current().generation <= w.condemned && len(w.ready) > 0 {
		w.rollOver()
		w.openBatch() // only a later batch can say that the segment is not needed
	}
}

// load returns the data of an entry that locate found, having checked whatever
// has come from the disk.
func (l *Log) load(index uint64, s slot, data []byte, source *segment) (_ []byte, err error) {
	if source != nil {
		data, err = readData(source, s)
	}
	if err == nil && (source != nil || s.damaged) && vfs.Checksum(0, data) != s.sum {
		path := filePath(l.wal.options.Dir, s.generation, suffixSegment)
		err = vfs.Damaged(path, "entry %d, at byte %d, fails its checksum", index, s.offset)
	}
	if errors.Is(err, vfs.ErrDamaged) {
		l.noteDamage(index, s, err)
	}
	return data, err
}

// noteDamage tells the owner, unless it knows or the entry has been dropped since.
func (l *Log) noteDamage(index uint64, read slot, damage error) {
	w := l.wal
	w.mu.Lock()
	if !read.damaged {
		w.condemn(read.generation)
	}
	s, news := l.index.at(index), false
	if s != nil && s.total == read.total && s.term == read.term && s.sum == read.sum {
		news, s.damaged = !s.damaged, true
	}
	w.mu.Unlock()
	if news && w.options.OnDamaged != nil {
		w.options.OnDamaged(l, index, damage)
	}
}
