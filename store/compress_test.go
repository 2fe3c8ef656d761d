package store

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

// repetitive is a numbered message that compresses well.
func repetitive(seq uint64) *proto.Message {
	m := numbered(seq)
	m.Header, m.Body = []byte("header"), append(m.Body, bytes.Repeat([]byte("again "), 40)...)
	return m
}

func TestOnlyWhatShrinksIsCompressed(t *testing.T) {
	noise := make([]byte, 4<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for name, c := range map[string]struct {
		message *proto.Message
		on      bool
		shrinks bool
	}{
		"repetitive": {repetitive(1), true, true},
		"largest":    {&proto.Message{Body: make([]byte, maxRecordBytes-fixedHeadSize), NotBefore: -1, TTL: -1, FireAt: -1}, true, true},
		"noise":      {&proto.Message{Body: noise}, true, false},
		"empty":      {&proto.Message{Subject: "a"}, true, false},
		"turned off": {repetitive(1), false, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := mustCreate(t, Options{FS: faultfs.New(1), Dir: testDir})
			defer s.Close()
			s.SetCompression(c.on)
			s.Append(c.message, 1)
			plain, _ := appendRecord(nil, 1, 1, c.message, false)
			if got := int(s.active.LiveBytes); got > len(plain) || got < len(plain) != c.shrinks {
				t.Fatalf("the record has %d bytes, and a plain one %d", got, len(plain))
			}
			stored, err := s.Get(1)
			check(t, err)
			equal(t, "whether the message is the same", bytes.Equal(stored.Message.AppendTo(nil), c.message.AppendTo(nil)), true)
			equal(t, "size", s.Totals().Size, uint64(c.message.Size()))
		})
	}
}

func TestCompressedRecordsAreRewrittenSentAndScrubbed(t *testing.T) {
	o := Options{FS: faultfs.New(1), Dir: testDir, SegmentBytes: 4 << 10}
	s, plain := mustCreate(t, o), mustCreate(t, Options{FS: faultfs.New(1), Dir: testDir})
	defer s.Close()
	defer plain.Close()
	for seq := uint64(1); seq <= 60; seq++ {
		s.SetCompression(seq%10 != 0)
		s.Append(repetitive(seq), int64(seq))
		plain.Append(repetitive(seq), int64(seq))
	}
	for _, each := range []*Store{s, plain} {
		removeRange(each, 14, 45)
		each.Erase(3)
	}
	checkpoint(t, s, 1)
	want := imageOf(t, plain)
	equal(t, "contents after rewriting", imageOf(t, s), want)

	e := s.Export()
	defer e.Close()
	_, err := e.Scrub(0, unpaced)
	check(t, err)
	contents, err := e.Contents()
	check(t, err)
	var exported []proto.Stored
	check(t, contents.Messages(func(m proto.Stored) error {
		exported = append(exported, m)
		return nil
	}))
	equal(t, "exported messages", exported, want.Messages)

	o.FS = faultfs.New(2)
	mustTransfer(t, e, o)
	for _, path := range filesOf(t, o.FS, indexSuffix) {
		check(t, o.FS.RemoveAll(path))
	}
	peer := mustOpen(t, o)
	defer peer.Close()
	equal(t, "contents of the peer", imageOf(t, peer), want)
}

func TestAFlipInACompressedPayloadFailsOnlyItsMessage(t *testing.T) {
	fs := faultfs.New(1)
	s := mustCreate(t, Options{FS: fs, Dir: testDir})
	defer s.Close()
	s.SetCompression(true)
	for seq := range uint64(3) {
		s.Append(repetitive(seq+1), 1)
	}
	checkpoint(t, s, 1)
	want := imageOf(t, s)
	path, offset := search(t, fs, []byte("2>again"))
	check(t, fs.FlipBit(path, offset, 0))
	s.ForgetReads()
	equal(t, "unreadable", unreadable(t, s, want), []uint64{2})
}

func TestABlockThatClaimsTooMuchIsNotExpanded(t *testing.T) {
	block := binary.AppendUvarint(nil, maxPayloadBytes+1)
	r := record{flags: flagCompressed, payload: block, payloadSum: vfs.Checksum(0, block)}
	wantError(t, r.decode(crypter{}, new(proto.Message), false), errOversized)
}
