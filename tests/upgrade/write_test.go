package upgrade

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

const (
	maxFixtureBytes = 500_000
	forever         = 200 * 365 * 24 * time.Hour
	erasedBody      = "this body is erased"
)

// lowThresholds have kilobytes do what takes megabytes. They change no format.
var lowThresholds = []constant{
	{"replica/host.go", "defaultCheckpointBytes", "16 << 10"},
	{"store/store.go", "defaultSegmentBytes", "8 << 10"},
	{"meta/machine.go", "defaultSnapshotBytes", "24 << 10"},
}

// filler puts some of every kind of stored thing in a cluster.
type filler struct {
	t         *testing.T
	js        jetstream.JetStream
	replicas  int
	published int
	held      []heldDelivery
	features  []featureSet
	queues    []queueSet
	tenants   []tenantSet
	secured   *securedSet
}

func writeFixture(t *testing.T, name string, nodes int) {
	binary, dir := buildWith(t, lowThresholds...), t.TempDir()
	c := harness.Start(t, harness.Options{Size: nodes, Configure: func(_ int, n *harness.Node) {
		n.Binary, n.DataDir = binary, filepath.Join(dir, n.Name)
	}})
	f := &filler{t: t, js: c.Nodes[0].JetStream(), replicas: nodes}
	victim := c.Nodes[nodes-1]
	queues := connectQueues(t, victim)
	f.fillQueues(queues, "saved", 20<<10)
	f.fillTenant(victim, "saved", 20<<10)
	f.fillFeatures("SAVED", 20<<10)
	checkpointed := f.fill("SAVED")
	for _, stream := range checkpointed {
		f.erase(stream)
		f.publish(stream, 30, 1000)
	}
	for _, n := range c.Nodes {
		harness.Await(t, n.Name+" to write every kind of file", func() error { return hasEveryFile(n.DataDir, len(checkpointed)) })
	}
	f.fill("LOGGED")
	f.fillFeatures("LOGGED", 1)
	f.fillQueues(queues, "logged", 1)
	f.fillTenant(victim, "logged", 1)
	for _, stream := range checkpointed {
		f.publish(stream, 2, 0)
	}

	// One node is killed, and in a cluster it also misses the last writes.
	if nodes > 1 {
		victim.Kill()
		for _, s := range listStreams(t, f.js) {
			c.AwaitLeader(s.Config.Name)
		}
		f.publish(checkpointed[0], 2, 0)
	}
	f.finish(c, dir, name)
}

// finish kills the last node, stops the others, and writes the fixture.
func (f *filler) finish(c *harness.Cluster, dir, name string) {
	t := f.t
	text, err := json.MarshalIndent(inventory{
		Nodes: len(c.Nodes), Key: c.Key, Secured: f.secured,
		Streams: listStreams(t, f.js), Held: f.held, Features: f.features, Queues: f.queues, Tenants: f.tenants,
	}, "", " ")
	must(t, err)
	c.Nodes[len(c.Nodes)-1].Kill()
	for _, n := range c.Live() {
		n.Stop()
	}

	for _, n := range c.Nodes {
		must(t, os.RemoveAll(filepath.Join(n.DataDir, "reserve"))) // ballast, which does not compress
	}
	must(t, os.WriteFile(filepath.Join(dir, inventoryFile), text, 0o600))
	file := pack(t, dir)
	if len(file) > maxFixtureBytes {
		t.Fatalf("the fixture has %d bytes, and the limit is %d", len(file), maxFixtureBytes)
	}
	must(t, os.WriteFile(filepath.Join("testdata", name+".tar.gz"), file, 0o600))
}

// hasEveryFile also wants the erased messages gone, which shows that their
// segments were rewritten.
func hasEveryFile(dir string, streams int) error {
	for pattern, least := range map[string]int{"meta/snapshot": 1, "streams/*/*.idx": streams} {
		if found, _ := filepath.Glob(filepath.Join(dir, pattern)); len(found) < least {
			return fmt.Errorf("%d files match %s", len(found), pattern)
		}
	}
	segments, err := filepath.Glob(filepath.Join(dir, "streams/*/*.seg"))
	for _, path := range segments {
		if content, err := os.ReadFile(path); err != nil || bytes.Contains(content, []byte(erasedBody)) {
			return errors.Join(err, fmt.Errorf("%s has not been rewritten", path))
		}
	}
	return err
}

