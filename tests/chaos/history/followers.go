package history

func (f Follower) check(v *verdict) {
	for i := range max(len(f.Origin), len(f.Copies)) {
		var want, got Message
		if i < len(f.Origin) {
			want = f.Origin[i]
		}
		if i < len(f.Copies) {
			got = f.Copies[i]
		}
		if got != want {
			v.add(ErrUnfaithful, "%s has %+v in place of %+v, and %d messages of %d", f.Name, got, want, len(f.Copies), len(f.Origin))
			return
		}
	}
}

// checkSightings lets a watcher miss a value that was overwritten, but not the last.
func (f *Features) checkSightings(v *verdict, registers []RegisterOp) {
	var previous Sighting
	for _, s := range f.Sightings {
		if s.Seq <= previous.Seq {
			v.add(ErrUnfaithful, "a watcher saw %+v after %+v", s, previous)
		}
		previous = s
	}
	sightings := groupBy(f.Sightings, func(s Sighting) string { return s.Key })
	for key, ops := range groupBy(registers, func(op RegisterOp) string { return op.Key }) {
		var last, lastSeen uint64
		for _, op := range ops {
			last = max(last, op.Seq)
		}
		// As reads, the sightings must fit the values that the other clients placed.
		for _, s := range sightings[key] {
			ops = append(ops, RegisterOp{Request: Request{Client: "watcher", Outcome: Done}, Access: Read, Key: key, Value: s.Value, Seq: s.Seq})
			lastSeen = s.Seq
		}
		if placeValues(v, ops); lastSeen < last {
			v.add(ErrUnfaithful, "a watcher last saw %s at %d, but it reached %d", key, lastSeen, last)
		}
	}
}
