package state

import (
	"encoding/binary"
	"errors"
	"hash/maphash"
	"iter"

	"github.com/flotillamq/flotilla/proto"
)

// idQueue holds message ids, oldest first, and is saved as it is. A record is
// three uvarints (the time, the sequence and the id's length), and the id.
type idQueue []byte

type idRecord struct {
	id   []byte
	seq  uint64
	time int64
	size int // zero if the record is malformed
}

func (q idQueue) first() idRecord {
	var numbers [3]uint64
	head := 0
	for i := range numbers {
		number, size := binary.Uvarint(q[head:])
		if size <= 0 {
			return idRecord{}
		}
		numbers[i], head = number, head+size
	}
	if numbers[2] > uint64(len(q)-head) {
		return idRecord{}
	}
	end := head + int(numbers[2])
	return idRecord{time: int64(numbers[0]), seq: numbers[1], id: q[head:end], size: end}
}

// all ends with an error at a malformed record.
func (q idQueue) all() iter.Seq2[proto.RecentID, error] {
	return func(yield func(proto.RecentID, error) bool) {
		for rest := q; len(rest) > 0; {
			r := rest.first()
			if r.size == 0 {
				yield(proto.RecentID{}, errors.New("a message id is malformed"))
				return
			}
			if !yield(proto.RecentID{ID: string(r.id), Seq: r.seq, Time: r.time}, nil) {
				return
			}
			rest = rest[r.size:]
		}
	}
}

// dedup remembers the ids of recent messages. A busy stream has millions, so each
// costs about 30 bytes beyond its own, and nothing that the collector must scan.
type dedup struct {
	// No byte of queue is ever overwritten, so a checkpoint can share it.
	queue  idQueue
	newest int64
	// A place counts the bytes ever queued before a record, and may wrap.
	front  uint32
	places map[uint32]uint32 // by the id's hash
	// collided has the sequences of the few ids whose hash was taken.
	collided map[string]uint64
}

// idSeed differs between replicas, but decides only which map holds an id.
var idSeed = maphash.MakeSeed()

func (d *dedup) find(id string) (seq uint64, ok bool) {
	if id == "" {
		return 0, false
	}
	if place, taken := d.places[uint32(maphash.String(idSeed, id))]; taken {
		if r := d.queue[place-d.front:].first(); string(r.id) == id {
			return r.seq, true
		}
	}
	seq, ok = d.collided[id]
	return seq, ok
}

func (d *dedup) add(id proto.RecentID) {
	if d.places == nil {
		d.places, d.collided = map[uint32]uint32{}, map[string]uint64{}
	}
	hash := uint32(maphash.String(idSeed, id.ID))
	if _, taken := d.places[hash]; taken {
		d.collided[id.ID] = id.Seq
	} else {
		d.places[hash] = d.front + uint32(len(d.queue))
	}
	for _, number := range [...]uint64{uint64(id.Time), id.Seq, uint64(len(id.ID))} {
		d.queue = binary.AppendUvarint(d.queue, number)
	}
	d.queue, d.newest = append(d.queue, id.ID...), id.Time
}

func (m *Machine) expireIDs() { m.seen.forgetUpTo(m.now - int64(m.config.DuplicateWindow)) }

func (d *dedup) forgetUpTo(time int64) {
	if d.newest <= time {
		*d = dedup{} // neither a map nor a slice shrinks by itself
	}
	for len(d.queue) > 0 {
		r := d.queue.first()
		if r.time > time {
			return
		}
		hash := uint32(maphash.Bytes(idSeed, r.id))
		if place, taken := d.places[hash]; taken && place == d.front {
			delete(d.places, hash)
		} else {
			delete(d.collided, string(r.id))
		}
		d.queue, d.front = d.queue[r.size:], d.front+uint32(r.size)
	}
}
