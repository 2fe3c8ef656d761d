package upgrade

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

var newFixture = flag.String("write", "", "first write a set of fixtures with this name")

const inventoryFile = "inventory.json"

func TestEveryFixtureOpensWholeAndTakesWrites(t *testing.T) {
	t.Parallel()
	if *newFixture != "" {
		writeFixture(t, *newFixture+"-single", 1)
		writeFixture(t, *newFixture+"-cluster", 3)
		writeSecuredFixture(t, *newFixture+"-secured")
	}
	paths, err := filepath.Glob("testdata/*.tar.gz")
	if must(t, err); len(paths) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			c, want := startFixture(t, path)
			js := c.Nodes[len(c.Nodes)-1].JetStream()
			for _, s := range want.Streams {
				drive.WantIdentical(t, c, s.Config.Name, s.Config.Replicas)
			}
			wantSame(t, listStreams(t, js), want.Streams)
			for _, held := range want.Held {
				wantRedelivered(t, js, held)
			}
			for _, s := range want.Streams {
				if want.plain(s.Config.Name) {
					wantWritable(t, js, s)
				}
			}
			for _, set := range want.Features {
				wantFeaturesGoOn(t, js, set)
			}
			for _, set := range want.Queues {
				wantQueuesGoOn(connectQueues(t, c.Nodes[0]), set)
			}
			for _, set := range want.Tenants {
				wantTenantGoesOn(t, c.Nodes[0], set)
			}
			if want.Secured != nil {
				wantSecuredGoesOn(t, c.Nodes[0], want.Secured)
			}
			drive.CreateStream(t, js, "AFTERWARDS", want.Nodes)

			// The files are now a mixture of both builds' work.
			written := listStreams(t, js)
			c.KillAll()
			c.Restart()
			for _, s := range written {
				drive.WantIdentical(t, c, s.Config.Name, s.Config.Replicas)
			}
			wantSame(t, listStreams(t, c.Nodes[0].JetStream()), written)
			wantNoRepairs(t, c)
		})
	}
}

func startFixture(t *testing.T, path string) (*harness.Cluster, inventory) {
	dir := t.TempDir()
	unpack(t, path, dir)
	text, err := os.ReadFile(filepath.Join(dir, inventoryFile))
	must(t, err)
	var contents inventory
	must(t, json.Unmarshal(text, &contents))
	return harness.Start(t, harness.Options{Size: contents.Nodes, Configure: func(_ int, n *harness.Node) {
		n.DataDir, n.Key = filepath.Join(dir, n.Name), contents.Key
		if contents.Secured != nil {
			n.Env, n.APIKey = append(n.Env, encryptionKey), contents.Secured.Token
		}
	}}), contents
}

// wantRedelivered gives a delivery back, by the reply subject that the earlier build made.
func wantRedelivered(t *testing.T, js jetstream.JetStream, held heldDelivery) {
	t.Helper()
	was := held.Metadata
	_, err := js.Conn().Request(held.Reply, []byte("-NAK"), harness.Patience)
	must(t, err)
	consumer, err := js.Consumer(t.Context(), was.Stream, was.Consumer)
	must(t, err)
	drive.Confirm(t, drive.WantRedelivery(t, consumer, was.Sequence.Stream, was.NumDelivered+1))
}

// wantWritable checks that the stream knows its old ids, and goes on from its last sequence.
func wantWritable(t *testing.T, js jetstream.JetStream, s streamRecord) {
	t.Helper()
	for _, m := range s.Messages {
		if m.Header.Get(jetstream.MsgIDHeader) == "" {
			continue
		}
		if ack, err := js.PublishMsg(t.Context(), resend(m)); err != nil || !ack.Duplicate || ack.Sequence != m.Sequence {
			t.Fatalf("resending message %d of %s gave %+v, %v", m.Sequence, s.Config.Name, ack, err)
		}
	}
	subject := strings.NewReplacer(">", "later", "*", "later").Replace(s.Config.Subjects[0])
	if ack, err := js.Publish(t.Context(), subject, []byte("later")); err != nil || ack.Sequence != s.State.LastSeq+1 {
		t.Fatalf("publishing to %s after message %d gave %+v, %v", s.Config.Name, s.State.LastSeq, ack, err)
	}
}

func pack(t *testing.T, dir string) []byte {
	var file bytes.Buffer
	compressor, err := gzip.NewWriterLevel(&file, gzip.BestCompression)
	must(t, err)
	archive := tar.NewWriter(compressor)
	must(t, archive.AddFS(os.DirFS(dir)))
	must(t, errors.Join(archive.Close(), compressor.Close()))
	return file.Bytes()
}

func unpack(t *testing.T, path, dir string) {
	file, err := os.ReadFile(path)
	must(t, err)
	plain, err := gzip.NewReader(bytes.NewReader(file))
	must(t, err)
	root, err := os.OpenRoot(dir)
	must(t, err)
	defer root.Close()
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		if must(t, err); header.Typeflag == tar.TypeDir {
			must(t, root.MkdirAll(header.Name, 0o700))
			continue
		}
		content, err := io.ReadAll(archive)
		must(t, errors.Join(err, root.WriteFile(header.Name, content, 0o600)))
	}
}
