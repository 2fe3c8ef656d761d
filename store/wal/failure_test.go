package wal

import (
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

// promises are what a WAL has reported durable of the log "busy".
type promises struct{ index, term uint64 }

// work makes a WAL create, copy from, release and recycle segments, until a call fails.
func (p *promises) work(w *WAL) error {
	if _, err := w.Create([]byte("idle"), entry(1, 10)); err != nil {
		return err
	}
	l, err := w.Create([]byte("busy"))
	for i := uint64(1); i <= 9 && err == nil; i++ {
		synctest.Wait() // so that every run has about the same order of operations
		if err = errors.Join(l.Append(entry(i, 20_000)), l.WaitDurable(i)); err != nil {
			break
		}
		p.index = i
		if err = errors.Join(l.Compact(i), l.SetVote(Vote{Term: i})); err == nil {
			p.term = i
		}
	}
	return err
}

func (p *promises) wantKept(t *testing.T, w *WAL) {
	t.Helper()
	if p.index == 0 {
		return
	}
	wantEntries(t, find(t, w, "idle"), entry(1, 10))
	l := find(t, w, "busy")
	first, last := l.Bounds()
	if wantEntries(t, l, entries(first, last, 20_000)...); first > p.index || last < p.index || l.Vote().Term < p.term {
		t.Fatalf("the log has entries %d to %d and term %d, after %+v was durable", first, last, l.Vote().Term, *p)
	}
}

// One operation fails, and with ENOSPC so does the making of every later segment.
// Then either the power fails, or the process restarts with the page cache intact,
// and must build on nothing that is only there.
func TestFailureAtEveryBoundary(t *testing.T) {
	for _, cause := range []error{syscall.EIO, syscall.ENOSPC} {
		for failAt, reached := int64(1), true; reached && !t.Failed(); failAt++ {
			t.Run(fmt.Sprint(cause, " at ", failAt), func(t *testing.T) {
				reached = false
				synctest.Test(t, func(t *testing.T) { reached = failOnce(t, failAt, cause) })
			})
		}
	}
}

func failOnce(t *testing.T, failAt int64, cause error) (reached bool) {
	disk := faultfs.New(uint64(failAt))
	var ops atomic.Int64
	disk.SetHook(func(op faultfs.Op) error {
		if n := ops.Add(1); n == failAt || n > failAt && op.Kind == faultfs.OpCreate && vfs.Full(cause) {
			return cause
		}
		return nil
	})
	var p promises
	w, err := Open(small(disk))
	if err == nil {
		err = errors.Join(p.work(w), w.Close())
	}
	if disk.SetHook(nil); err != nil {
		wantError(t, err, cause)
	}
	p.wantKept(t, open(t, small(disk.PowerCut())))

	w = open(t, small(disk))
	p.wantKept(t, w)
	appendEach(t, create(t, w, "later"), entries(1, 3, 20_000)...)
	if !observe(t, recovered(t, disk)).equal(observe(t, w)) {
		t.Fatal("a power cut took what the restart had found")
	}
	return ops.Load() >= failAt
}
