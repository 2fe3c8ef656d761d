package state

import (
	"maps"
	"slices"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store"
)

const (
	// partBytes is the most in a part, unless it holds one larger item.
	partBytes = 256 << 10
	// itemBytes is more than the numbers and framing of any item take.
	itemBytes = 64
)

// Image is a stream as of a checkpoint, for a backup. It shares nothing with the
// machine, which may go on.
type Image struct {
	saved    *Saved
	contents *store.Contents
}

// ReadImage returns an Image that lasts until the export is closed.
func ReadImage(export *store.Export) (*Image, error) {
	contents, err := export.Contents()
	if err != nil {
		return nil, err
	}
	saved, err := decodeSaved(contents.OwnerState)
	if err != nil {
		return nil, err
	}
	return &Image{saved: saved, contents: contents}, nil
}

// Config is the stream's configuration.
func (im *Image) Config() proto.StreamConfig { return im.saved.Config }

// Parts passes on all that a restore needs, in order, until emit fails. Ephemeral
// consumers, queues' members and gateways' sessions are left out.
func (im *Image) Parts(emit func(*proto.Part) error) error {
	if err := im.messages(emit); err != nil {
		return err
	}
	totals := im.contents.Totals
	tail := &proto.Tail{Seq: totals.LastSeq, Time: totals.LastTime, ID: im.saved.LastID, Offsets: im.saved.Offsets}
	for _, s := range im.saved.Sources {
		tail.Sources = append(tail.Sources, proto.SourceState{Key: s.Key, Seq: s.Seq})
	}
	if err := emit(&proto.Part{Tail: tail}); err != nil {
		return err
	}
	if err := im.ids(emit); err != nil {
		return err
	}
	if err := im.letters(emit); err != nil {
		return err
	}
	if err := im.groups(emit); err != nil {
		return err
	}
	for _, c := range im.saved.Consumers {
		if !c.Head.Config.Durable {
			continue
		}
		for _, part := range c.parts(im.saved.Config.Leased() != nil) {
			if err := emit(part); err != nil {
				return err
			}
		}
	}
	return nil
}

func (im *Image) messages(emit func(*proto.Part) error) error {
	p := packer[proto.Stored]{ship: func(run []proto.Stored) error { return emit(&proto.Part{Messages: run}) }}
	hidden, delays, schedules := im.saved.Hidden.value(), im.saved.Delays.value(), map[uint64]int64{}
	for due := range im.saved.Schedules.value().all() {
		schedules[due.seq] = due.at
	}
	err := im.contents.Messages(func(s proto.Stored) error {
		s.Delayed, s.Message.FireAt = delays.has(s.Seq), schedules[s.Seq]
		s.Retired = hidden.Contains(s.Seq) && !s.Delayed
		return p.add(s, s.Message.Size()+len(s.Message.ID)+len(s.Message.OrderKey))
	})
	if err != nil {
		return err
	}
	return p.flush()
}

func (im *Image) ids(emit func(*proto.Part) error) error {
	p := packer[proto.RecentID]{ship: func(run []proto.RecentID) error { return emit(&proto.Part{IDs: run}) }}
	for id, err := range idQueue(im.saved.Seen).all() {
		if err != nil {
			return err
		}
		if err := p.add(id, len(id.ID)); err != nil {
			return err
		}
	}
	return p.flush()
}

func (im *Image) letters(emit func(*proto.Part) error) error {
	p := packer[proto.Letter]{ship: func(run []proto.Letter) error { return emit(&proto.Part{Letters: run}) }}
	for _, l := range im.saved.letters() {
		if err := p.add(l, len(l.Consumer)+len(l.Prefix)); err != nil {
			return err
		}
	}
	return p.flush()
}

func (im *Image) groups(emit func(*proto.Part) error) error {
	for _, name := range slices.Sorted(maps.Keys(im.saved.Groups)) {
		if committed := im.saved.Groups[name].Committed; len(committed) > 0 {
			if err := emit(&proto.Part{Group: &proto.GroupPosition{Name: name, Committed: committed}}); err != nil {
				return err
			}
		}
	}
	return nil
}

// overdue is the deadline of a delivery whose member a restore does not bring back.
const overdue = 1

// parts puts the messages that wait in line back in the backlog. They line up again
// behind the deliveries, which keep their keys.
func (c *savedConsumer) parts(leased bool) []*proto.Part {
	const most = partBytes / itemBytes
	h := &c.Head
	parts := []*proto.Part{{Consumer: &proto.ConsumerPosition{
		Config: h.Config, Created: h.Created, Next: h.Next, LastSeq: h.LastSeq,
		Deliveries: h.Deliveries, LastDelivery: h.LastDelivery, LastAck: h.LastAck, From: h.From,
	}}}
	add := func(held proto.Held) {
		held.Consumer = h.Config.Name
		parts = append(parts, &proto.Part{Held: &held})
	}
	backlog, exhausted, keys := c.Backlog.value(), c.Exhausted.value(), map[uint64]uint64{}
	unsent := backlog.ToArray()
	for key, line := range c.Lines {
		for i, seq := range line {
			if i == 0 {
				keys[seq] = key
			} else {
				unsent = append(unsent, seq)
			}
		}
	}
	slices.Sort(unsent)
	for run := range slices.Chunk(unsent, most) {
		add(proto.Held{Backlog: run})
	}
	for run := range slices.Chunk(c.Pending, most) {
		var held proto.Held
		for _, a := range run {
			if a.Holder != 0 || a.Spent {
				a.Deadline = overdue
			}
			if leased {
				held.FirstAt = append(held.FirstAt, a.FirstAt)
			}
			held.Pending = append(held.Pending, proto.Outstanding{Seq: a.Seq, First: a.First, Count: a.Count, Deadline: a.Deadline})
			if h.Config.OrderBy != proto.Unordered {
				held.Keys = append(held.Keys, keys[a.Seq])
			}
		}
		add(held)
	}
	for run := range slices.Chunk(exhausted.ToArray(), most) {
		add(proto.Held{Exhausted: run})
	}
	return parts
}

// packer gathers items into runs that each fill a part.
type packer[T any] struct {
	ship  func([]T) error
	run   []T
	bytes int
}

func (p *packer[T]) add(item T, size int) error {
	if size += itemBytes; p.bytes+size > partBytes {
		if err := p.flush(); err != nil {
			return err
		}
	}
	p.run, p.bytes = append(p.run, item), p.bytes+size
	return nil
}

func (p *packer[T]) flush() error {
	run := p.run
	if p.run, p.bytes = nil, 0; len(run) == 0 {
		return nil
	}
	return p.ship(run)
}
