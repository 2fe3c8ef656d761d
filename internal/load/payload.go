package load

import (
	"crypto/rand"
	"sync"
	"sync/atomic"
)

// MaxSize is the largest message that can be generated.
const MaxSize = 8 << 20

// noisePeriod is how many bytes pass before any comes again. It is more than a server
// compresses at once: one random body, repeated, would shrink to nothing in a batch.
const noisePeriod = 16 << 20

var (
	noise = sync.OnceValue(func() []byte {
		b := make([]byte, noisePeriod+MaxSize)
		_, _ = rand.Read(b) // documented never to fail
		return b
	})
	noiseTaken atomic.Uint64
)

// Payload returns bytes that do not compress, alone or beside those of other calls. They
// are shared, and must not be changed.
func Payload(size int) []byte {
	start := int((noiseTaken.Add(uint64(size)) - uint64(size)) % noisePeriod)
	return noise()[start : start+size : start+size]
}
