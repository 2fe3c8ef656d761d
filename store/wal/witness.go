package wal

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/flotillamq/flotilla/store/vfs"
)

// The witness's file is two blocks, which are overwritten in turn, so that a
// torn write leaves the other and a full disk is no obstacle. Each starts with a
// sealed batch sequence (uint64), and the rest is zeros.
const (
	witnessFile  = "confirmed"
	witnessSlots = 2
	sealedBytes  = vfs.HeaderSize + 8 + 4
)

var witnessFormat = vfs.Format{Magic: "FLOTCONF", Version: 1}

// witness notes, away from the segments, how far the chain of batches reaches.
// The chain cannot show that itself: with its end wiped out, it looks whole.
//
// It notes only batches that are already synced, so whenever a crash comes, what
// it says is a lower bound. No commit waits for it.
type witness struct {
	wal      *WAL
	path     string
	file     vfs.File
	sequence uint64 // the highest in the file
	slot     int64  // the one that holds it
}

func newWitness(w *WAL) *witness {
	return &witness{wal: w, path: filepath.Join(w.options.Dir, witnessFile)}
}

// create makes the file of a new WAL, in place of any that an earlier attempt left.
func (wi *witness) create() error {
	fsys := wi.wal.options.FS
	if b, err := vfs.ReadFile(fsys, wi.path); err == nil && wi.parse(b) == nil && wi.sequence > 0 {
		return wi.wal.noSegments()
	}
	file, err := fsys.Create(wi.path)
	if err != nil {
		return err
	}
	for slot := int64(0); slot < witnessSlots && err == nil; slot++ {
		_, err = file.WriteAt(slotBytes(0), slot*blockSize)
	}
	if err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return fsys.SyncDir(wi.wal.options.Dir)
}

func (wi *witness) open() error {
	fsys := wi.wal.options.FS
	b, err := vfs.ReadFile(fsys, wi.path)
	if errors.Is(err, fs.ErrNotExist) {
		return vfs.Damaged(wi.path, "it is missing")
	} else if err != nil {
		return err
	}
	if err := wi.parse(b); err != nil {
		return err
	}
	wi.file, err = fsys.Open(wi.path)
	return err
}

// parse finds the highest sequence. One bad slot may be a torn write, but not both.
func (wi *witness) parse(b []byte) error {
	if len(b) != witnessSlots*blockSize {
		return vfs.Damaged(wi.path, "it has %d bytes, not %d", len(b), witnessSlots*blockSize)
	}
	found := false
	for slot := range int64(witnessSlots) {
		payload, err := witnessFormat.Unseal(wi.path, b[slot*blockSize:][:sealedBytes])
		if errors.Is(err, vfs.ErrDamaged) {
			continue
		} else if err != nil {
			return err
		}
		if sequence := binary.LittleEndian.Uint64(payload); !found || sequence > wi.sequence {
			wi.sequence, wi.slot, found = sequence, slot, true
		}
	}
	if !found {
		return vfs.Damaged(wi.path, "both of its slots fail their checksums")
	}
	return nil
}

// settle writes the newer slot again. It may be only in the page cache, and must
// be on the disk before the other is put at risk.
func (wi *witness) settle() error { return wi.write(wi.slot, wi.sequence) }

func (wi *witness) run() {
	w := wi.wal
	for {
		select {
		case <-w.wakeWitness:
			wi.catchUp()
		case <-w.stop:
			return
		}
	}
}

// catchUp notes the last synced batch that has records, unless the WAL has failed.
func (wi *witness) catchUp() {
	w := wi.wal
	w.mu.Lock()
	sequence, failed := w.queue.needed, w.failure != nil
	w.mu.Unlock()
	if failed || sequence <= wi.sequence {
		return
	}
	if err := wi.write((wi.slot+1)%witnessSlots, sequence); err != nil {
		w.fail(err)
	}
}

func (wi *witness) write(slot int64, sequence uint64) error {
	wi.slot, wi.sequence = slot, sequence
	return wi.wal.witnessing.time(func() error { return overwrite(wi.file, slotBytes(sequence), slot*blockSize) })
}

func slotBytes(sequence uint64) []byte {
	sealed := witnessFormat.Seal(binary.LittleEndian.AppendUint64(nil, sequence))
	return append(sealed, zeros[len(sealed):blockSize]...)
}

func (wi *witness) close() error {
	if wi.file == nil {
		return nil
	}
	return wi.file.Close()
}
