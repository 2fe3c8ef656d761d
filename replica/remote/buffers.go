package remote

import (
	"math/bits"
	"sync"
)

// maxPooledClass is that of 2 MiB. One write fills a larger batch, so it never grows again.
const maxPooledClass = 21

// buffers spares the hot path from allocating for each batch's publishes. Class n
// has 1<<n bytes, so that a batch holds less than twice what the budget counts.
var buffers [maxPooledClass + 1]sync.Pool // of *[]byte

func sizeClass(size int) int { return bits.Len(uint(size - 1)) }

// grow makes room for size more bytes of publishes.
func (b *batch) grow(size int) {
	need := len(b.Publishes) + size
	if need <= cap(b.Publishes) {
		return
	}
	larger := newBuffer(need)
	b.Publishes = append((*larger)[:0], b.Publishes...)
	if b.attempts == 0 { // or else a link may still hold it
		b.recycle()
	}
	b.buffer = larger
}

func newBuffer(size int) *[]byte {
	if class := sizeClass(size); class <= maxPooledClass {
		if spare, ok := buffers[class].Get().(*[]byte); ok {
			return spare
		}
		size = 1 << class
	}
	return new(make([]byte, size))
}

func (b *batch) recycle() {
	if b.buffer == nil {
		return
	}
	if class := sizeClass(cap(*b.buffer)); class <= maxPooledClass {
		buffers[class].Put(b.buffer)
	}
}
