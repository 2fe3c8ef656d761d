package security

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

const (
	firstDiskKey  = "the first key for the files of a node"
	secondDiskKey = "the second key for the files of a node"
	// diskMarker is in every name, subject, id and body that the test stores.
	diskMarker = "zq7marker"
	vault      = "VAULT_" + diskMarker
)

type encryptionStatus struct {
	Key          string   `json:"key"`
	OldKeys      []string `json:"old_keys"`
	Plain        bool     `json:"plain"`
	StaleSecrets int      `json:"stale_secrets"`
	Settled      bool     `json:"settled"`
}

func setDiskKeys(n *harness.Node, keys ...string) {
	n.SetFile("--encryption-key-file", "encryption.key", strings.Join(keys, "\n"))
}

// awaitNewKey asks one node about all, until each needs only a key other than old. It returns that key's id.
func awaitNewKey(t *testing.T, c *harness.Cluster, old string) (id string) {
	t.Helper()
	for _, n := range c.Nodes {
		harness.Await(t, n.Name+" to settle on a new key", func() error {
			var node struct{ Encryption encryptionStatus }
			err := c.Nodes[0].HTTP(http.MethodGet, "/v1/nodes/"+n.Name, &node)
			if id = node.Encryption.Key; err == nil && (id == old || !node.Encryption.Settled) {
				err = fmt.Errorf("its status is %+v", node.Encryption)
			}
			return err
		})
	}
	return id
}

