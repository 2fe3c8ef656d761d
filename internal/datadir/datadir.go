// Package datadir lays out a node's data directory, locks it, and keeps the
// node's identity in it.
//
// Invariants:
//   - One process at a time has the directory. The kernel holds the lock, so a
//     crash leaves none behind.
//   - The identity file is written after the WAL is made, and before any meta or
//     stream data. So once it exists a missing WAL is damage, and so is data
//     without it. Neither is ever taken for a fresh start.
//   - The identity is kept twice, and either file restores the other.
//
// It is not for import outside Flotilla, and may change in any release.
package datadir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

var identityFormat = vfs.Format{Magic: "FLOTNODE", Version: 1}

// identity is the payload of the identity file.
type identity struct {
	ID  proto.NodeID `cbor:"1,keyasint"`
	Key string       `cbor:"2,keyasint,omitempty"`
}

// Dir is a locked data directory.
type Dir struct {
	// ID is the node's, for as long as the directory lasts.
	ID proto.NodeID
	// Key is a secret of the node's own, which stands in while it has no cluster key.
	Key string
	// Fresh means that Open found no identity file. ID is then new, and must not
	// be shown to another node before Commit.
	Fresh bool
	// Damage is what was wrong with one of the identity's files. Commit mends it.
	Damage error

	path string
	disk vfs.FS
	keys *seal.Ring
	lock *os.File
}

// Open makes the directory if need be, and locks it until Close. If the ring lacks
// the key of the identity or of a meta file, it fails with seal.ErrKey and writes nothing.
func Open(disk vfs.FS, path string, keys *seal.Ring) (*Dir, error) {
	// An absolute path tells the reader of an error which "data" was meant.
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("find the data directory: %w", err)
	}
	d := &Dir{path: path, disk: disk, keys: keys}
	if err := d.checkKeys(); err != nil {
		return nil, err
	}
	if err := d.disk.MkdirAll(path); err != nil {
		return nil, fmt.Errorf("make the data directory: %w", err)
	}
	if d.lock, err = Lock(path); err != nil {
		return nil, err
	}
	if err := d.identify(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// WALDir is where the shared Raft log belongs. Its owner makes it.
func (d *Dir) WALDir() string { return filepath.Join(d.path, "wal") }

// MetaDir is where the meta group's files belong. Its owner makes it.
func (d *Dir) MetaDir() string { return filepath.Join(d.path, "meta") }

// SpoolDir is for uploads that are being checked. Nothing in it outlives a restart.
func (d *Dir) SpoolDir() string { return filepath.Join(d.path, "spool") }

// StreamsDir is where the streams' files belong. Its owner makes it.
func (d *Dir) StreamsDir() string { return filepath.Join(d.path, "streams") }

// AsideDir is where damaged files are kept until they have been replaced. Its users make it.
func (d *Dir) AsideDir() string { return filepath.Join(d.path, "aside") }

func (d *Dir) identityPaths() []string {
	return []string{filepath.Join(d.path, "identity"), filepath.Join(d.path, "identity.copy")}
}

// Commit makes a fresh directory's identity durable. Call it once the WAL
// exists, and before writing to MetaDir or StreamsDir. It cannot fail for a
// directory that was not fresh, so a full disk does not stop a restart.
func (d *Dir) Commit() error {
	if !d.Fresh && d.Damage == nil {
		return nil
	}
	for _, path := range d.identityPaths() {
		if err := d.writeIdentity(path); err != nil && d.Fresh {
			return fmt.Errorf("record the node's identity: %w", err)
		}
	}
	return nil
}

// Close releases the lock.
func (d *Dir) Close() error { return d.lock.Close() }

func (d *Dir) identify() error {
	missing := 0
	for _, path := range d.identityPaths() {
		stored, err := d.readIdentity(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			missing, d.Damage = missing+1, errors.Join(d.Damage, vfs.Damaged(path, "it is missing"))
		case errors.Is(err, vfs.ErrDamaged):
			d.Damage = errors.Join(d.Damage, err)
		case err != nil:
			return err
		case d.ID != "" && d.ID != stored.ID:
			return vfs.Damaged(path, "it names node %s, and the file beside it node %s", stored.ID, d.ID)
		default:
			d.ID, d.Key = stored.ID, stored.Key
		}
	}
	switch {
	case missing == len(d.identityPaths()):
		d.ID, d.Key, d.Fresh, d.Damage = proto.NodeID(proto.RandomID()), rand.Text(), true, nil
		return d.checkUnused()
	case d.ID == "":
		return d.Damage
	}
	// The last process may have died between the rename and its sync.
	return d.disk.SyncDir(d.path)
}

func (d *Dir) writeIdentity(path string) error {
	return identityFormat.With(d.keys).Write(d.disk, path, proto.Encode(identity{ID: d.ID, Key: d.Key}))
}

func (d *Dir) readIdentity(path string) (stored identity, err error) {
	payload, err := identityFormat.With(d.keys).Read(d.disk, path)
	if err != nil {
		return stored, err
	}
	if err := proto.Decode(payload, &stored); err != nil {
		return stored, fmt.Errorf("%s: %w", path, err)
	}
	return stored, nil
}

// checkUnused ignores the WAL: a first start may have died just after making it.
func (d *Dir) checkUnused() error {
	for _, dir := range []string{d.MetaDir(), d.StreamsDir()} {
		names, err := d.disk.List(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if len(names) > 0 {
			return vfs.Damaged(d.path, "it has data in %s but no identity file; restore that file, or start from an empty directory as a new node", filepath.Base(dir))
		}
	}
	return nil
}