// fill makes a stream of each retention, too small to earn a checkpoint.
func (f *filler) fill(prefix string) (streams []jetstream.Stream) {
	for _, config := range []jetstream.StreamConfig{
		{Name: "LIMITS", Description: "described", Metadata: map[string]string{"k": "v"}, MaxAge: forever, MaxMsgs: 1000, MaxMsgsPerSubject: 100},
		{Name: "INTEREST", Retention: jetstream.InterestPolicy, Storage: jetstream.MemoryStorage},
		{Name: "QUEUE", Retention: jetstream.WorkQueuePolicy, Discard: jetstream.DiscardNew, MaxBytes: 1 << 20},
	} {
		config.Name = prefix + "_" + config.Name
		config.Subjects, config.Duplicates = []string{config.Name + ".*"}, forever
		stream := f.create(config)
		worker := f.consumer(stream, jetstream.ConsumerConfig{Durable: "worker", MaxDeliver: 5})
		f.publish(stream, 9, 0)
		f.work(worker)
		f.remove(stream)
		if config.Retention == jetstream.LimitsPolicy {
			f.addRareConsumers(stream)
		}
		streams = append(streams, stream)
	}
	f.createAndDelete(prefix + "_DELETED")
	return streams
}

func (f *filler) createAndDelete(name string) {
	drive.CreateStream(f.t, f.js, name, f.replicas)
	must(f.t, f.js.DeleteStream(f.t.Context(), name))
}

func (f *filler) consumer(stream jetstream.Stream, config jetstream.ConsumerConfig) jetstream.Consumer {
	config.AckWait = forever
	consumer, err := stream.CreateConsumer(f.t.Context(), config)
	must(f.t, err)
	return consumer
}

// publish takes turns between three subjects. One message in three has no header.
func (f *filler) publish(stream jetstream.Stream, count, padding int) {
	for i := range count {
		f.published++
		message := nats.NewMsg(fmt.Sprintf("%s.%d", stream.CachedInfo().Config.Name, i%3))
		message.Data = fmt.Appendf(nil, "message %d \x00\xff%s", f.published, strings.Repeat(".", padding))
		if i%3 != 2 {
			message.Header = nats.Header{jetstream.MsgIDHeader: {fmt.Sprint("id-", f.published)}, "Colour": {"red", "green"}}
		}
		_, err := f.js.PublishMsg(f.t.Context(), message)
		must(f.t, err)
	}
}

// work acknowledges messages 1 and 4, and holds 2 and, at its second delivery, 3.
func (f *filler) work(worker jetstream.Consumer) {
	messages := drive.Fetch(f.t, worker, 4)
	drive.Confirm(f.t, messages[0], messages[3])
	drive.Nak(f.t, f.js.Conn(), messages[2])
	for _, message := range []jetstream.Msg{messages[1], drive.WantRedelivery(f.t, worker, 3, 2)} {
		f.held = append(f.held, heldDelivery{message.Reply(), drive.Metadata(f.t, message)})
	}
}

// remove deletes one message, and purges another.
func (f *filler) remove(stream jetstream.Stream) {
	ctx, name := f.t.Context(), stream.CachedInfo().Config.Name
	must(f.t, stream.DeleteMsg(ctx, 6))
	_, err := f.js.Publish(ctx, name+".purged", nil)
	must(f.t, errors.Join(err, stream.Purge(ctx, jetstream.WithPurgeSubject(name+".purged"))))
}

// erase has a checkpoint rewrite a segment.
func (f *filler) erase(stream jetstream.Stream) {
	ack, err := f.js.Publish(f.t.Context(), stream.CachedInfo().Config.Name+".erased", []byte(erasedBody))
	must(f.t, err)
	must(f.t, stream.SecureDeleteMsg(f.t.Context(), ack.Sequence))
}

// addRareConsumers leaves a backlog, an exhausted message and an ephemeral consumer.
func (f *filler) addRareConsumers(stream jetstream.Stream) {
	name := stream.CachedInfo().Config.Name
	lasts := f.consumer(stream, jetstream.ConsumerConfig{
		Durable: "lasts", DeliverPolicy: jetstream.DeliverLastPerSubjectPolicy, FilterSubjects: []string{name + ".0", name + ".1"}, MaxDeliver: 1,
	})
	drive.Nak(f.t, f.js.Conn(), drive.Fetch(f.t, lasts, 1)[0])
	drive.Fetch(f.t, f.consumer(stream, jetstream.ConsumerConfig{Name: "ephemeral", AckPolicy: jetstream.AckAllPolicy, InactiveThreshold: forever}), 1)
}
