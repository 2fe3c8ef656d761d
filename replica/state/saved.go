package state

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tidwall/btree"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store"
)

// Saved is all of a machine but its messages, at one moment. It shares nothing
// that the machine will change, so it can be encoded while Apply goes on.
type Saved struct {
	Version   uint32             `cbor:"1,keyasint"`
	Config    proto.StreamConfig `cbor:"2,keyasint"`
	Revision  uint64             `cbor:"3,keyasint"`
	Now       int64              `cbor:"4,keyasint"`
	LastID    string             `cbor:"5,keyasint,omitempty"`
	Seen      proto.Raw          `cbor:"6,keyasint,omitempty"` // an idQueue
	Sessions  sessions           `cbor:"7,keyasint,omitempty"`
	Consumers []savedConsumer    `cbor:"8,keyasint,omitempty"`
	Restored  int64              `cbor:"9,keyasint,omitempty"`
}

type savedConsumer struct {
	Head      consumerHead   `cbor:"1,keyasint"`
	Unread    uint64         `cbor:"2,keyasint,omitempty"`
	Backlog   []uint64       `cbor:"3,keyasint,omitempty"`
	Pending   []savedAttempt `cbor:"4,keyasint,omitempty"`
	Exhausted []uint64       `cbor:"5,keyasint,omitempty"`
}

type savedAttempt struct {
	_                 struct{} `cbor:",toarray"`
	Seq, First, Count uint64
	Deadline          int64
}

// Save captures the machine's state.
func (m *Machine) Save() *Saved {
	s := &Saved{
		Version: m.version, Config: m.config, Revision: m.revision, Now: m.now,
		LastID: m.lastID, Seen: proto.Raw(m.seen.queue), Sessions: m.sessions.clone(), Restored: m.restored,
	}
	for _, name := range m.ConsumerNames() {
		c := m.consumers[name]
		saved := savedConsumer{Head: c.consumerHead, Unread: c.unread, Backlog: c.backlog.ToArray(), Exhausted: c.exhausted.ToArray()}
		c.pending.Scan(func(seq uint64, a attempt) bool {
			saved.Pending = append(saved.Pending, savedAttempt{Seq: seq, First: a.first, Count: a.count, Deadline: a.deadline})
			return true
		})
		s.Consumers = append(s.Consumers, saved)
	}
	return s
}

// usualSavedBytes is a guess at the size of all but the message ids.
const usualSavedBytes = 4 << 10

// Encode returns what Load reads. Equal states give equal bytes.
func (s *Saved) Encode() []byte { return proto.EncodeSized(s, len(s.Seen)+usualSavedBytes) }

func decodeSaved(encoded []byte) (*Saved, error) {
	s := new(Saved)
	var err error
	if len(encoded) > 0 {
		err = proto.Decode(encoded, s)
	}
	// The version is encoded first, and explains a failure to decode the rest.
	if s.Version > proto.SemanticsVersion {
		return nil, fmt.Errorf("the stream's state was %w: semantics version %d", proto.ErrNewerFormat, s.Version)
	}
	if err == nil && slices.Contains(slices.Collect(maps.Values(s.Sessions)), nil) {
		err = errors.New("a session is empty")
	}
	if err != nil {
		return nil, fmt.Errorf("decode the stream's state: %w", err)
	}
	return s, nil
}

// Load makes a machine from a store and the state that was saved with it, which
// is empty for a new stream.
func Load(messages *store.Store, encoded []byte) (*Machine, error) {
	s, err := decodeSaved(encoded)
	if err != nil {
		return nil, err
	}
	m := &Machine{
		store: messages, version: max(s.Version, 1), config: s.Config, revision: s.Revision, now: s.Now,
		restoring: s.Config.Restoring(), restored: s.Restored, bounds: statedBounds,
		lastID: s.LastID, sessions: s.Sessions.clone(), consumers: map[string]*consumer{},
		deadlines: btree.NewBTreeGOptions(deadline.before, btree.Options{NoLocks: true}),
	}
	for subject := range messages.Subjects(nil) {
		m.usage.subjects++
		m.usage.nameBytes += len(subject.Subject)
	}
	m.seen.queue = make(idQueue, 0, len(s.Seen))
	for id, err := range idQueue(s.Seen).all() {
		if err != nil {
			return nil, fmt.Errorf("decode the stream's state: %w", err)
		}
		m.seen.add(id)
	}
	for _, saved := range s.Consumers {
		c := &consumer{consumerHead: saved.Head, unread: saved.Unread}
		c.backlog.AddMany(saved.Backlog)
		c.exhausted.AddMany(saved.Exhausted)
		m.usage.exhausted += len(saved.Exhausted)
		for _, a := range saved.Pending {
			if !possibleCount(a.Count) {
				return nil, fmt.Errorf("decode the stream's state: message %d has an impossible delivery", a.Seq)
			}
			m.track(c, a.Seq, attempt{first: a.First, count: a.Count, deadline: a.Deadline})
		}
		m.register(c)
	}
	m.takeOutcome()
	return m, nil
}

// Digest hashes the state and every message, as read back from the store.
func (m *Machine) Digest() (string, error) {
	m.store.ForgetReads()
	saved := m.Save()
	for _, s := range saved.Sessions {
		s.Results = nil // their errors are worded by whichever release applied the batch
	}
	hash := sha256.New()
	hash.Write(saved.Encode())
	hash.Write(proto.Encode(m.store.Totals()))
	var b []byte
	for ref := range m.store.Scan(0, nil) {
		stored, err := m.get(ref.Seq)
		if err != nil {
			return "", err
		}
		b = binary.LittleEndian.AppendUint64(b[:0], stored.Seq)
		b = binary.LittleEndian.AppendUint64(b, uint64(stored.Time))
		b = stored.Message.AppendTo(b)
		hash.Write(binary.LittleEndian.AppendUint64(b, uint64(len(b))))
	}
	return hex.EncodeToString(hash.Sum(nil)), m.store.Err()
}
