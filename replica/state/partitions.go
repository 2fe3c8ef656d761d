package state

import (
	"cmp"
	"strconv"
	"unicode/utf16"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

// A partition of a stream queue is one of its subjects. Its offsets have gaps only
// where entries were removed.
type partition struct {
	filter subject.Filter // that one subject
	next   uint64         // offset
}

func (m *Machine) partitioned() bool { return len(m.partitions) > 0 }

// Partitions is zero, unless the stream is a stream queue.
func (m *Machine) Partitions() int { return len(m.partitions) }

// layOutPartitions acts once, since their number never changes.
func (m *Machine) layOutPartitions() {
	if m.config.Queue == nil {
		return
	}
	for i := len(m.partitions); i < m.config.Queue.Partitions; i++ {
		m.partitions = append(m.partitions, partition{filter: subject.Filter{proto.PartitionSubject(proto.QueueName(m.config.Name), i)}})
	}
}

func (m *Machine) nextOffsets() (offsets []uint64) {
	for _, p := range m.partitions {
		offsets = append(offsets, p.next)
	}
	return offsets
}

// setNextOffsets reports whether there is one for each partition.
func (m *Machine) setNextOffsets(offsets []uint64) bool {
	if len(offsets) != len(m.partitions) {
		return false
	}
	for i, next := range offsets {
		m.partitions[i].next = next
	}
	return true
}

// assignPartition gives a message the subject of its partition. A number at the end of
// its subject picks that; any other word there is its key.
func (m *Machine) assignPartition(message *proto.Message) {
	token := proto.PartitionToken(message.Subject)
	number, err := strconv.ParseUint(token, 10, 64)
	if err != nil {
		number = m.store.Totals().LastSeq // with no key, they take turns
		if key := cmp.Or(token, message.OrderKey, message.ID); key != "" {
			number = hashKey(key)
		}
	}
	message.Subject = m.partitions[number%uint64(len(m.partitions))].filter[0]
}

// hashKey is FNV-1a over UTF-16 code units, so that a key keeps the partition that it
// had in MelonMQ.
func hashKey(key string) uint64 {
	const basis, prime = 14695981039346656037, 1099511628211
	hash := uint64(basis)
	var room [2]uint16
	for _, r := range key {
		for _, unit := range utf16.AppendRune(room[:0], r) {
			hash = (hash ^ uint64(unit)) * prime
		}
	}
	return hash
}

// takeOrdinal returns zero outside a stream queue, whatever a copy had in its origin.
func (m *Machine) takeOrdinal(subj string) uint64 {
	if !m.partitioned() {
		return 0
	}
	number, _ := strconv.Atoi(proto.PartitionToken(subj)) // assignPartition wrote it
	m.partitions[number].next++
	return m.partitions[number].next
}

// Owned returns the partitions of a member, unless it has gone or has joined again since.
func (m *Machine) Owned(key proto.MemberKey, attempt uint64) (partitions []int, present bool) {
	member := m.present(key, attempt)
	if member == nil {
		return nil, false
	}
	for i, owner := range m.groups[member.Group].Owners {
		if owner == key {
			partitions = append(partitions, i)
		}
	}
	return partitions, true
}

// Bookmark is a reader's place in a partition. It is no part of the state.
type Bookmark struct {
	Offset uint64
	seq    uint64 // no entry from Offset on lies before it; zero until it has been sought
}

// Open returns where a reader of the group, which may be none, starts in a partition.
func (m *Machine) Open(group string, partition int, own proto.Place) Bookmark {
	var shared proto.GroupState
	if g := m.groups[group]; g != nil {
		shared = proto.GroupState{Committed: g.Committed, Start: g.Start}
	}
	return Bookmark{Offset: shared.Opening(partition, own)}
}

// Read returns the partition's next entry, if it has one, and moves the bookmark past it.
func (m *Machine) Read(partition int, at *Bookmark) (d proto.Delivery, ok bool, err error) {
	p := &m.partitions[partition]
	if m.restoring || at.Offset > p.next {
		return d, false, nil
	}
	if at.Offset < p.next {
		if at.seq == 0 {
			if at.seq, err = m.seek(p, at.Offset); err != nil {
				return d, false, err
			}
		}
		stored, found, err := m.entryFrom(p, at.seq)
		if err != nil {
			return d, false, err
		}
		if found {
			*at = Bookmark{Offset: stored.Message.Ordinal, seq: stored.Seq + 1}
			return proto.Delivery{Seq: stored.Seq, Time: stored.Time, Message: stored.Message, Count: 1}, true, nil
		}
	}
	*at = Bookmark{Offset: p.next, seq: m.store.Totals().LastSeq + 1}
	return d, false, nil
}

// seek bisects the sequences, which spares an index of offsets.
func (m *Machine) seek(p *partition, offset uint64) (seq uint64, err error) {
	totals := m.store.Totals()
	low, high := max(totals.FirstSeq, 1), totals.LastSeq+1
	for offset > 0 && low < high {
		middle := low + (high-low)/2
		switch stored, found, err := m.entryFrom(p, middle); {
		case err != nil:
			return 0, err
		case found && stored.Message.Ordinal <= offset:
			low = stored.Seq + 1
		default:
			high = middle
		}
	}
	return low, nil
}

func (m *Machine) entryFrom(p *partition, seq uint64) (stored proto.Stored, found bool, err error) {
	ref, found := m.store.Next(seq, p.filter)
	if !found {
		return stored, false, m.store.Err()
	}
	stored, err = m.get(ref.Seq)
	return stored, err == nil, err
}
