package history

import "time"

// Features is the history of what streams do beyond storing and delivering.
type Features struct {
	// Jobs has delayed messages, and a consumer that keeps each subject's order.
	Jobs        *Stream
	MaxDeliver  uint64
	DeadLetters []DeadLetter

	// Followers are the mirrors, the sources, and the watchers of whole streams.
	Followers []Follower
	// Sightings is what a watcher of the registers saw, in order.
	Sightings []Sighting

	Batches []Batch
	Batched []Message // what their stream held at the end

	Increments []Increment
	Total      int64 // of the counter, at the end

	Perishables []Perishable
	Remains     []Remnant // what their stream held at the end
}

// DeadLetter is what a dead-letter stream held, with the subject and sequence that it had in Jobs.
type DeadLetter struct {
	Message
	Reason     string
	Deliveries uint64
}

// Follower is what something that copies a stream got of it, by the origin's sequences.
type Follower struct {
	Name           string
	Origin, Copies []Message
}

// Sighting is a register's value, as it was pushed to a watcher.
type Sighting struct {
	Key, Value string
	Seq        uint64
}

// Batch is the one attempt to store some messages atomically.
type Batch struct {
	Request
	Contents []Content
	Seq      uint64 // of the last
}

// Increment is an addition to the counter, which was sent until it was acknowledged.
type Increment struct {
	Seq       uint64
	Amount    int64
	Duplicate bool
	Total     int64 // unless it is a Duplicate
}

// Perishable is the only publish to its subject, which was sent until it was acknowledged.
type Perishable struct {
	Seq     uint64
	Subject string
	TTL     time.Duration // zero if it outlasts the round
}

// Remnant is a Perishable that is still there, or the marker that took its place.
type Remnant struct {
	Seq     uint64
	Subject string
	Time    time.Time // on the stream's clock
	Marker  bool
}

func (f *Features) check(v *verdict, registers []RegisterOp) {
	f.Jobs.check(v, f.DeadLetters)
	f.checkDelays(v)
	f.checkKeys(v)
	f.checkDeadLetters(v)
	for _, follower := range f.Followers {
		follower.check(v)
	}
	f.checkSightings(v, registers)
	f.checkBatches(v)
	f.checkCounter(v)
	f.checkPerishables(v)
}

func (f *Features) tally(into map[string]int) {
	f.Jobs.tally(into)
	into["timed deliveries of delayed messages"] = count(f.Jobs.Deliveries, Delivery.timed)
	into["dead letters"] = len(f.DeadLetters)
	for _, follower := range f.Followers {
		into["copies in "+follower.Name] = len(follower.Copies)
	}
	into["register values watched"] = len(f.Sightings)
	into["atomic batches"] = count(f.Batches, func(b Batch) bool { return b.Outcome == Done })
	into["increments"] = len(f.Increments)
	into["expired messages"] = count(f.Remains, func(r Remnant) bool { return r.Marker })
}
