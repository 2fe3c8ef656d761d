package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

func streamDirs(t *testing.T, n *harness.Node) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join(n.DataDir, "streams"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if entry.IsDir() && !slices.Contains(n.OwnStreamDirs(), entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names
}

func TestStreamsDeletedWhileANodeWasDownLeaveItsDisk(t *testing.T) {
	skipIfRanShort(t)
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	js, absent := c.Nodes[0].JetStream(), c.Nodes[2]
	fill := func(name string) {
		drive.CreateStream(t, js, name, 3)
		drive.Publish(t, js, name, 1, 5)
		drive.WantIdentical(t, c, name, 3)
	}
	fill("KEPT")
	kept := streamDirs(t, absent)
	fill("DELETED")
	fill("REBORN")
	before := streamDirs(t, absent)
	if len(kept) != 1 || len(before) != 3 {
		t.Fatalf("one stream made directories %v, and three made %v", kept, before)
	}

	absent.Kill()
	for _, name := range []string{"DELETED", "REBORN"} {
		if err := js.DeleteStream(t.Context(), name); err != nil {
			t.Fatalf("delete %s: %v", name, err)
		}
	}
	drive.CreateStream(t, js, "REBORN", 3)
	drive.Publish(t, js, "REBORN", 1, 2)
	c.Restart()

	harness.Await(t, "only the kept and the new stream to be on disk", func() error {
		now := streamDirs(t, absent)
		old := slices.DeleteFunc(slices.Clone(now), func(dir string) bool { return !slices.Contains(before, dir) })
		if len(now) != 2 || !slices.Equal(old, kept) {
			return fmt.Errorf("%s has %v, and had %v", absent.Name, now, before)
		}
		return nil
	})
	js = absent.JetStream()
	if _, err := js.Stream(t.Context(), "DELETED"); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("looking up the deleted stream gave error %v", err)
	}
	for name, last := range map[string]uint64{"KEPT": 5, "REBORN": 2} {
		drive.WantMessages(t, js, name, last)
		drive.WantIdentical(t, c, name, 3)
	}
}

func awaitNoStreamFiles(t *testing.T, n *harness.Node) {
	t.Helper()
	harness.Await(t, n.Name+" to delete its replicas", func() error {
		if dirs := streamDirs(t, n); len(dirs) > 0 {
			return fmt.Errorf("it has %v", dirs)
		}
		return nil
	})
}
