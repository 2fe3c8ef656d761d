package nats

import (
	"errors"
	"net"
	"os"
	"slices"
	"time"
)

// A socket's silence is counted in write deadlines, and not read off the clock,
// so that a freeze of this process costs a client only one.
const (
	writeTick      = time.Second
	maxSilentTicks = 10
	// maxSilentPullTicks is for a client whose unread deliveries hold up others' pulls.
	maxSilentPullTicks = 2
)

// run is the writer. After a failed write it leaves the socket open, so that
// the reader can finish what the client sent before it left.
func (o *outbox) run() {
	o.backlog.add(o)
	defer o.backlog.remove(o)
	defer o.drop()
	var batch, vector [][]byte
	var unwritten net.Buffers
	for {
		if batch = o.swap(batch[:0]); len(batch) == 0 {
			return
		}
		for part := range slices.Chunk(batch, chunksPerWrite) {
			vector = append(vector[:0], part...) // WriteTo takes its argument apart
			unwritten = vector
			n, err := o.send(&unwritten)
			if err != nil {
				return
			}
			o.release(part, n)
		}
	}
}

// send reaches write through TLS, if there is any.
func (o *outbox) send(unwritten *net.Buffers) (written int64, err error) {
	if o.secured != nil {
		return unwritten.WriteTo(o.secured)
	}
	return o.write(unwritten)
}

// write renews the socket's deadline only when it has passed, which spares a busy
// connection the cost. So the first timeout may come at once, and does not count.
func (o *outbox) write(unwritten *net.Buffers) (written int64, err error) {
	for silent := 0; ; silent++ {
		n, err := unwritten.WriteTo(o.socket)
		written += n
		if n > 0 {
			silent = 0
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) || !o.extendDeadline(silent) {
			return written, err
		}
	}
}

// extendDeadline reports whether a client that has taken nothing for so many
// ticks gets another.
func (o *outbox) extendDeadline(silent int) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	now := time.Now()
	if !o.farewell.IsZero() {
		return now.Before(o.farewell) && o.socket.SetWriteDeadline(o.farewell) == nil
	}
	if silent >= maxSilentTicks || silent >= maxSilentPullTicks && o.pulled > 0 && o.portion.pullRoom() <= 0 {
		o.cutOffLocked()
		return false
	}
	return o.socket.SetWriteDeadline(now.Add(writeTick)) == nil
}

// swap waits for chunks and trades them for an empty list. It returns none once
// the outbox is closed and empty.
func (o *outbox) swap(empty [][]byte) [][]byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.chunks) == 0 && !o.closed {
		o.writing = time.Time{}
		o.work.Wait()
	}
	o.writing = time.Now()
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
	o.paced, o.writing = max(o.paced-size, 0), time.Now()
	o.charge()
}
