package store

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

// The targets give their input good checksums, so that it reaches the decoders.
// Whatever those accept is then put to use, which may fail but must not panic.

// specimen is a sound store, for a target to replace one file of.
type specimen struct {
	fs       *faultfs.FS
	manifest manifest
}

func newSpecimen(f *testing.F) specimen {
	fs, _ := closedStore(f)
	for _, path := range filesOf(f, fs, indexSuffix) {
		check(f, directory{fs: fs}.use(path, vfs.File.Sync)) // so that copies have it
	}
	m, err := small(fs).directory().readManifest()
	check(f, err)
	return specimen{fs, *m}
}

func (sp specimen) read(f *testing.F, id uint64, suffix string) []byte {
	data, err := vfs.ReadFile(sp.fs, directory{path: testDir}.file(id, suffix))
	check(f, err)
	return data
}

// try uses a copy of the store that has another manifest, and one other file.
func (sp specimen) try(t *testing.T, m manifest, id uint64, suffix string, data []byte) {
	dir := small(sp.fs.PowerCut()).directory()
	check(t, dir.write(dir.file(id, suffix), data, false))
	_, err := dir.commit(&m)
	check(t, err)
	exercise(dir.fs)
}

func exercise(fs vfs.FS) {
	s, _, _, err := Open(small(fs))
	if err != nil {
		return
	}
	defer s.Close()
	e := s.Export()
	_, _ = e.Scrub(0, unpaced)
	if contents, err := e.Contents(); err == nil {
		_ = contents.Messages(func(proto.Stored) error { return nil })
	}
	e.Close()
	for ref := range s.Scan(0, nil) {
		_, _ = s.Get(ref.Seq)
	}
	for seq := range uint64(17) {
		_, _ = s.Get(seq)
		s.SeqAtTime(int64(seq))
		s.Count(seq, nil)
	}
	s.Last(nil)
	for _, subject := range slices.Collect(s.Subjects(nil)) {
		s.OldestOf(subject.Subject)
	}
	appendNumbered(s, 1)
	removeRange(s, 1, 4)
	s.Erase(9)
	c := s.BeginCheckpoint(Position{Index: 2})
	_ = c.Write(nil)
	c.Finish()
}

func FuzzManifest(f *testing.F) {
	sp := newSpecimen(f)
	f.Add(proto.Encode(&sp.manifest))
	f.Fuzz(func(t *testing.T, payload []byte) {
		if _, err := decodeManifest("manifest", payload); err == nil {
			dir := small(sp.fs.PowerCut()).directory()
			check(t, manifestFormat.Write(dir.fs, dir.join(manifestName), payload))
			exercise(dir.fs)
		}
	})
}

func FuzzState(f *testing.F) {
	sp := newSpecimen(f)
	payload, err := stateFormat.Unseal("state", sp.read(f, sp.manifest.State.ID, stateSuffix))
	check(f, err)
	f.Add(payload)
	f.Fuzz(func(t *testing.T, payload []byte) {
		m, data := sp.manifest, stateFormat.Seal(payload)
		m.State.Length, m.State.Hash = int64(len(data)), xxhash.Sum64(data)
		if _, err := decodeState("state", payload, &m); err == nil {
			sp.try(t, m, m.State.ID, stateSuffix, data)
		}
	})
}

func FuzzSegment(f *testing.F) {
	sp := newSpecimen(f)
	f.Add(sp.read(f, sp.manifest.Segments[0].ID, segmentSuffix)[vfs.HeaderSize:])
	var compressed []byte
	for seq := range sp.manifest.Segments[0].LastSeq {
		compressed, _ = appendRecord(compressed, seq+1, int64(seq+1), repetitive(seq+1), true)
	}
	f.Add(compressed)
	f.Fuzz(func(t *testing.T, records []byte) {
		data, m := append(protection{}.appendHeader(nil), records...), sp.manifest
		m.Segments = slices.Clone(m.Segments)
		// The new hash voids the index, so that the records are scanned.
		if m.Segments[0].content = fixRecords(data[vfs.HeaderSize:]); m.validate() != nil {
			m = sp.manifest
		}
		sp.try(t, m, m.Segments[0].ID, segmentSuffix, data)
	})
}

// fixRecords corrects checksums for as long as the lengths allow, and sums up those records.
func fixRecords(b []byte) content {
	c, le := emptyContent, binary.LittleEndian
	for len(b) > fixedHeadSize {
		in := cursor{rest: b[fixedHeadSize:]}
		in.sized()
		headEnd, length := len(b)-len(in.rest), int(le.Uint32(b[24:]))
		if in.broken || length > len(in.rest) {
			break
		}
		le.PutUint32(b[4:], vfs.Checksum(0, in.rest[:length]))
		le.PutUint32(b, vfs.Checksum(0, b[4:headEnd]))
		c.add(uncheckedSeq(b), int64(le.Uint64(b[16:])), b[:headEnd+length])
		b = b[headEnd+length:]
	}
	return c
}

func FuzzIndex(f *testing.F) {
	sp := newSpecimen(f)
	info := sp.manifest.Segments[0]
	dir := small(sp.fs).directory()
	file, err := dir.segmentFile(info)
	check(f, err)
	tables, err := dir.readListing(file)
	check(f, err)
	whole := tables[0]
	head, tail := *whole, *whole
	head.rows, head.end, tail.rows = whole.rows[:3], whole.rows[3].offset, whole.rows[3:]
	f.Add([]byte(nil), whole.appendTo(nil))
	f.Add(head.appendTo(nil), tail.appendTo(nil))
	head.end = 1 << 31 // past the end of the next page
	f.Add(head.appendTo(nil), tail.appendTo(nil))
	f.Add(whole.appendTo(nil), whole.appendTo(nil))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		data, last := indexFormat.AppendHeader(nil, vfs.Salt{}), noFrame
		for _, body := range [][]byte{first, second} {
			if len(body) > 0 {
				data, last = last.appendFrame(data, crypter{}, func(b []byte) []byte { return append(b, body...) })
			}
		}
		sp.try(t, sp.manifest, info.ID, indexSuffix, last.appendEnd(data, crypter{}, info.Hash))
	})
}

// FuzzTransfer plays either side's peer. The offer is sealed for it.
func FuzzTransfer(f *testing.F) {
	r := newReplicas(f)
	script := mustTransfer(f, r.export, small(r.behind.PowerCut())).sent
	offer := proto.Encode(r.export.manifest)
	opened := func(offer []byte) []byte {
		sealed := manifestFormat.Seal(offer)
		return opening(transferFormat, len(sealed), sealed)
	}
	f.Add(offer, script[len(opened(offer)):])
	f.Add(offer, bytes.Repeat([]byte{byte(frameWant), 0, 0, 0, 0}, 7))
	f.Add(offer, []byte{byte(frameFailure), 2, 0, 0, 0, 'n', 'o'})
	f.Fuzz(func(t *testing.T, offer, frames []byte) {
		_ = r.export.Send(replay(frames))
		for _, peer := range []io.ReadWriter{replay(frames), replay(append(opened(offer), frames...))} {
			fs := r.behind.PowerCut()
			if _, err := Receive(small(fs), peer); err != nil {
				wantPeersFault(t, err)
				wantCheckpoint(t, fs, r.images)
			} else {
				exercise(fs)
			}
		}
	})
}
