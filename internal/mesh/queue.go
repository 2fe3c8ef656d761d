package mesh

import "sync"

const (
	blockBytes = 32 << 10
	// copyBelow is the size under which copying a part costs less than giving
	// it an element of its own in a vectored write.
	copyBelow = 1 << 10
)

type block [blockBytes]byte

var blocks = sync.Pool{New: func() any { return new(block) }}

// segment is a run of queued bytes: a sender's slice, or a part of a block.
type segment struct {
	data []byte
	ends *block // the block whose last bytes these are, if any
}

// byteQueue is the unsent part of one lane's stream. Bytes that have been taken
// are never written to again, so they can be sent while more are added.
type byteQueue struct {
	segments []segment
	first    int // those before it have been taken
	size     int

	tail     *block
	tailUsed int
	growing  bool // the last segment is untaken, and ends at tailUsed
}

// keep adds p without copying it.
func (q *byteQueue) keep(p []byte) {
	q.push(p)
	q.size += len(p)
	q.growing = false
}

// copyIn adds a copy of p.
func (q *byteQueue) copyIn(p []byte) {
	q.size += len(p)
	for len(p) > 0 {
		if q.tail == nil {
			q.tail, _ = blocks.Get().(*block)
			q.tailUsed = 0
		}
		if !q.growing {
			q.push(q.tail[q.tailUsed:q.tailUsed])
			q.growing = true
		}
		n := copy(q.tail[q.tailUsed:], p)
		last := &q.segments[len(q.segments)-1]
		last.data = last.data[:len(last.data)+n]
		q.tailUsed += n
		p = p[n:]
		if q.tailUsed == blockBytes {
			last.ends, q.tail, q.growing = q.tail, nil, false
		}
	}
}

func (q *byteQueue) push(data []byte) {
	// A queue that never runs empty must still reuse its room.
	if len(q.segments) == cap(q.segments) && q.first > len(q.segments)/2 {
		n := copy(q.segments, q.segments[q.first:])
		clear(q.segments[n:])
		q.segments, q.first = q.segments[:n], 0
	}
	q.segments = append(q.segments, segment{data: data})
}

// take moves the first n bytes, which must exist, to b.
func (q *byteQueue) take(n int, b *batch) {
	q.size -= n
	for n > 0 {
		s := &q.segments[q.first]
		if len(s.data) > n {
			b.pieces = append(b.pieces, s.data[:n])
			s.data = s.data[n:]
			return
		}
		n -= len(s.data)
		b.pieces = append(b.pieces, s.data)
		if s.ends != nil {
			b.spent = append(b.spent, s.ends)
		}
		*s = segment{}
		q.first++
	}
	if q.size == 0 {
		q.segments, q.first, q.growing = q.segments[:0], 0, false
	}
}

// batch is the frames of one write.
type batch struct {
	pieces [][]byte
	spent  []*block // free once the batch has been written
	heads  []byte   // backs the pieces that come from no queue
}

// addHeads adds the bytes by which grown is longer than b.heads.
func (b *batch) addHeads(grown []byte) {
	b.pieces = append(b.pieces, grown[len(b.heads):])
	b.heads = grown
}

func (b *batch) reset() {
	for _, spent := range b.spent {
		blocks.Put(spent)
	}
	clear(b.pieces)
	clear(b.spent)
	b.pieces, b.spent, b.heads = b.pieces[:0], b.spent[:0], b.heads[:0]
}
