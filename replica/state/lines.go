package state

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// lines keep a consumer's messages in order for each key. The first of a line
// holds the key, and is pending or in the backlog. The rest wait their turn.
type lines struct {
	byKey  map[uint64][]uint64
	keyOf  map[uint64]uint64 // by sequence
	called seqSet            // the firsts that are in the backlog
}

func (l *lines) waiting() int { return len(l.keyOf) - len(l.byKey) }

func (l *lines) has(seq uint64) bool { return l.keyOf[seq] != 0 }

func (l *lines) waits(seq uint64) bool { return l.has(seq) && l.byKey[l.keyOf[seq]][0] != seq }

// joinLine reports whether the message may go out. Key zero has no line.
func (m *Machine) joinLine(c *consumer, seq, key uint64) (first bool) {
	l := &c.lines
	if key == 0 || l.has(seq) {
		l.called.Remove(seq)
		return true
	}
	if l.byKey == nil {
		l.byKey, l.keyOf = map[uint64][]uint64{}, map[uint64]uint64{}
	}
	l.byKey[key], l.keyOf[seq] = append(l.byKey[key], seq), key
	if len(l.byKey[key]) == 1 {
		return true
	}
	m.usage.inLine++
	return false
}

// leaveLine passes the key on, if the message held one.
func (m *Machine) leaveLine(c *consumer, seq uint64) {
	l := &c.lines
	key := l.keyOf[seq]
	if key == 0 {
		return
	}
	delete(l.keyOf, seq)
	l.called.Remove(seq)
	line := l.byKey[key]
	if len(line) == 1 {
		delete(l.byKey, key)
		return
	}
	// Messages mostly leave near the front, so that is the side to move.
	i := slices.Index(line, seq)
	copy(line[1:], line[:i])
	l.byKey[key] = line[1:]
	if i == 0 {
		c.backlog.Add(line[1])
		l.called.Add(line[1])
	}
	m.usage.inLine--
	m.stir(c)
}

// keyOf returns the hash of a message's ordering key, or zero if it has none. Keys
// that share a hash only share a line.
func keyOf(config *proto.ConsumerConfig, message *proto.Message) uint64 {
	var key string
	switch config.OrderBy {
	case proto.OrderBySubject:
		key = message.Subject
	case proto.OrderByHeader:
		key = string(natswire.Value(message.Header, config.OrderHeader))
	case proto.OrderByKey:
		key = message.OrderKey
	case proto.Unordered:
	}
	if key == "" {
		return 0
	}
	return max(xxhash.Sum64String(key), 1)
}
