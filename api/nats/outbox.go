package nats

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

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
	socket       net.Conn
	secured      io.Writer // nil without TLS; set before the writer starts
	backlog      *backlog
	limit, roomy int64
	unsent       atomic.Int64 // queued or being written; changes under mu

	mu     sync.Mutex
	work   sync.Cond     // the writer waits here
	chunks [][]byte      // all but the last are full
	line   []byte        // scratch space
	room   chan struct{} // non-nil while someone waits for room
	closed bool
	slow   bool

	portion          *portion  // nil before the login, and so before any delivery
	held, heldPulled int64     // bytes that wait elsewhere for room here: answers, and deliveries
	paced            int64     // the unsent bytes up to the last delivery that found room
	pushed, pulled   int64     // its parts of the backlog's totals
	dropped          bool      // nothing more will be written, so nothing is charged
	writing          time.Time // when the present write began; zero while the writer is idle
	farewell         time.Time // when the writer gives up; zero until close
}

func newOutbox(socket net.Conn, backlog *backlog, limit int) *outbox {
	o := &outbox{socket: socket, backlog: backlog, limit: int64(limit), roomy: int64(min(limit/4+1, maxRoomyBytes))}
	o.work.L = &o.mu
	return o
}

func (o *outbox) chargeTo(p *portion) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.portion = p
}

func (o *outbox) sendFrame(frame []byte) {
	defer o.backlog.enforce()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.admit(len(frame), false) {
		o.put(frame)
	}
}

// sendMessage reports whether the message was queued. A pulled one is a delivery.
func (o *outbox) sendMessage(subject, sid, reply string, header, body []byte, pulled bool) bool {
	defer o.backlog.enforce()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.line = natswire.AppendMsgLine(o.line[:0], subject, sid, reply, len(header), len(body))
	if !o.admit(len(o.line)+len(header)+len(body)+len(natswire.LineEnd), pulled) {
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
func (o *outbox) admit(size int, pulled bool) bool {
	if o.closed {
		return false
	}
	unsent := o.unsent.Load()
	if unsent >= o.roomy && unsent+int64(size) > o.limit {
		o.cutOffLocked()
		return false
	}
	if pulled && unsent < o.roomy {
		o.paced = unsent + int64(size)
	}
	o.unsent.Add(int64(size))
	o.charge()
	if len(o.chunks) == 0 {
		o.work.Signal()
	}
	return true
}

// hold counts bytes that are kept for the client elsewhere, or with a negative
// number, that no longer are.
func (o *outbox) hold(bytes int) {
	defer o.backlog.enforce()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.held += int64(bytes)
	o.charge()
}

// holdPulled is hold for deliveries.
func (o *outbox) holdPulled(bytes int) {
	defer o.backlog.enforce()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.heldPulled += int64(bytes)
	o.charge()
}

// charge brings the backlog up to date. It counts whole chunks, so a client that
// keeps up never touches the shared totals, and is never cut off for it.
func (o *outbox) charge() {
	var pushed, pulled int64
	if !o.dropped {
		pushed = (o.unsent.Load() - o.paced + o.held) / chunkBytes * chunkBytes
		pulled = (o.paced + o.heldPulled) / chunkBytes * chunkBytes
	}
	if pushed != o.pushed {
		o.backlog.pushed.Add(pushed - o.pushed)
		o.pushed = pushed
	}
	if pulled != o.pulled {
		o.backlog.pulled.Add(pulled - o.pulled)
		o.portion.pulled.Add(pulled - o.pulled)
		o.pulled = pulled
	}
}

// arrears returns the outbox's pushed bytes, and how long its write has taken.
func (o *outbox) arrears(now time.Time) (bytes int64, stalled time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.writing.IsZero() {
		stalled = max(now.Sub(o.writing), 0)
	}
	return o.pushed, stalled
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

// close refuses any frame after last, which may be nil. The writer ends after those that are
// queued, or after farewellTimeout.
func (o *outbox) close(last []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if last != nil && o.admit(len(last), false) {
		o.put(last)
	}
	o.farewell = time.Now().Add(farewellTimeout)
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
	o.slow = true
	o.dropLocked()
	_ = o.socket.Close() // wakes the writer and the reader
}

// drop closes the outbox, and discards what is queued.
func (o *outbox) drop() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.dropLocked()
}

func (o *outbox) dropLocked() {
	o.dropped, o.chunks = true, nil
	o.charge()
	o.closeLocked()
}

func (o *outbox) wasCutOff() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.slow
}
