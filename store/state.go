package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/cespare/xxhash/v2"

	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

// A state file holds the bulky parts of a checkpoint. Every number and length
// in its payload is a uvarint:
//
//	the owner's state, after its length
//	the removed set in the portable 64-bit Roaring format, after its length
//	the number of subjects; for each, in byte order:
//	    its name, after its length
//	    its count; its last sequence; that less its floor
//	    how many earlier sequences are listed; each of them, newest first, as
//	    its distance from the one before
var stateFormat = vfs.Format{Magic: "FLOTSTAT", Version: 1}

// stateInfo is what the manifest says of the state file.
type stateInfo struct {
	ID     uint64     `cbor:"1,keyasint"`
	Length int64      `cbor:"2,keyasint"`
	Hash   uint64     `cbor:"3,keyasint"` // XXH64 of the whole file
	Key    seal.KeyID `cbor:"4,keyasint,omitempty"`
}

func describeState(id uint64, file []byte) stateInfo {
	return stateInfo{ID: id, Length: int64(len(file)), Hash: xxhash.Sum64(file), Key: vfs.KeyIn(file)}
}

type state struct {
	owner    []byte
	removed  *roaring64.Bitmap
	subjects *subjectTree
}

// writeState makes a state file with durable contents.
func (d directory) writeState(id uint64, st state) (stateInfo, error) {
	st.removed.RunOptimize()
	removed, err := st.removed.ToBytes()
	if err != nil {
		return stateInfo{}, err
	}
	const usualSubjectBytes = 48
	b := make([]byte, 0, len(st.owner)+len(removed)+(st.subjects.Len()+1)*usualSubjectBytes)
	b = appendSized(appendSized(b, st.owner), removed)
	b = binary.AppendUvarint(b, uint64(st.subjects.Len()))
	st.subjects.Scan(func(name string, subject *subjectState) bool {
		b = subject.appendTo(appendSized(b, name))
		return true
	})
	return d.sealState(id, b)
}

func (d directory) sealState(id uint64, payload []byte) (stateInfo, error) {
	b := stateFormat.With(d.keys).Seal(payload)
	if len(b) > maxStateLength {
		return stateInfo{}, fmt.Errorf("a checkpoint's state of %d bytes exceeds the limit of %d", len(b), maxStateLength)
	}
	return describeState(id, b), d.write(d.file(id, stateSuffix), b, true)
}

func (st *subjectState) appendTo(b []byte) []byte {
	b = binary.AppendUvarint(b, st.count)
	b = binary.AppendUvarint(b, st.last)
	b = binary.AppendUvarint(b, st.last-st.floor)
	b = binary.AppendUvarint(b, uint64(len(st.earlier)))
	for i, newer := len(st.earlier)-1, st.last; i >= 0; i, newer = i-1, st.earlier[i] {
		b = binary.AppendUvarint(b, newer-st.earlier[i])
	}
	return b
}

func (d directory) readState(m *manifest) (state, error) {
	payload, err := d.readStatePayload(m.State)
	if err != nil {
		return state{}, err
	}
	return decodeState(d.file(m.State.ID, stateSuffix), payload, m)
}

func (d directory) readStatePayload(info stateInfo) ([]byte, error) {
	path := d.file(info.ID, stateSuffix)
	data, err := d.readStart(path, info.Length, nil)
	if err != nil {
		return nil, err
	}
	return verifyState(d.keys, path, data, info)
}

// verifyState returns the payload of a state file.
func verifyState(keys *seal.Ring, path string, data []byte, want stateInfo) ([]byte, error) {
	payload, err := stateFormat.With(keys).Unseal(path, data)
	if err == nil && xxhash.Sum64(data) != want.Hash {
		return nil, vfs.Damaged(path, "it is not the file that the manifest names")
	}
	return payload, err
}

func decodeState(path string, payload []byte, m *manifest) (_ state, err error) {
	in := cursor{rest: payload}
	st := state{removed: roaring64.New()}
	if owner := in.sized(); len(owner) > 0 {
		st.owner = bytes.Clone(owner)
	}
	if err = st.removed.UnmarshalBinary(in.sized()); err == nil {
		err = st.removed.Validate()
	}
	if err != nil {
		return state{}, vfs.Damaged(path, "its removed set is malformed: %v", err)
	}
	if st.subjects, err = decodeSubjects(&in, m.Totals); err != nil {
		return state{}, vfs.Damaged(path, "%v", err)
	}
	return st, nil
}

func decodeSubjects(in *cursor, totals Totals) (*subjectTree, error) {
	tree := new(subjectTree)
	var messages uint64
	for range in.count() {
		name := string(in.sized())
		subject, ok := decodeSubject(in)
		if !ok || subject.last > totals.LastSeq {
			return nil, errors.New("its subject table is malformed")
		}
		tree.Load(name, subject)
		messages += subject.count
	}
	if !in.done() || messages != totals.Messages || tree.Len() != totals.Subjects {
		return nil, errors.New("its subject table does not add up to the manifest's totals")
	}
	return tree, nil
}

func decodeSubject(in *cursor) (*subjectState, bool) {
	st := &subjectState{count: in.number(), last: in.number()}
	span, listed := in.number(), in.count()
	if span >= st.last || listed >= maxListed || uint64(listed) >= st.count || st.count > span+1 {
		return nil, false
	}
	st.floor = st.last - span
	st.earlier = make([]uint64, listed)
	for i, newer := listed-1, st.last; i >= 0; i-- {
		distance := in.number()
		if distance == 0 || distance > newer-st.floor {
			return nil, false
		}
		newer -= distance
		st.earlier[i] = newer
	}
	return st, true
}
