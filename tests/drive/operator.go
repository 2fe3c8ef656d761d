package drive

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/tests/harness"
)

// StepDown makes a node lead a stream, once the replicas are current.
func StepDown(c *harness.Cluster, stream string, to *harness.Node) {
	if c.AwaitCurrent(stream) != to {
		to.MustCall(http.MethodPost, "/v1/streams/"+stream+"/stepdown", Object{"to": to.Name}, nil)
	}
}

// Checkpoint has a node write a checkpoint of a stream, so that its files hold
// every message. It takes a backup, for which the node becomes the leader.
func Checkpoint(c *harness.Cluster, stream string, n *harness.Node) {
	StepDown(c, stream, n)
	n.MustCall(http.MethodGet, "/v1/streams/"+stream+"/backup", nil, nil)
}

// AwaitWhole waits until a stream has that many replicas, settled, current and
// identical, and every live node is ready.
func AwaitWhole(t *testing.T, c *harness.Cluster, stream string, replicas int) {
	t.Helper()
	harness.Await(t, stream+" to be whole", func() error {
		StopIfFailed(t)
		asked := c.Live()[0]
		var status harness.StreamStatus
		if err := asked.HTTP(http.MethodGet, "/v1/streams/"+stream, &status); err != nil {
			return err
		}
		lags := func(r harness.ReplicaStatus) bool { return !r.Current }
		if status.Moving || len(status.Replicas) != replicas || slices.ContainsFunc(status.Replicas, lags) {
			return fmt.Errorf("it is %+v", status)
		}
		var v harness.Verification
		if err := asked.HTTP(http.MethodPost, "/v1/streams/"+stream+"/verify", &v); err != nil {
			return err
		}
		if !v.Consistent || len(v.Replicas) != replicas {
			return fmt.Errorf("verifying gave %+v", v)
		}
		return nil
	})
	c.AwaitReady()
}

// AwaitUnreadyFor waits until a node is not ready for a reason that holds text,
// and checks that it is alive.
func AwaitUnreadyFor(t *testing.T, n *harness.Node, text string) {
	t.Helper()
	harness.Await(t, fmt.Sprintf("%s to be unready, and say %q", n.Name, text), func() error {
		var refusal *harness.StatusError
		if err := n.Ready(); !errors.As(err, &refusal) || !strings.Contains(refusal.Body, text) {
			return fmt.Errorf("its readiness gives error %w", err)
		}
		return nil
	})
	if err := n.HTTP(http.MethodGet, "/livez", nil); err != nil {
		t.Errorf("a node that is not ready must stay alive: %v", err)
	}
}