// visitFiles passes over those that a running node deletes meanwhile.
func visitFiles(t *testing.T, n *harness.Node, visit func(path string, contents []byte)) {
	t.Helper()
	err := filepath.WalkDir(n.DataDir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var contents []byte
			contents, err = os.ReadFile(path)
			visit(path, contents)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func filesWith(t *testing.T, n *harness.Node, needle string) (paths []string) {
	t.Helper()
	visitFiles(t, n, func(path string, contents []byte) {
		if bytes.Contains(contents, []byte(needle)) {
			paths = append(paths, path)
		}
	})
	return paths
}

// vaultWriter numbers its messages from one, and sends each until it is acknowledged.
type vaultWriter struct {
	js    jetstream.JetStream
	acked atomic.Uint64
}

func vaultBody(n uint64) []byte { return fmt.Appendf(nil, "%s %1000d", diskMarker, n) }

// try gives up soon, since a reply is lost with the node that is killed.
func (w *vaultWriter) try(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	n := w.acked.Load() + 1
	_, err := w.js.Publish(ctx, "in."+diskMarker, vaultBody(n), jetstream.WithMsgID(fmt.Sprint(diskMarker, n)))
	if err == nil {
		w.acked.Store(n)
	}
	return err
}

func (w *vaultWriter) awaitAcked(t *testing.T, n uint64) {
	t.Helper()
	harness.Await(t, "publishes", func() error {
		if acked := w.acked.Load(); acked < n {
			return fmt.Errorf("%d of %d are acknowledged", acked, n)
		}
		return nil
	})
}

// during writes for as long as change runs, and a little before and after.
func (w *vaultWriter) during(t *testing.T, change func()) {
	var stop atomic.Bool
	var writing sync.WaitGroup
	defer writing.Wait()
	defer stop.Store(true)
	writing.Go(func() {
		for !stop.Load() {
			_ = w.try(t.Context())
		}
	})
	w.awaitAcked(t, w.acked.Load()+20)
	change()
	w.awaitAcked(t, w.acked.Load()+20)
}

func (w *vaultWriter) wantAll(t *testing.T, n *harness.Node) {
	t.Helper()
	consumer, err := n.JetStream().OrderedConsumer(t.Context(), vault, jetstream.OrderedConsumerConfig{})
	if err != nil {
		t.Fatal(err)
	}
	messages, err := consumer.Messages()
	if err != nil {
		t.Fatal(err)
	}
	defer messages.Stop()
	for i := range w.acked.Load() {
		if m, err := messages.Next(jetstream.NextMaxWait(harness.Patience)); err != nil || !bytes.Equal(m.Data(), vaultBody(i+1)) {
			t.Fatalf("message %d of %d is lost or altered: %v", i+1, w.acked.Load(), err)
		}
	}
}

func TestEncryptionAtRest(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Closed: true, Prepare: func(n *harness.Node) { n.SetFile("--config", "flotilla.yaml", "{}") }})
	w := &vaultWriter{js: harness.JetStream(t, c.Connect())}
	stream, err := w.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: vault, Subjects: []string{"in." + diskMarker}, Replicas: 3})
	if err == nil {
		_, err = stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "reader-" + diskMarker})
	}
	if err != nil {
		t.Fatal(err)
	}
	var account struct {
		Secret string `json:"secret_key"`
	}
	c.Nodes[0].MustCall(http.MethodPost, "/v1/tenants", map[string]string{"name": "tenant-" + diskMarker}, &account)
	w.during(t, func() {})
	backedUp := w.acked.Load()
	c.AwaitCurrent(vault)
	var plainBackup, backup []byte
	c.Nodes[0].MustCall(http.MethodGet, "/v1/backup", nil, &plainBackup)
	for _, n := range c.Nodes {
		if len(filesWith(t, n, diskMarker)) == 0 || !bytes.Contains(plainBackup, []byte(diskMarker)) {
			t.Fatal("the marker does not show even without encryption")
		}
	}
	wantNoMarker := func() {
		t.Helper()
		for _, n := range c.Nodes {
			if paths := append(filesWith(t, n, diskMarker), filesWith(t, n, account.Secret)...); len(paths) > 0 {
				t.Fatalf("the marker or a secret shows in %v", paths)
			}
		}
	}

	t.Log("turn it on, by a restart of one node and a reload of the others, and leave them idle")
	c.Nodes[2].Stop()
	setDiskKeys(c.Nodes[2], firstDiskKey)
	c.Nodes[2].Restart()
	for _, n := range c.Nodes[:2] {
		n.SetFile("--config", "flotilla.yaml", "encryption_key_file: "+n.WriteFile("encryption.key", firstDiskKey))
		n.Reload()
	}
	first := awaitNewKey(t, c, "")
	wantNoMarker()
	for _, n := range c.Nodes {
		n.AwaitLog("the change of keys is complete")
	}
	if c.Nodes[0].MustCall(http.MethodGet, "/v1/backup", nil, &backup); bytes.Contains(backup, []byte(diskMarker)) || bytes.Contains(backup, []byte(account.Secret)) {
		t.Fatal("the marker or a secret shows in a backup")
	}

	t.Log("rotate under load, and kill a node in the middle")
	var second string
	w.during(t, func() {
		for _, n := range c.Nodes {
			n.WriteFile("encryption.key", secondDiskKey+"\n"+firstDiskKey)
			n.Reload()
		}
		c.Nodes[1].Kill()
		c.Nodes[1].Restart()
		second = awaitNewKey(t, c, first)
	})
	c.KillAll()
	wantNoMarker()

	t.Log("a wrong key refuses to start and changes no file")
	n := c.Nodes[2]
	digests := func() map[string][sha256.Size]byte {
		all := map[string][sha256.Size]byte{}
		visitFiles(t, n, func(path string, contents []byte) { all[path] = sha256.Sum256(contents) })
		return all
	}
	before := digests()
	setDiskKeys(n, firstDiskKey)
	n.Start()
	if status, log := n.Wait(), n.Log(); status == 0 || !strings.Contains(log, n.DataDir) || !strings.Contains(log, second) ||
		!strings.Contains(log, "encryption_key_file") || strings.Contains(log, "damaged") {
		t.Fatalf("it exited with status %d, and logged %s", status, log)
	}
	if !maps.Equal(digests(), before) {
		t.Fatal("a start with the wrong key changed files")
	}

	t.Log("drop the old key")
	for _, n := range c.Nodes {
		n.WriteFile("encryption.key", secondDiskKey)
	}
	c.Restart()
	c.AwaitCurrent(vault)
	w.wantAll(t, n)
	if v := n.Verify(vault); !v.Consistent || strings.Contains(c.Logs(), "damaged") {
		t.Fatalf("the replicas differ, or a node has met damage: %+v", v)
	}

	t.Log("the old backup needs the old key")
	if err := n.JetStream().DeleteStream(t.Context(), vault); err != nil {
		t.Fatal(err)
	}
	refusal, _ := errors.AsType[*harness.StatusError](n.Call(http.MethodPost, "/v1/restore", backup, nil))
	if refusal == nil || refusal.Status != http.StatusBadRequest || refusal.Code != "missing_key" || !strings.Contains(refusal.Body, first) {
		t.Fatalf("a restore without the key gave %v", refusal)
	}
	setDiskKeys(n, secondDiskKey, firstDiskKey)
	n.Reload()
	n.MustCall(http.MethodPost, "/v1/restore", backup, nil)
	w.acked.Store(backedUp)
	w.wantAll(t, n)
	wantNoMarker()
	if logs := c.Logs(); strings.Contains(logs, firstDiskKey) || strings.Contains(logs, secondDiskKey) {
		t.Fatal("a key was logged")
	}
}
