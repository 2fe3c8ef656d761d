package store

import "sync"

const (
	// flushBytes is the most that waits for Flush, less one record.
	flushBytes = 1 << 20
	// shortBytes is the most that FlushUnlessShort leaves waiting.
	shortBytes = 16 << 10
)

// Buffers are borrowed from one Append to the next Flush, so that an idle stream has
// none. The short ones are kept apart, because thousands may be out at a time.
var (
	buffers      = sync.Pool{New: func() any { return new([]byte) }}
	shortBuffers = sync.Pool{New: func() any { return new(make([]byte, 0, shortBytes)) }}
)

// reserve leaves a buffer that suits about so many more bytes.
func (s *Store) reserve(bytes int) {
	if s.buffer == nil {
		s.buffer = shortBuffers.Get().(*[]byte)
	}
	if short := s.buffer; cap(*short) == shortBytes && len(*short)+bytes > shortBytes {
		s.buffer = buffers.Get().(*[]byte)
		*s.buffer = append(*s.buffer, *short...)
		recycle(short)
	}
}

// Flush hands what was appended to the operating system, in one write and with
// no sync.
func (s *Store) Flush() {
	if s.buffer == nil || s.err != nil {
		return
	}
	defer s.releaseBuffer()
	offset := s.written(s.active)
	file, err := s.openFile(s.active, offset == 0)
	if err == nil {
		_, err = file.WriteAt(*s.buffer, offset)
		file.release()
	}
	s.fail(s.keeper.blame(s.active.segmentInfo, err))
}

// FlushUnlessShort leaves a few kilobytes to share a later write.
func (s *Store) FlushUnlessShort() {
	if s.buffer != nil && cap(*s.buffer) > shortBytes {
		s.Flush()
	}
	s.releaseScratch()
}

// Unflushed reports whether Flush has anything to do.
func (s *Store) Unflushed() bool { return s.buffer != nil }

// written returns how much of a segment is in its file.
func (s *Store) written(seg *segment) int64 {
	if seg == s.active && s.buffer != nil {
		return seg.fileLength() - int64(len(*s.buffer))
	}
	return seg.fileLength()
}

func (s *Store) releaseBuffer() {
	recycle(s.buffer)
	s.buffer = nil
	s.releaseScratch()
}

func (s *Store) releaseScratch() {
	recycle(s.scratch)
	s.scratch = nil
}

// recycle gives a buffer back, if there is one, unless a large message has swollen it.
func recycle(buffer *[]byte) {
	if buffer == nil || cap(*buffer) > 4*flushBytes {
		return
	}
	if *buffer = (*buffer)[:0]; cap(*buffer) == shortBytes {
		shortBuffers.Put(buffer)
	} else {
		buffers.Put(buffer)
	}
}
