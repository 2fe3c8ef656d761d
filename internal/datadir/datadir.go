// Package datadir lays out a node's data directory, locks it, and keeps the
// node's identity in it.
//
// Invariants:
//   - One process at a time has the directory. The kernel holds the lock, so a
//     crash leaves none behind.
//   - The identity file is written after the WAL is made, and before any meta or
//     stream data. So once it exists a missing WAL is damage, and so is data
//     without it. Neither is ever taken for a fresh start.
//
// It is not for import outside Flotilla, and may change in any release.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
)

var identityFormat = vfs.Format{Magic: "FLOTNODE", Version: 1}

// identity is the payload of the identity file.
type identity struct {
	ID proto.NodeID `cbor:"1,keyasint"`
}

// Dir is a locked data directory.
type Dir struct {
	// ID is the node's, for as long as the directory lasts.
	ID proto.NodeID
	// Fresh means that Open found no identity file. ID is then new, and must not
	// be shown to another node before Commit.
	Fresh bool

	path string
	disk vfs.FS
	lock *os.File
}

// Open makes the directory if need be, and locks it until Close.
func Open(disk vfs.FS, path string) (*Dir, error) {
	// An absolute path tells the reader of an error which "data" was meant.
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("find the data directory: %w", err)
	}
	d := &Dir{path: path, disk: disk}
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

func (d *Dir) identityPath() string { return filepath.Join(d.path, "identity") }

// Commit makes a fresh directory's identity durable. Call it once the WAL
// exists, and before writing to MetaDir or StreamsDir. It does nothing for a
// directory that was not fresh, so a full disk does not stop a restart.
func (d *Dir) Commit() error {
	if !d.Fresh {
		return nil
	}
	if err := identityFormat.Write(d.disk, d.identityPath(), proto.Encode(identity{ID: d.ID})); err != nil {
		return fmt.Errorf("record the node's identity: %w", err)
	}
	return nil
}

// Close releases the lock.
func (d *Dir) Close() error { return d.lock.Close() }

func (d *Dir) identify() error {
	path := d.identityPath()
	payload, err := identityFormat.Read(d.disk, path)
	if errors.Is(err, fs.ErrNotExist) {
		d.ID, d.Fresh = proto.NodeID(proto.RandomID()), true
		return d.checkUnused()
	}
	if err != nil {
		return err
	}
	var stored identity
	if err := proto.Decode(payload, &stored); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	d.ID = stored.ID
	// The last process may have died between the rename and its sync.
	return d.disk.SyncDir(d.path)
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
