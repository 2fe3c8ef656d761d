package state

// dedup remembers the ids of recent messages.
type dedup struct {
	seqs map[string]uint64
	// queue is oldest first. Its elements are never overwritten, so a checkpoint
	// can share it.
	queue []seenID
}

type seenID struct {
	_    struct{} `cbor:",toarray"`
	ID   string
	Seq  uint64
	Time int64
}

func (d *dedup) add(seen seenID) {
	if d.seqs == nil {
		d.seqs = map[string]uint64{}
	}
	d.seqs[seen.ID] = seen.Seq
	d.queue = append(d.queue, seen)
}

func (m *Machine) expireIDs() { m.seen.forgetUpTo(m.now - int64(m.config.DuplicateWindow)) }

func (d *dedup) forgetUpTo(time int64) {
	for len(d.queue) > 0 && d.queue[0].Time <= time {
		delete(d.seqs, d.queue[0].ID)
		d.queue = d.queue[1:]
	}
	if len(d.queue) == 0 {
		*d = dedup{} // neither a map nor a slice shrinks by itself
	}
}

func (d *dedup) newest() (time int64, ok bool) {
	if len(d.queue) == 0 {
		return 0, false
	}
	return d.queue[len(d.queue)-1].Time, true
}
