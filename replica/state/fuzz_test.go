package state_test

import (
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
)

// exercise reads all that a leader would, and delivers what it can.
func (r *replica) exercise() {
	r.Info(proto.InfoOptions{SubjectFilter: ">"})
	r.NextDue()
	for range r.Perishables() {
		continue
	}
	r.Standing()
	_, _ = r.Mail(1)
	_, _ = r.QueueState()
	for partition := range r.Partitions() {
		_, _, _ = r.Read(partition, new(r.Open("g", partition, proto.Place{Offset: 1, Kind: proto.PlaceAtEnd})))
	}
	_, _ = r.Scan(proto.Scan{LastPerSubject: true, UpTo: 3})
	e := &proto.Entry{Time: r.Now()}
	e.Firings, _, _ = r.Firings(r.Now())
	for _, name := range r.ConsumerNames() {
		r.ConsumerInfo(name)
		cursor := r.Cursor(name)
		for range 10 {
			if d, ok, _ := cursor.Peek(); ok {
				cursor.Take(&d)
			}
		}
		e.Deliveries = append(e.Deliveries, cursor.Plan())
	}
	_, _ = r.Apply(e) // a state that makes no sense may fail it
}

func FuzzLoad(f *testing.F) {
	f.Add(busyStream(f).Save().Encode())
	f.Add(timedStream(f).Save().Encode())
	f.Add(busyQueue(f).Save().Encode())
	f.Add(busyLog(f).Save().Encode())
	f.Add(proto.Encode(map[int]any{7: map[string]any{"no session": nil}}))
	f.Add(proto.Encode(map[int]any{6: []byte{1, 1, 9, 'x'}}))
	f.Fuzz(func(t *testing.T, saved []byte) {
		s := newStream(t, proto.StreamConfig{})
		s.publish("a", "b", "c", "d", "e", "f")
		var err error
		if s.Machine, err = state.Load(s.store, saved); err != nil {
			return
		}
		canonical := s.Save().Encode()
		again, err := state.Load(s.store, canonical)
		check(t, err)
		equal(t, "saved again", again.Save().Encode(), canonical)
		s.exercise()
	})
}

type entryList []proto.Entry

func (l *entryList) Fields(c *proto.Coder) { proto.List(c, 1, (*[]proto.Entry)(l)) }

func packed(log entryList) []byte { return proto.Pack(nil, &log) }

// Any log may fail, but none may panic, or leave a state that a restart changes.
func FuzzApply(f *testing.F) {
	for _, s := range []*stream{busyStream(f), timedStream(f), busyQueue(f), busyLog(f)} {
		f.Add(packed(s.log))
		config, parts := s.backUp()
		restored := stage(f, config, parts, s.clock)
		restored.open(config)
		f.Add(packed(restored.log))
		check(f, restored.store.Close())
	}
	f.Add(packed([]proto.Entry{{Define: &proto.Definition{Revision: 1, Put: []*proto.ConsumerAssignment{nil}}}}))

	f.Fuzz(func(t *testing.T, log []byte) {
		var entries entryList
		if proto.Unpack(log, &entries) != nil {
			return
		}
		r := newReplica(t, 0)
		defer func() { r.store.Close() }()
		for i := range entries {
			if _, err := r.Apply(&entries[i]); err != nil {
				return
			}
		}
		kept, counted := r.Usage()
		equal(t, "usage", kept, counted)
		before := r.digest()
		r.restart()
		equal(t, "the digest after a restart", r.digest(), before)
		r.exercise()
	})
}
