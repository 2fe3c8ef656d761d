package nats

import (
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/flotillamq/flotilla/proto/natswire"
)

const (
	chunkBytes     = 32 << 10
	chunksPerWrite = 16
	// maxRoomyBytes is the most that may be unsent while senders that can wait,
	// such as pulls, go on. It is enough to keep the socket busy.
	maxRoomyBytes = 1 << 20
)

// chunkPool is shared, so that an idle connection holds no output buffer.
var chunkPool = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

// outbox queues a connection's frames for one writer. Whatever arrives during
// one write leaves in the next, so a busy connection makes few system calls and
// a quiet one never waits.
type outbox struct {
	socket       io.WriteCloser
	limit, roomy int64
	unsent       atomic.Int64 // queued or being written; changes under mu

	mu     sync.Mutex
	work   sync.Cond     // the writer waits here
	chunks [][]byte      // all but the last are full
	line   []byte        // scratch space
	room   chan struct{} // non-nil while someone waits for room
	closed bool
	slow   bool
}

func newOutbox(socket io.WriteCloser, limit int) *outbox {
	o := &outbox{socket: socket, limit: int64(limit), roomy: int64(min(limit/4+1, maxRoomyBytes))}
	o.work.L = &o.mu
	return o
}

func (o *outbox) sendFrame(frame []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.admit(len(frame)) {
		o.put(frame)
	}
}

// sendMessage reports whether the message was queued.
func (o *outbox) sendMessage(subject, sid, reply string, header, body []byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.line = natswire.AppendMsgLine(o.line[:0], subject, sid, reply, len(header), len(body))
	if !o.admit(len(o.line) + len(header) + len(body) + len(natswire.LineEnd)) {
		return false
	}
	o.put(o.line)
	o.put(header)
	o.put(body)
	o.put([]byte(natswire.LineEnd))
	return true
}

// admit accounts for a frame, or cuts the client off. A client that keeps up
// takes one frame of any size.
func (o *outbox) admit(size int) bool {
	if o.closed {
		return false
	}
	if unsent := o.unsent.Load(); unsent >= o.roomy && unsent+int64(size) > o.limit {
		o.cutOffLocked()
		return false
	}
	o.unsent.Add(int64(size))
	if len(o.chunks) == 0 {
		o.work.Signal()
	}
	return true
}

func (o *outbox) put(b []byte) {
	for len(b) > 0 {
		last := len(o.chunks) - 1
		if last < 0 || len(o.chunks[last]) == chunkBytes {
			chunk, _ := chunkPool.Get().(*[chunkBytes]byte)
			o.chunks = append(o.chunks, chunk[:0])
			last++
		}
		n := min(len(b), chunkBytes-len(o.chunks[last]))
		o.chunks[last], b = append(o.chunks[last], b[:n]...), b[n:]
	}
}

// congested returns nil if there is room, or else a channel that closes when
// there may be. A closed outbox always has room, since it discards everything.
func (o *outbox) congested() <-chan struct{} {
	if o.unsent.Load() < o.roomy {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed || o.unsent.Load() < o.roomy {
		return nil
	}
	if o.room == nil {
		o.room = make(chan struct{})
	}
	return o.room
}

func (o *outbox) announceRoom() {
	if o.room != nil {
		close(o.room)
		o.room = nil
	}
}

// close refuses further frames. The writer ends after those that are queued.
func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closeLocked()
}

func (o *outbox) closeLocked() {
	o.closed = true
	o.announceRoom()
	o.work.Signal()
}

// cutOff drops a slow client without a word: libraries take an error that they
// do not know as final, but reconnect after a plain close.
func (o *outbox) cutOff() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.cutOffLocked()
}

func (o *outbox) cutOffLocked() {
	o.slow, o.chunks = true, nil
	o.closeLocked()
	_ = o.socket.Close() // wakes the writer and the reader
}

func (o *outbox) wasCutOff() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.slow
}

// run is the writer. After a failed write it leaves the socket open, so that
// the reader can finish what the client sent before it left.
func (o *outbox) run() {
	defer o.close()
	var batch, vector [][]byte
	var unwritten net.Buffers
	for {
		if batch = o.swap(batch[:0]); len(batch) == 0 {
			return
		}
		for part := range slices.Chunk(batch, chunksPerWrite) {
			vector = append(vector[:0], part...) // WriteTo takes its argument apart
			unwritten = vector
			n, err := unwritten.WriteTo(o.socket)
			if err != nil {
				return
			}
			o.release(part, n)
		}
	}
}

// swap waits for chunks and trades them for an empty list. It returns none once
// the outbox is closed and empty.
func (o *outbox) swap(empty [][]byte) [][]byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.chunks) == 0 && !o.closed {
		o.work.Wait()
	}
	full := o.chunks
	o.chunks = empty
	return full
}

func (o *outbox) release(written [][]byte, size int64) {
	for _, chunk := range written {
		chunkPool.Put((*[chunkBytes]byte)(chunk[:chunkBytes]))
	}
	clear(written)
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.unsent.Add(-size) < o.roomy {
		o.announceRoom()
	}
}
