package store

import (
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

func exportedSeqs(t *testing.T, e *Export) (seqs []uint64, err error) {
	contents, err := e.Contents()
	check(t, err)
	err = contents.Messages(func(s proto.Stored) error {
		equal(t, "message", &s.Message, numbered(s.Seq))
		seqs = append(seqs, s.Seq)
		return nil
	})
	return seqs, err
}

func TestAnExportsContentsOutliveTheMessages(t *testing.T) {
	fs := faultfs.New(1)
	s := mustCreate(t, small(fs))
	defer s.Close()
	appendNumbered(s, 40)
	removeRange(s, 1, 2)
	removeRange(s, 5, 38)
	checkpoint(t, s, 1)
	e := s.Export()

	appendNumbered(s, 5)
	s.Clear()
	checkpoint(t, s, 2)
	seqs, err := exportedSeqs(t, e)
	check(t, err)
	equal(t, "sequences", seqs, []uint64{3, 4, 39, 40})
	e.Close()
	wantNoStrays(t, fs)
}

func TestAnExportsContentsMindDamageOnlyToLiveMessages(t *testing.T) {
	fs := faultfs.New(1)
	s := mustCreate(t, Options{FS: fs, Dir: small(fs).Dir})
	defer s.Close()
	appendNumbered(s, 20)
	s.Remove(7)
	checkpoint(t, s, 1)
	e := s.Export()
	defer e.Close()
	spoil := func(seq uint64) {
		path, offset := search(t, fs, numbered(seq).Body)
		file, err := fs.Open(path)
		check(t, err)
		defer file.Close()
		_, err = file.WriteAt([]byte{'!'}, offset)
		check(t, err)
	}

	spoil(7)
	seqs, err := exportedSeqs(t, e)
	check(t, err)
	equal(t, "messages", len(seqs), 19)
	spoil(9)
	_, err = exportedSeqs(t, e)
	wantError(t, err, vfs.ErrDamaged, "checksum")
}
