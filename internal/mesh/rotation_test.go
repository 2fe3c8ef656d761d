package mesh_test

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/internal/mesh/meshtest"
)

const oldKey, newKey = "the old secret", "the new secret"

var rotation = [][]string{{oldKey}, {oldKey, newKey}, {newKey, oldKey}, {newKey}}

func withKeys(keys ...string) func(*mesh.Config) {
	return func(c *mesh.Config) { c.Keys, c.EncryptLoopback = keys, true }
}

func TestNodesOneStepOfARotationApartLink(t *testing.T) {
	for step := range len(rotation) - 1 {
		n := meshtest.NewNetwork(t)
		behind, ahead := withKeys(rotation[step]...), withKeys(rotation[step+1]...)
		start(t, n.AddWith("a", behind), n.AddWith("b", ahead), n.AddWith("c", behind))
		n.AwaitLinks()
	}
}

// The node that is left out shows when the others' links have been judged.
func TestARotationDropsOnlyTheNodeThatIsLeftOut(t *testing.T) {
	t.Parallel()
	n := meshtest.NewNetwork(t)
	var logged logBook
	a := n.AddWith("a", func(c *mesh.Config) { withKeys(oldKey)(c); logged.attach(c) })
	b, left := n.AddWith("b", withKeys(oldKey)), n.AddWith("left", withKeys(oldKey))
	var received atomic.Uint64
	a.Handle(sink, func(r *mesh.Request) {
		if got, want := binary.BigEndian.Uint64(r.Body), received.Add(1); got != want {
			t.Errorf("message %d came in the place of %d", got, want)
		}
	})
	a.HandleConn("mirror", mirror)
	start(t, a, b, left)
	n.AwaitLinks()
	epoch := a.Epoch("b")
	kept, err := b.Dial(t.Context(), "a", "mirror")
	must(t, err)
	defer kept.Close()
	lost, err := left.Dial(t.Context(), "a", "mirror")
	must(t, err)
	defer lost.Close()
	must(t, lost.SetDeadline(time.Now().Add(patience)))

	var sent uint64
	send := func() {
		sent++
		must(t, b.Send("a", sink, binary.BigEndian.AppendUint64(nil, sent)))
	}
	for _, keys := range rotation[1:] {
		for _, m := range []*mesh.Mesh{a, b} {
			must(t, m.SetKeys(keys...))
			send()
		}
	}
	eventually(t, "the node with the old key is down", func() bool { send(); return !a.Up("left") && !b.Up("left") })
	if _, err := io.ReadAll(lost); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("a transfer outlived its link")
	}
	logged.await(t, "refused a connection")

	wantMirrored(t, kept, []byte("still here"))
	eventually(t, "every message has arrived", func() bool { return received.Load() == sent })
	if a.Epoch("b") != epoch {
		t.Error("the link between the rotated nodes was replaced")
	}
	if logged.count("different cluster keys") == 0 || logged.count("secret") > 0 {
		t.Errorf("the log must give the cause and no key:\n%s", logged.String())
	}
	must(t, left.SetKeys(newKey))
	n.AwaitLinks()
}

func TestKeysCannotBeSetToNone(t *testing.T) {
	_, a, _ := linkedPair(t)
	if a.SetKeys() == nil || a.SetKeys(newKey, "") == nil {
		t.Error("a missing key was taken")
	}
}
