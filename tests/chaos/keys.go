package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/flotillamq/flotilla/tests/chaos/schedule"
	"github.com/flotillamq/flotilla/tests/harness"
)

// keyFile is the encryption keys that all nodes share, newest first.
type keyFile struct {
	path  string
	lines []string
}

func newKey() string { return rand.Text() + rand.Text() }

// encrypt makes the first key, and returns the flags that turn encryption on.
func (tr *trial) encrypt() (args []string) {
	tr.t.Helper()
	tr.keys.path = filepath.Join(harness.TempDir(tr.t), "keys")
	tr.setKeys(newKey())
	return []string{"--encryption-key-file", tr.keys.path, "--cluster-encrypt-loopback"}
}

// setKeys replaces the file atomically, since a node may be reading it.
func (tr *trial) setKeys(lines ...string) {
	tr.t.Helper()
	tr.keys.lines = lines
	draft := tr.keys.path + ".tmp"
	if err := errors.Join(os.WriteFile(draft, []byte(strings.Join(lines, "\n")), 0o600), os.Rename(draft, tr.keys.path)); err != nil {
		tr.t.Fatalf("write the key file: %v", err)
	}
}

// rotateKey adds a key, even while the last is still being applied. A node that is
// down, frozen or just starting learns of it at its next start, or from finishRotation.
func (tr *trial) rotateKey(victim *harness.Node) {
	tr.t.Helper()
	tr.setKeys(append([]string{newKey()}, tr.keys.lines...)...)
	var told []*harness.Node
	for _, n := range tr.cluster.Live() {
		if !n.Exited() && n.Log() != "" {
			n.Hangup()
			told = append(told, n)
		}
	}
	tr.rekeyed = victim
	tr.record.fault(schedule.RotateKey, describe(told...))
}

// finishRotation takes the nodes at their word: once all say that they need no older
// key, those are gone for good, and one node must survive a power cut without them.
func (tr *trial) finishRotation() {
	tr.t.Helper()
	tr.awaitWhole()
	for _, n := range tr.cluster.Nodes {
		n.Reload()
	}
	for _, n := range tr.cluster.Nodes {
		harness.Await(tr.t, n.Name+" to need only the new key", func() error { return checkSettled(n) })
	}
	tr.setKeys(tr.keys.lines[0])
	if n := tr.cluster.Node(tr.rekeyed.Name); n != nil { // or else it has been replaced
		tr.record.note("the old keys are gone; cutting the power of %s", n.Name)
		tr.cluster.PowerCut(n)
		tr.revive(n)
	}
	tr.rekeyed = nil
}

func checkSettled(n *harness.Node) error {
	var status struct{ Encryption map[string]any }
	if err := n.HTTP(http.MethodGet, "/v1/nodes/"+n.Name, &status); err != nil {
		return err
	}
	if status.Encryption["settled"] != true {
		return fmt.Errorf("its encryption is %v", status.Encryption)
	}
	return nil
}
