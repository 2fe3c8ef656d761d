package proto

// Fields implements Packable.
func (e *Entry) Fields(c *Coder) {
	Number(c, 1, &e.Version)
	Number(c, 2, &e.Term)
	Number(c, 3, &e.Time)
	List(c, 4, &e.Deliveries)
	RareList(c, 5, &e.DropIdle)
	Rare(c, 6, &e.Define)
	List(c, 7, &e.Batches)
	Flag(c, 8, &e.Digest)
	RareList(c, 9, &e.Firings)
	numbers(c, 10, &e.Evict)
	Number(c, 11, &e.Ahead)
}

// Fields implements Packable.
func (d *Deliver) Fields(c *Coder) {
	Text(c, 1, &d.Consumer)
	numbers(c, 2, &d.Seqs)
	numbers(c, 3, &d.Keys)
	numbers(c, 4, &d.Holders)
	RareList(c, 5, &d.Grants)
	Flag(c, 6, &d.Exhaust)
	numbers(c, 7, &d.Sizes)
}

// Fields implements Packable.
func (b *Batch) Fields(c *Coder) {
	Text(c, 1, &b.Session)
	Number(c, 2, &b.Number)
	Number(c, 3, &b.Confirmed)
	List(c, 4, &b.Acks)
	Bytes(c, 5, &b.Publishes)
	Rare(c, 6, &b.Command)
	Rare(c, 7, &b.Refused)
}

// Fields implements Packable.
func (a *Ack) Fields(c *Coder) {
	Text(c, 1, &a.Consumer)
	Number(c, 2, &a.Seq)
	Number(c, 3, &a.Kind)
	Number(c, 4, &a.Delay)
	Number(c, 5, &a.ConsumerSeq)
	Text(c, 6, &a.Reason)
	Number(c, 7, &a.Check)
	Number(c, 8, &a.Partition)
	RareList(c, 9, &a.Forwards)
	Rare(c, 10, &a.Refused)
}

// Fields implements Packable.
func (r *BatchResult) Fields(c *Coder) {
	List(c, 1, &r.Receipts)
	numbers(c, 2, &r.Orphans)
	Rare(c, 3, &r.Err)
	Number(c, 4, &r.Purged)
	Rare(c, 5, &r.Consumer)
	Number(c, 6, &r.Redriven)
	rare(c, 7, &r.Declined, len(r.Declined) > 0)
	Flag(c, 8, &r.Crowded)
	List(c, 9, &r.Replayed)
	Rare(c, 10, &r.Move)
}

// MarshalBinary lets a BatchResult sit inside a stream's saved state.
func (r *BatchResult) MarshalBinary() ([]byte, error) { return Pack(nil, r), nil }

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (r *BatchResult) UnmarshalBinary(b []byte) error { return Unpack(b, r) }

// Fields implements Packable.
func (r *Receipt) Fields(c *Coder) {
	Number(c, 1, &r.Seq)
	Flag(c, 2, &r.Duplicate)
	Rare(c, 3, &r.Err)
	Text(c, 4, &r.Total)
}
