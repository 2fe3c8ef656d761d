package upgrade

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

const (
	previousVariable = "TEST_FLOTILLA_PREVIOUS"
	loaded           = "LOADED"
	nextVersion      = proto.SemanticsVersion + 1
)

// rollout is a cluster under load, whose nodes change builds one at a time.
type rollout struct {
	*harness.Cluster
	t       *testing.T
	load    *drive.Load
	created []string // a stream for each stage, so that the meta group is written to as well
}

func TestRollingUpgradeAndRollbackLoseNothing(t *testing.T) {
	t.Parallel()
	older, newer := olderBuild(t), buildWith(t, constant{"proto/entry.go", "SemanticsVersion", strconv.Itoa(nextVersion)})
	c := harness.Start(t, harness.Options{Configure: func(_ int, n *harness.Node) { n.Binary = older }})
	r := &rollout{Cluster: c, t: t, load: drive.Steady(loaded).Begin(t, c, len(c.Nodes))}
	first, last := c.Nodes[0], c.Nodes[2]
	before := r.versions().Version

	r.roll(newer, (*harness.Node).Stop, c.Nodes[:2]...)
	r.awaitAnnounced(2)
	refusal, _ := errors.AsType[*harness.StatusError](upgrade(first))
	if refusal == nil || refusal.Status/100 != 4 || !strings.Contains(refusal.Body, last.Name) {
		t.Fatalf("an upgrade beside an old node gave %v, want a refusal that names %s", refusal, last.Name)
	}
	r.roll(newer, (*harness.Node).Stop, last)
	r.awaitAnnounced(3)
	r.wantVersion(before)

	r.roll(older, (*harness.Node).Kill, c.Nodes...)
	r.awaitAnnounced(0)
	r.wantVersion(before)

	r.roll(newer, (*harness.Node).Stop, c.Nodes...)
	r.awaitAnnounced(3)
	must(t, upgrade(first))
	r.wantVersion(nextVersion)
	r.checkStage()

	r.wantTurnedAway(last, older)
	last.Binary = newer
	c.Restart()
	r.checkStage()
	r.load.Finish(len(c.Nodes))
	for _, name := range r.created {
		drive.WantIdentical(t, c, name, len(c.Nodes))
	}
	wantNoRepairs(t, c)
}

func olderBuild(t *testing.T) string {
	previous := os.Getenv(previousVariable)
	if previous == "" {
		return harness.Binary(t)
	}
	path, err := filepath.Abs(previous)
	must(t, err)
	return path
}

func upgrade(through *harness.Node) error {
	return through.HTTP(http.MethodPost, "/v1/cluster/upgrade", nil)
}

func (r *rollout) roll(binary string, end func(*harness.Node), nodes ...*harness.Node) {
	r.t.Helper()
	for _, n := range nodes {
		end(n)
		n.Binary = binary
		r.Restart()
		r.checkStage()
	}
}

// checkStage wants the present mixture of builds to take writes, and to agree on them.
func (r *rollout) checkStage() {
	r.t.Helper()
	name := fmt.Sprint("STAGE", len(r.created))
	r.load.AwaitProgress("at " + name)
	drive.WantIdentical(r.t, r.Cluster, loaded, len(r.Nodes))
	drive.CreateStream(r.t, r.Nodes[len(r.created)%len(r.Nodes)].JetStream(), name, len(r.Nodes))
	r.created = append(r.created, name)
}

func (r *rollout) wantTurnedAway(n *harness.Node, binary string) {
	r.t.Helper()
	n.Stop()
	n.Binary = binary
	n.Start()
	if status := n.Wait(); status <= 0 || !strings.Contains(n.Log(), proto.ErrNewerFormat.Error()) {
		r.t.Fatalf("the older build exited with status %d, want a failure that tells of a newer release", status)
	}
	r.load.AwaitProgress("without " + n.Name)
}

// versions is the part of GET /v1/cluster that tells of semantics versions.
type versions struct {
	Version int
	Nodes   []struct{ Version int }
}

func (r *rollout) versions() (v versions) {
	r.t.Helper()
	r.Nodes[0].MustCall(http.MethodGet, "/v1/cluster", nil, &v)
	return v
}

func (r *rollout) wantVersion(want int) {
	r.t.Helper()
	if got := r.versions().Version; got != want {
		r.t.Fatalf("the cluster is at version %d, want %d", got, want)
	}
}

// awaitAnnounced waits until just that many nodes are known to run the newer build.
func (r *rollout) awaitAnnounced(want int) {
	r.t.Helper()
	harness.Await(r.t, "the nodes to announce their versions", func() error {
		got := 0
		for _, n := range r.versions().Nodes {
			if n.Version == nextVersion {
				got++
			}
		}
		if got != want {
			return fmt.Errorf("%d support version %d, want %d", got, nextVersion, want)
		}
		return nil
	})
}
