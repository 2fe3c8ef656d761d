package cluster

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

func TestAQuotaRefusesPublishesOfItsKindUntilWorkIsDone(t *testing.T) {
	skipIfRanShort(t)
	t.Parallel()
	conf := filepath.Join(harness.TempDir(t), "n.conf")
	writeConf(t, conf, "jetstream { max_file: 1MB, max_mem: 1KB }")
	monitor := harness.Loopback(harness.ReservePorts(t, 1))
	n := harness.Start(t, harness.Options{InMemory: true, Size: 1, Prepare: func(n *harness.Node) {
		n.Args = append(n.Args, "-c", conf, "--monitor-addr", monitor)
	}}).Nodes[0]
	js := n.JetStream()
	drive.CreateStream(t, js, "FILE", 1)
	if _, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "JOBS", Storage: jetstream.MemoryStorage, Retention: jetstream.WorkQueuePolicy}); err != nil {
		t.Fatal(err)
	}
	awaitShortages := func(want string) {
		harness.Await(t, "the shortages "+want, func() error {
			var cluster struct {
				Nodes []struct{ Shortages []string }
			}
			n.MustCall("GET", "/v1/cluster", nil, &cluster)
			if got := strings.Join(cluster.Nodes[0].Shortages, ","); got != want {
				return fmt.Errorf("they are %q", got)
			}
			return nil
		})
	}

	drive.PublishAt(t, js, "JOBS", 1, drive.Noise(1, 2000))
	awaitShortages("memory_quota")
	_, err := js.Publish(t.Context(), "JOBS", nil, drive.NoRetry)
	drive.WantNoRoom(t, err, "node n1 is over its max_memory_store")
	if refusal, _ := errors.AsType[*jetstream.APIError](err); refusal.Code != 503 || refusal.ErrorCode != 10023 {
		t.Errorf("the refusal is %v", err)
	}
	drive.Publish(t, js, "FILE", 1, 1)
	jsz, err := confNode{monitor: monitor}.poll("/jsz")
	if used, _ := jsz[".memory"].(float64); err != nil || used < 2000 || jsz[".config.max_memory"] != 1024.0 || jsz[".config.max_storage"] != float64(1<<20) {
		t.Errorf("/jsz gave %v, %v", jsz, err)
	}
	if err := n.Ready(); err != nil {
		t.Errorf("consumers are sent away: %v", err)
	}

	drive.Confirm(t, drive.Fetch(t, drive.CreateWorker(t, js, "JOBS"), 1)...)
	awaitShortages("")
	drive.Publish(t, js, "JOBS", 2, 2)
}
