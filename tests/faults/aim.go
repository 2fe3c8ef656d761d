package faults

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"

	"github.com/flotillamq/flotilla/store/vfs"
)

// aimer chooses a byte of a file that is in use, or none. It returns the byte's
// offset, and those of any copies, in order. docs/storage-format.md has the layouts.
type aimer func(contents []byte, random *rand.Rand) (offsets []int64)

func aimAnywhere(contents []byte, random *rand.Rand) []int64 {
	return between(0, len(contents), random)
}

func aimPastHeader(contents []byte, random *rand.Rand) []int64 {
	return between(vfs.HeaderSize, len(contents), random)
}

func between(start, end int, random *rand.Rand) []int64 {
	if end <= start {
		return nil
	}
	return []int64{int64(start + random.IntN(end-start))}
}

// aimAtBatch spares a WAL segment's last batch, damage to which may pass for a torn write.
func aimAtBatch(contents []byte, random *rand.Rand) []int64 {
	const block, headBytes, saltAt, lengthAt = 4096, 48, 8, 40
	if len(contents) < block {
		return nil
	}
	salt := contents[16:32]
	var batches [][2]int
	for start := block; start+headBytes <= len(contents) && bytes.HasPrefix(contents[start+saltAt:], salt); {
		end := start + headBytes + int(binary.LittleEndian.Uint32(contents[start+lengthAt:]))
		batches = append(batches, [2]int{start, end})
		start = (end + block - 1) / block * block
	}
	if len(batches) < 2 {
		return nil
	}
	batch := batches[random.IntN(len(batches)-1)]
	return between(batch[0], batch[1], random)
}

// aimAtBoltValue aims at the checksum after a key. Bolt leaves old copies of its
// pages about, so it takes every copy, and thereby the one that counts.
func aimAtBoltValue(contents []byte, random *rand.Rand) (offsets []int64) {
	keys := []string{"committed", "last", "vote"}
	key, within := []byte(keys[random.IntN(len(keys))]), random.IntN(4)
	for at := 0; ; {
		i := bytes.Index(contents[at:], key)
		if at += i + len(key); i < 0 || at+within >= len(contents) {
			return offsets
		}
		offsets = append(offsets, int64(at+within))
	}
}
