package wal

import (
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

const (
	// fillSyncBytes is how much of a new file is written between syncs. One large
	// sync would hold up the batches that share the disk.
	fillSyncBytes = 512 << 10
	// bulkyBytes is the size of batch from which writing a new file twice costs more than it saves.
	bulkyBytes = 16 << 10
)

// shortage is a failure to get a segment that may pass, like a full disk or a
// full table of open files. The file concerned is never used.
type shortage struct{ error }

func (s shortage) Unwrap() error { return s.error }

// prepare makes a durable, empty segment, from a free file if it can.
func (k *keeper) prepare(o order) (*segment, error) {
	key := k.claimKey()
	if f, ok := k.takeFree(o.size, key); ok {
		return k.recycle(o.generation, f)
	}
	s, err := k.create(o, key, nil)
	if errors.As(err, new(shortage)) {
		if f, ok := k.takeFree(o.minimum, key); ok {
			return k.recycle(o.generation, f)
		}
	}
	return s, err
}

func (k *keeper) takeFree(minimum int64, key seal.KeyID) (freeFile, bool) {
	i := slices.IndexFunc(k.free, func(f freeFile) bool { return f.key == key && f.size >= minimum && f.size%blockSize == 0 })
	if i < 0 {
		return freeFile{}, false
	}
	f := k.free[i]
	k.free = slices.Delete(k.free, i, i+1)
	return f, true
}

func (k *keeper) recycle(generation uint64, f freeFile) (*segment, error) {
	options := &k.wal.options
	file, err := options.FS.Open(f.path)
	if err != nil {
		return nil, shortage{errors.Join(err, options.FS.RemoveAll(f.path))}
	}
	s := newSegment(options.Dir, generation)
	s.file, s.size, s.key = file, f.size, f.key
	if err := k.install(s, f.path, nil); err != nil {
		return nil, k.discard(s, f.path, err)
	}
	return s, nil
}

// create makes a segment from a new file, with its first batch unless that is nil.
func (k *keeper) create(o order, key seal.KeyID, first *batch) (*segment, error) {
	options := &k.wal.options
	// Filling the disk only to find that it is too small would fail other writers.
	if free, err := options.FS.FreeBytes(options.Dir); err == nil && free < uint64(o.size) {
		return nil, shortage{fmt.Errorf("%s needs %d bytes, but has %d: %w", options.Dir, o.size, free, syscall.ENOSPC)}
	}
	path := filePath(options.Dir, o.generation, suffixNew)
	file, err := options.FS.Create(path)
	if err != nil {
		return nil, shortage{err}
	}
	s := newSegment(options.Dir, o.generation)
	s.file, s.size, s.key = file, o.size, key
	if err = k.claimSpace(s, o.bulky); err == nil {
		err = k.install(s, path, first)
	}
	if err != nil {
		return nil, k.discard(s, path, err)
	}
	return s, nil
}

// claimSpace prefers to write zeros: a sync is quick only if it has no metadata to commit,
// and the first write to a block that was merely allocated has some. Large batches hardly notice that.
func (k *keeper) claimSpace(s *segment, bulky bool) error {
	if bulky && k.wal.preparing.time(func() error { return s.file.Allocate(s.size) }) == nil {
		return nil
	}
	return k.fill(s)
}

func (k *keeper) fill(s *segment) error {
	for offset := int64(0); offset < s.size; {
		if k.wal.stopped.Load() {
			return shortage{ErrClosed}
		}
		chunk := zeros[:min(int64(len(zeros)), s.size-offset)]
		err := k.wal.preparing.time(func() error {
			_, err := s.file.WriteAt(chunk, offset)
			return err
		})
		if err != nil {
			return shortage{err}
		}
		if offset += int64(len(chunk)); offset%fillSyncBytes == 0 && offset < s.size {
			if err := k.sync(s); err != nil {
				return err
			}
			s.file.Evict(offset-fillSyncBytes, fillSyncBytes)
		}
	}
	return nil
}

// install turns the file at path into the segment. The name comes last, so that
// whatever has a segment's name has its header and its full size.
func (k *keeper) install(s *segment, path string, first *batch) error {
	if err := k.wal.preparing.time(func() error { return s.writeHeader(k.wal.options.Keys) }); err != nil {
		return shortage{err}
	}
	if first != nil {
		first.segment, first.offset = s, s.end
		if err := new(encoder).write(first); err != nil {
			return shortage{err}
		}
	}
	if err := k.sync(s); err != nil {
		return err
	}
	if err := k.wal.options.FS.Rename(path, s.path); err != nil {
		return shortage{err}
	}
	return k.syncDir()
}

// sync takes any failure but a full disk to mean that the disk is failing.
func (k *keeper) sync(s *segment) error {
	err := k.wal.preparing.time(s.file.Sync)
	if vfs.Full(err) {
		return shortage{err}
	}
	return err
}

func (k *keeper) discard(s *segment, path string, cause error) error {
	return errors.Join(cause, s.close(), k.wal.options.FS.RemoveAll(path))
}
