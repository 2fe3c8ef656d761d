package faultfs

import (
	"io"
	"io/fs"
	"syscall"
)

// file is an open handle. The file system's lock guards it.
type file struct {
	fs     *FS
	path   string
	node   *node
	closed bool
}

func (f *FS) open(path string, n *node) *file {
	n.references++
	return &file{fs: f, path: path, node: n}
}

func (h *file) check(offset int64) error {
	switch {
	case h.closed:
		return fs.ErrClosed
	case offset < 0:
		return syscall.EINVAL
	}
	return nil
}

func (h *file) ReadAt(b []byte, offset int64) (int, error) {
	h.fs.mu.Lock()
	defer h.fs.mu.Unlock()
	if err := h.check(offset); err != nil {
		return 0, pathError("read", h.path, err)
	}
	n := int(min(int64(len(b)), max(h.node.size-offset, 0)))
	for _, sector := range h.node.broken {
		if offset < sector+sectorSize && sector < offset+int64(n) {
			return 0, pathError("read", h.path, syscall.EIO)
		}
	}
	h.node.read(b[:n], offset)
	if n < len(b) {
		return n, io.EOF
	}
	return n, nil
}

// WriteAt writes as much as fits, as a full disk does.
func (h *file) WriteAt(b []byte, offset int64) (written int, err error) {
	err = h.fs.mutate(Op{Kind: OpWrite, Path: h.path}, func() error {
		if err := h.check(offset); err != nil {
			return err
		}
		limit := h.node.size + max(h.fs.capacity-h.fs.used, 0)
		if end := min(offset+int64(len(b)), limit); end > offset {
			if err := h.fs.resize(h.node, max(end, h.node.size)); err != nil {
				return err
			}
			written = int(end - offset)
			h.node.write(b[:written], offset)
		}
		if written < len(b) {
			return syscall.ENOSPC
		}
		return nil
	})
	return written, err
}

func (h *file) Size() (int64, error) {
	h.fs.mu.Lock()
	defer h.fs.mu.Unlock()
	return h.node.size, pathError("stat", h.path, h.check(0))
}

func (h *file) Truncate(size int64) error {
	return h.fs.mutate(Op{Kind: OpTruncate, Path: h.path}, func() error {
		if err := h.check(size); err != nil {
			return err
		}
		return h.fs.resize(h.node, size)
	})
}

func (h *file) Allocate(size int64) error {
	return h.fs.mutate(Op{Kind: OpAllocate, Path: h.path}, func() error {
		if err := h.check(size); err != nil {
			return err
		}
		return h.fs.resize(h.node, max(size, h.node.size))
	})
}

// Drain makes nothing durable, but its failure loses as much as a sync's.
func (h *file) Drain(offset, _ int64) error {
	err := h.fs.mutate(Op{Kind: OpDrain, Path: h.path}, func() error { return h.check(offset) })
	if err != nil {
		h.forgetDirtyPages()
	}
	return err
}

func (*file) Evict(_, _ int64) {}

func (h *file) Sync() error {
	err := h.fs.mutate(Op{Kind: OpSync, Path: h.path}, func() error {
		if err := h.check(0); err != nil {
			return err
		}
		if err := h.fs.syncErr; err != nil {
			h.fs.syncErr = nil
			return err
		}
		h.node.sync()
		return nil
	})
	if err != nil {
		h.forgetDirtyPages()
	}
	return err
}

// forgetDirtyPages does what Linux does after a failed sync: the pages stay
// readable, but no later sync will write them.
func (h *file) forgetDirtyPages() {
	h.fs.mu.Lock()
	defer h.fs.mu.Unlock()
	if !h.closed {
		h.node.dirty = nil
	}
}

func (h *file) Close() error {
	h.fs.mu.Lock()
	defer h.fs.mu.Unlock()
	if err := h.check(0); err != nil {
		return pathError("close", h.path, err)
	}
	h.closed = true
	h.fs.release(h.node)
	return nil
}
