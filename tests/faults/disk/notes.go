package disk

import (
	"encoding/binary"
	"os"
)

// The kinds of note. Syncs are noted only once one has failed. Until then a sync
// empties the file's notes.
const (
	changed = iota
	synced
	syncFailed
)

const noteHeadBytes = 4 * 8

// note is an event in one file's life since it was last wholly durable.
type note struct {
	Kind       int64
	Size       int64 // of the file, before the change
	Start, End int64
	old        []byte // what the file held from Start to End, as far as it reached
}

func (n note) oldBytes() int64 { return max(0, min(n.End, n.Size)-n.Start) }

func (n note) appendTo(notes *os.File) error {
	b := make([]byte, 0, noteHeadBytes+len(n.old))
	for _, field := range []int64{n.Kind, n.Size, n.Start, n.End} {
		b = binary.LittleEndian.AppendUint64(b, uint64(field))
	}
	_, err := notes.Write(append(b, n.old...))
	return err
}

// readNotes returns a file's notes, and cuts off one that a kill left unfinished.
func readNotes(path string) (notes []note, err error) {
	all, err := os.ReadFile(path)
	if err != nil || len(all) == 0 {
		return nil, err
	}
	rest := all
	field := func(i int) int64 { return int64(binary.LittleEndian.Uint64(rest[8*i:])) }
	for len(rest) >= noteHeadBytes {
		n := note{Kind: field(0), Size: field(1), Start: field(2), End: field(3)}
		length := noteHeadBytes + n.oldBytes()
		if int64(len(rest)) < length {
			break
		}
		n.old, rest = rest[noteHeadBytes:length], rest[length:]
		notes = append(notes, n)
	}
	return notes, os.Truncate(path, int64(len(all)-len(rest)))
}
