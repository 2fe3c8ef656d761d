package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const testDir = "/streams/1"

// fataler is what testing.T and rapid.T share.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t fataler, err error) {
	if err != nil {
		t.Helper()
		t.Fatalf("%v", err)
	}
}

func equal[T any](t fataler, what string, got, want T) {
	if !reflect.DeepEqual(got, want) {
		t.Helper()
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// wantError checks an error's kind, and that its text has each of some words.
func wantError(t fataler, err, kind error, words ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got error %v, want %v with %q", err, kind, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("error %q does not mention %q", err, word)
		}
	}
}

const noKey, oldKey, newKey = "plain", "old key", "new key"

// rotate makes one of those the current key.
func rotate(ring *seal.Ring, key string) {
	if key == noKey {
		ring.Rotate()
	} else {
		ring.Rotate([]byte(key))
	}
}

// under gives segments of six of the messages that numbered makes. It writes with one
// key, and reads with any.
func under(key string, fs vfs.FS) Options {
	ring := seal.NewRing([]byte(oldKey), []byte(newKey))
	rotate(ring, key)
	return Options{FS: fs, Dir: testDir, Keys: ring, Cache: NewCache(1 << 20), SegmentBytes: 512}
}

func small(fs vfs.FS) Options { return under(noKey, fs) }

// drawKey is for tests that take too long to run both plain and encrypted.
func drawKey(t *testing.T) string {
	key := []string{noKey, oldKey}[rand.N(2)]
	t.Log("key:", key)
	return key
}

func mustCreate(t fataler, o Options) *Store {
	t.Helper()
	s, err := Create(o)
	check(t, err)
	return s
}

func mustOpen(t fataler, o Options) *Store {
	t.Helper()
	s, _, _, err := Open(o)
	check(t, err)
	return s
}

func stateAt(index uint64) []byte { return fmt.Appendf(nil, "state at %d", index) }

func checkpoint(t fataler, s *Store, index uint64) {
	t.Helper()
	c := s.BeginCheckpoint(Position{Index: index})
	check(t, c.Write(stateAt(index)))
	c.Finish()
	check(t, s.Err())
}

func numbered(seq uint64) *proto.Message {
	return &proto.Message{
		Subject: fmt.Sprintf("orders.%d", seq%3),
		Body:    fmt.Appendf(nil, "<the body of message %020d>", seq),
	}
}

func appendNumbered(s *Store, n int) {
	for range n {
		seq := s.Totals().LastSeq + 1
		s.Append(numbered(seq), int64(seq))
	}
	s.Flush()
}

func removeRange(s *Store, first, last uint64) {
	for seq := first; seq <= last; seq++ {
		s.Remove(seq)
	}
}

// image is all that a store holds.
type image struct {
	Totals   Totals
	Messages []proto.Stored
	Subjects []SubjectState
}

func imageOf(t fataler, s *Store) image {
	t.Helper()
	im := image{Totals: s.Totals(), Subjects: slices.Collect(s.Subjects(nil))}
	for ref := range s.Scan(0, nil) {
		stored, err := s.Get(ref.Seq)
		check(t, err)
		im.Messages = append(im.Messages, stored)
	}
	check(t, s.Err())
	return im
}

// filesOf returns the paths of the store's files that have a suffix.
func filesOf(t fataler, fs vfs.FS, suffix string) (paths []string) {
	t.Helper()
	names, err := fs.List(testDir)
	check(t, err)
	for _, name := range names {
		if strings.HasSuffix(name, suffix) {
			paths = append(paths, filepath.Join(testDir, name))
		}
	}
	return paths
}

// search returns the first of the store's files that holds some bytes, and where.
func search(t fataler, fs vfs.FS, needle []byte) (path string, offset int64) {
	t.Helper()
	for _, path := range filesOf(t, fs, "") {
		data, err := vfs.ReadFile(fs, path)
		check(t, err)
		if i := bytes.Index(data, needle); i >= 0 {
			return path, int64(i)
		}
	}
	return "", 0
}

// wantNoStrays checks that the directory holds only what its manifest names.
func wantNoStrays(t fataler, fs vfs.FS) {
	t.Helper()
	m, err := small(fs).directory().readManifest()
	check(t, err)
	for _, path := range filesOf(t, fs, "") {
		id, _, ok := parseName(filepath.Base(path))
		if filepath.Base(path) != manifestName && (!ok || !slices.Contains(m.fileIDs(), id)) {
			t.Fatalf("%s was left behind", path)
		}
	}
}

// countOps counts the operations of one kind on paths that have a suffix.
func countOps(fs *faultfs.FS, kind faultfs.OpKind, suffix string) *atomic.Int64 {
	n := new(atomic.Int64)
	fs.SetHook(func(op faultfs.Op) error {
		if op.Kind == kind && strings.HasSuffix(op.Path, suffix) {
			n.Add(1)
		}
		return nil
	})
	return n
}

// meter is a file system that counts reads, their bytes, and open files.
type meter struct {
	vfs.FS
	reads, bytes, open atomic.Int64
}

func (m *meter) Open(path string) (vfs.File, error)   { return m.wrap(m.FS.Open(path)) }
func (m *meter) Create(path string) (vfs.File, error) { return m.wrap(m.FS.Create(path)) }

func (m *meter) wrap(file vfs.File, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	m.open.Add(1)
	return meteredFile{file, m}, nil
}

type meteredFile struct {
	vfs.File
	meter *meter
}

func (f meteredFile) ReadAt(b []byte, offset int64) (int, error) {
	f.meter.reads.Add(1)
	f.meter.bytes.Add(int64(len(b)))
	return f.File.ReadAt(b, offset)
}

func (f meteredFile) Close() error {
	f.meter.open.Add(-1)
	return f.File.Close()
}

// tap is a sender's connection, which records what is sent and may break.
type tap struct {
	net.Conn
	sent  []byte
	cutAt int // the connection breaks after so many bytes, unless it is 0
}

func (c *tap) Write(b []byte) (int, error) {
	start := len(c.sent)
	c.sent = append(c.sent, b...)
	if c.cutAt > 0 && len(c.sent) > c.cutAt {
		n, _ := c.Conn.Write(c.sent[start:c.cutAt])
		return n, io.ErrClosedPipe
	}
	return c.Conn.Write(b)
}

// bodies returns how many of the messages that numbered makes were sent.
func (c *tap) bodies() int { return bytes.Count(c.sent, []byte("<the body of")) }

// transfer runs both sides of a transfer through a tap.
func transfer(e *Export, to Options, via *tap, suspects ...uint64) (at Position, sendErr, receiveErr error) {
	near, far := net.Pipe()
	via.Conn = near
	sent := make(chan error)
	go func() {
		err := e.Send(via)
		near.Close()
		sent <- err
	}()
	at, receiveErr = Receive(to, far, suspects...)
	far.Close()
	return at, <-sent, receiveErr
}

func mustTransfer(t fataler, e *Export, to Options, suspects ...uint64) *tap {
	t.Helper()
	via := new(tap)
	at, sendErr, receiveErr := transfer(e, to, via, suspects...)
	check(t, errors.Join(sendErr, receiveErr))
	equal(t, "received position", at, e.Position())
	return via
}
