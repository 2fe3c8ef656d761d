package disk

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

// The keys of the values beside the log. Each holds CBOR.
const (
	keyVote      = "vote"
	keyCommitted = "committed"
	keyLast      = "last"
)

// storedVote is the value of keyVote. Its epoch is that of the whole database.
type storedVote struct {
	Vote
	Epoch uint64 `cbor:"4,keyasint,omitempty"`
}

// position is the value of keyLast. It is zero, or names an entry that the log holds.
//
// Bolt trusts a page's count of elements, so one flipped bit can shorten the log
// and leave every checksum good. The position shows that. raft-boltdb cannot write
// it in the log's transaction, so it rises after an append and falls before a deletion.
type position struct {
	Index uint64 `cbor:"1,keyasint,omitempty"`
	Term  uint64 `cbor:"2,keyasint,omitempty"`
}

// endOf returns the position of the last entry, or zero if there is none.
func endOf(entries []*raft.Log) position {
	if len(entries) == 0 {
		return position{}
	}
	last := entries[len(entries)-1]
	return position{last.Index, last.Term}
}

// database is raft-boltdb with checksums, and a cipher.
type database struct {
	path     string
	bolt     *raftboltdb.BoltStore
	file     *os.File // the same file, for what Bolt does not offer
	reserved int64    // the file is known to have no hole from its last page up to here

	keys    *seal.Ring
	sealing vfs.Header   // of every value that the file has ever held
	cipher  *seal.Cipher // nil if they are not encrypted
	plain   bool         // one that is not has been read
}

func openDatabase(path string, keys *seal.Ring) (*database, error) {
	bolt, err := raftboltdb.New(raftboltdb.Options{
		Path:                    path,
		BoltOptions:             &bbolt.Options{Timeout: time.Second}, // for the file's lock
		MsgpackUseNewTimeFormat: true,
	})
	if err != nil {
		return nil, explainOpen(path, err)
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, errors.Join(err, bolt.Close())
	}
	return &database{path: path, bolt: bolt, file: file, keys: keys}, nil
}

// explainOpen takes Bolt's refusal for damage, unless the system or the lock caused it.
func explainOpen(path string, err error) error {
	if _, isErrno := errors.AsType[syscall.Errno](err); isErrno || errors.Is(err, bolterrors.ErrTimeout) || lacksRoom(err) {
		return fmt.Errorf("open %s: %w", path, err)
	}
	return vfs.Damaged(path, "Bolt cannot open it: %v", err)
}

// createDatabase makes a database with those contents, under the current key, in place of any at path.
func createDatabase(path string, keys *seal.Ring, c *contents) (*database, error) {
	if err := os.RemoveAll(path); err != nil {
		return nil, err
	}
	d, err := openDatabase(path, keys)
	if err != nil {
		return nil, err
	}
	if err := d.unlock(valueFormat.With(keys).NewHeader()); err != nil {
		d.abandon()
		return nil, err
	}
	if err := errors.Join(d.append(c.entries), d.put(keyVote, storedVote{c.vote, c.snapshot.Epoch}), d.put(keyCommitted, c.committed)); err != nil {
		d.abandon()
		return nil, err
	}
	return d, nil
}

func (d *database) close() error {
	_ = d.file.Close() // only zeros that nothing depends on were written through it
	return d.bolt.Close()
}

// abandon closes a database that has already given a better error than closing could.
func (d *database) abandon() { _ = guardPages(d.path, d.close) }

func (d *database) put(key string, v any) error {
	return d.bolt.Set([]byte(key), d.wrap([]byte(key), proto.Encode(v)))
}

func (d *database) get(key string, v any) error {
	wrapped, err := d.bolt.Get([]byte(key))
	if err != nil {
		return vfs.Damaged(d.path, "its %q value cannot be read: %v", key, err)
	}
	payload, err := d.unwrap(fmt.Sprintf("its %q value", key), []byte(key), wrapped)
	if err != nil {
		return err
	}
	return decode(d.path, payload, v)
}

func (d *database) append(entries []*raft.Log) error {
	wrapped := make([]*raft.Log, len(entries))
	for i, e := range entries {
		if err := checkType(e); err != nil {
			return err
		}
		wrapped[i] = &raft.Log{Index: e.Index, Term: e.Term, Type: e.Type, Data: d.wrap(entryLabel(e), e.Data)}
	}
	if err := d.bolt.StoreLogs(wrapped); err != nil {
		return err
	}
	if err := d.put(keyLast, endOf(entries)); err != nil {
		return err
	}
	return d.reserve()
}

// compact deletes entries from the start of the log, but not its last.
func (d *database) compact(from, to uint64) error { return d.bolt.DeleteRange(from, to) }

// truncate deletes entries up to the log's last, after which it has the given end.
func (d *database) truncate(from, to uint64, end position) error {
	if err := d.put(keyLast, end); err != nil {
		return err
	}
	return d.bolt.DeleteRange(from, to)
}

// entries reads and verifies the whole log.
func (d *database) entries() ([]*raft.Log, error) {
	first, firstErr := d.bolt.FirstIndex()
	last, lastErr := d.bolt.LastIndex()
	if err := errors.Join(firstErr, lastErr); err != nil {
		return nil, err
	}
	if first > last || first == 0 && last != 0 {
		return nil, vfs.Damaged(d.path, "its log runs from entry %d to %d", first, last)
	}
	var entries []*raft.Log
	for index := first; index != 0 && index <= last; index++ {
		var stored raft.Log
		if err := d.bolt.GetLog(index, &stored); err != nil {
			return nil, vfs.Damaged(d.path, "entry %d cannot be read: %v", index, err)
		}
		e := &raft.Log{Index: index, Term: stored.Term, Type: stored.Type}
		data, err := d.unwrap(fmt.Sprintf("entry %d", index), entryLabel(e), stored.Data)
		if err != nil {
			return nil, err
		}
		if err := checkType(e); err != nil {
			return nil, fmt.Errorf("%s: %w", d.path, err)
		}
		e.Data = data
		entries = append(entries, e)
	}
	return entries, nil
}

// checkType admits only the types that this release writes. The library panics
// on one that it does not know.
func checkType(e *raft.Log) error {
	if e.Type != raft.LogCommand && e.Type != raft.LogNoop && e.Type != raft.LogConfiguration {
		return fmt.Errorf("entry %d was %w: Raft type %d", e.Index, proto.ErrNewerFormat, e.Type)
	}
	return nil
}
