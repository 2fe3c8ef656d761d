package cli

import (
	"context"
	"io"
	"os"
	"sync/atomic"

	"github.com/flotillamq/flotilla/internal/cli/display"
)

// meteredReader counts what is read, and stops when its context does.
type meteredReader struct {
	ctx   context.Context
	from  io.Reader
	count *atomic.Uint64
}

func (r meteredReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.from.Read(p)
	r.count.Add(uint64(n))
	return n, err
}

// meteredFile notes where its latest read ended.
type meteredFile struct {
	file    *os.File
	reached atomic.Uint64
}

func (f *meteredFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.file.ReadAt(p, offset)
	f.reached.Store(uint64(offset) + uint64(n))
	return n, err
}

func transferred(done, total uint64) display.Step {
	return display.Step{Done: done, Total: total, Text: display.Bytes(done) + " of " + display.Bytes(total)}
}
