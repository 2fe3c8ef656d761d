package archive

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"io"

	"github.com/klauspost/compress/s2"
)

// Writer makes an archive. Without Close it is incomplete, and no Reader takes it.
// A Writer has no goroutine, so after an error it can simply be dropped.
type Writer struct {
	compressor *s2.Writer
	hash       hash.Hash
	out        io.Writer // to both; nil until the first record
	audit      audit
}

// NewWriter writes nothing to w yet.
func NewWriter(w io.Writer) *Writer {
	return &Writer{compressor: s2.NewWriter(w, s2.WriterConcurrency(1)), hash: sha256.New()}
}

// Write adds a record.
func (w *Writer) Write(r Record) error {
	if err := w.audit.add(r); err != nil {
		return fmt.Errorf("the archive could not be restored: %w", err)
	}
	if err := w.begin(); err != nil {
		return err
	}
	return writeRecord(w.out, body{Record: r})
}

// Close completes the archive. It does not close the underlying writer.
func (w *Writer) Close() error {
	if err := w.audit.endStream(); err != nil {
		return fmt.Errorf("the archive could not be restored: %w", err)
	}
	if err := w.begin(); err != nil {
		return err
	}
	if err := writeRecord(w.out, body{Trailer: w.audit.trailer(w.hash.Sum(nil))}); err != nil {
		return err
	}
	return w.compressor.Close()
}

func (w *Writer) begin() error {
	if w.out != nil {
		return nil
	}
	w.out = io.MultiWriter(w.compressor, w.hash)
	_, err := w.out.Write(binary.LittleEndian.AppendUint32([]byte(magic), version))
	return err
}
