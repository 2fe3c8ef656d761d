package wal

import (
	"encoding/binary"
	"slices"

	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

// A file has one key, or none, for as long as it exists: it is recycled only under
// the same. So deleting the files of a key leaves no byte that it protects.
//
// Only the data of entries is encrypted, as the writer lays a batch out. Labels and
// votes hold nothing but ids. The data's own checksum is sealed with it, since in
// the clear it would confirm a guess; that of the batch covers what is on disk.

// sealedExtra is how much longer an entry's record is in an encrypted segment.
const sealedExtra = seal.Overhead + 4

// Rekey starts to replace the files that are not under the current key. It does not
// block, and costs nothing if there are none. Keys tells when they are gone.
func (w *WAL) Rekey() {
	w.mu.Lock()
	defer w.mu.Unlock()
	current := w.options.Keys.Current()
	for _, s := range slices.Concat(w.segments, w.ready) {
		if s.key != current && s.generation > w.condemned {
			w.condemn(s.generation)
		}
	}
	if slices.ContainsFunc(w.looseKeys, func(key seal.KeyID) bool { return key != current }) {
		w.wakeKeeper.raise()
	}
}

// Keys returns the key of each file that can hold entries, or zero for one that is not encrypted.
func (w *WAL) Keys() []seal.KeyID {
	w.mu.Lock()
	defer w.mu.Unlock()
	keys := slices.Clone(w.looseKeys)
	for _, s := range slices.Concat(w.segments, w.ready) {
		keys = append(keys, s.key)
	}
	return keys
}

// claimKey returns the key for the next segment, which counts as in use from now on.
func (k *keeper) claimKey() seal.KeyID {
	w := k.wal
	w.mu.Lock()
	defer w.mu.Unlock()
	key := w.options.Keys.Current()
	w.looseKeys = append(w.looseKeys, key)
	return key
}

// reportFree is for when the free files are all that the keeper has in hand.
func (k *keeper) reportFree() {
	w := k.wal
	w.mu.Lock()
	defer w.mu.Unlock()
	w.looseKeys = w.looseKeys[:0]
	for _, f := range k.free {
		w.looseKeys = append(w.looseKeys, f.key)
	}
}

// unlock needs the segment's salt, and fails with seal.ErrKey.
func (s *segment) unlock(keys *seal.Ring, key seal.KeyID) (err error) {
	s.key = key
	s.cipher, err = segmentFormat.With(keys).Cipher(s.path, vfs.Header{Key: key, Salt: s.salt})
	return err
}

// appendSealed appends an entry's whole record, within the capacity of b. Its head
// is the context, so the data cannot be passed off as another entry's.
func (s *segment) appendSealed(b []byte, r record) []byte {
	start := len(b)
	b = r.appendHead(b)
	end := len(b)
	b = binary.LittleEndian.AppendUint32(append(b, r.data...), r.sum)
	return s.cipher.Seal(b[:end], b[end:], b[start:end])
}

// openSealed returns the data, in the space of dst, and its checksum from a whole record.
func (s *segment) openSealed(dst, stored []byte, offset int64) (data []byte, sum uint32, err error) {
	text, err := s.cipher.Open(dst[:0], stored[entryOverhead:], stored[:entryOverhead])
	if err != nil {
		return nil, 0, vfs.Damaged(s.path, "the entry at byte %d fails its authentication", offset)
	}
	end := len(text) - 4
	return text[:end], binary.LittleEndian.Uint32(text[end:]), nil
}

// readEntry reads an entry's data, which the caller must check against its slot.
// Even with an error, the data has the slot's length.
func (s *segment) readEntry(at slot) ([]byte, error) {
	if s.cipher == nil {
		data := make([]byte, at.length)
		return data, s.read(data, int64(at.offset))
	}
	stored := make([]byte, at.cost()+sealedExtra)
	err := s.read(stored, int64(at.offset)-entryOverhead)
	data := stored[entryOverhead:][:at.length:at.length]
	if err == nil {
		_, _, err = s.openSealed(stored[entryOverhead:], stored, int64(at.offset))
	}
	return data, err
}
