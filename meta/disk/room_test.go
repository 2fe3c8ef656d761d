package disk

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
)

var errNoRoom = &os.PathError{Op: "write", Path: databaseFile, Err: syscall.ENOSPC}

func TestFullDiskPausesUntilResume(t *testing.T) {
	s := newStore(t)
	var failure error
	s.options.OnFailure = func(err error) { failure = err }
	halfDone := func() error { return errors.Join(s.db.append(entries(6, 8, 1)), errNoRoom) }
	if err := s.write("append", halfDone, nil); !errors.Is(err, ErrPaused) || !errors.Is(failure, ErrPaused) || !s.Healthy() {
		t.Fatalf("got %v, and the failure %v", err, failure)
	}
	// This would leave entries 7 and 8 on the disk, after one of a later term.
	if err := s.StoreLogs(entries(6, 6, 2)); !errors.Is(err, ErrPaused) {
		t.Fatalf("while paused: %v", err)
	}
	check(t, s.Resume())
	check(t, s.StoreLogs(entries(9, 9, 2)))
	wantStore(t, reopen(t, s), `log 1-9 vote {1 0 } snapshot "" replay`)
}

func TestOnlyAWantOfRoomIsResumed(t *testing.T) {
	for cause, resumes := range map[error]bool{
		fmt.Errorf("file resize error: %s", errNoRoom.Error()): true,
		syscall.ENOSPC: false, // from fdatasync
		&os.PathError{Op: "write", Err: syscall.EIO}: false,
	} {
		s := newStore(t)
		s.options.OnFailure = func(error) {}
		_ = s.write("append", func() error { return cause }, nil)
		if err := s.Resume(); (err == nil) != resumes || s.Healthy() != resumes {
			t.Errorf("after %v, Resume gave %v", cause, err)
		}
	}
}

func TestHungWriteIsUnhealthyWhileItLasts(t *testing.T) {
	s := newStore(t)
	synctest.Test(t, func(t *testing.T) {
		var early, late bool
		check(t, s.write("append", func() error {
			early = s.Healthy()
			time.Sleep(stallTimeout)
			late = s.Healthy()
			return nil
		}, func() {}))
		if !early || late || !s.Healthy() {
			t.Errorf("healthy at first: %v, later: %v, afterwards: %v", early, late, s.Healthy())
		}
	})
}

func TestReserveKeepsAheadOfTheLog(t *testing.T) {
	s := newStore(t)
	for index := uint64(6); index < 16; index++ {
		check(t, s.StoreLog(&raft.Log{Index: index, Term: 1, Data: make([]byte, 200<<10)}))
		r, err := readRoot(s.db.path, s.db.file)
		check(t, err)
		if room := s.db.reserved - int64(r.pages*r.pageSize); room < reservedBytes/2 {
			t.Fatalf("after entry %d, %d bytes are reserved", index, room)
		}
	}
	wantStore(t, reopen(t, s), `log 1-15 vote {1 0 } snapshot "" replay`)
}
