package store

import (
	"testing"

	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

func TestAnotherOwnersStoreIsRefused(t *testing.T) {
	created, received := small(faultfs.New(1)), small(faultfs.New(2))
	created.Owner, received.Owner = "ours", "ours"
	s := mustCreate(t, created)
	check(t, mustOpen(t, created).Close())
	checkpoint(t, s, 1)
	mustTransfer(t, s.Export(), received)
	for _, o := range []Options{created, received} {
		check(t, mustOpen(t, o).Close())
		o.Owner = "theirs"
		_, _, _, err := Open(o)
		wantError(t, err, vfs.ErrDamaged, "ours", "theirs")
	}
}

func TestReceivedLastsUntilTheNextCheckpoint(t *testing.T) {
	r := newReplicas(t)
	equal(t, "on the sender", r.leader.Received(), false)
	mustTransfer(t, r.export, small(r.behind))
	s := mustOpen(t, small(r.behind))
	equal(t, "after Receive", s.Received(), true)
	checkpoint(t, s, 3)
	equal(t, "after a checkpoint", s.Received(), false)
	equal(t, "after reopening", mustOpen(t, small(r.behind)).Received(), false)
}

func TestHasMessagesNeedsNoManifest(t *testing.T) {
	fs := faultfs.New(1)
	has := func() bool {
		found, err := HasMessages(small(fs))
		check(t, err)
		return found
	}
	equal(t, "with no directory", has(), false)
	s := mustCreate(t, small(fs))
	equal(t, "when empty", has(), false)
	appendNumbered(s, 1)
	check(t, fs.RemoveAll(s.dir.join(manifestName)))
	equal(t, "with a segment", has(), true)
}
