package history

import "slices"

// stored reports whether the cluster said that this very attempt was stored.
func (s Send) stored() bool { return s.Outcome == Done && !s.Duplicate }

// checkStoredOnce compares the attempts with all that a queue which drops repeats has held.
func checkStoredOnce(v *verdict, queue string, sends []Send, held []Content) {
	copies := groupBy(held, func(c Content) string { return c.ID })
	attempts := groupBy(sends, func(s Send) Content { return s.Content })
	for _, contents := range copies {
		if len(contents) > 1 {
			v.add(ErrDuplicated, "%s stored %+v", queue, contents)
		}
	}
	for _, content := range held {
		if origin := attempts[content]; len(origin) == 0 || origin[0].Outcome == Refused {
			v.add(ErrInvented, "%s stored %+v, which was sent as %+v", queue, content, origin)
		}
	}
	for _, s := range sends {
		if s.Outcome == Done && len(copies[s.ID]) == 0 || s.stored() && !slices.Contains(copies[s.ID], s.Content) {
			v.add(ErrLost, "%s had %+v in place of %+v", queue, copies[s.ID], s)
		}
	}
}

func (c *Classic) check(v *verdict) {
	checkStoredOnce(v, c.Name, c.Sends, c.held())
	settlements := groupBy(c.Settlements, func(s Settlement) string { return s.ID })
	for id, handouts := range groupBy(c.Handouts, func(h Handout) string { return h.ID }) {
		// Workers drop some deliveries, so one delivery alone is not enough.
		if !slices.ContainsFunc(settlements[id], func(s Settlement) bool { return s.Outcome != Refused }) {
			v.add(ErrUndelivered, "%s of %s had %d deliveries, and no ack", id, c.Name, len(handouts))
		}
		for _, h := range handouts {
			for _, s := range settlements[id] {
				if s.Outcome == Done && s.Return < h.Call {
					v.add(ErrRedelivered, "%s delivered %+v after %+v", c.Name, h, s)
				}
			}
		}
	}
}

// held infers what was stored. A queue forgets what is acknowledged, and its deliveries have
// no sequence, but each copy of a content numbers its own from 1.
func (c *Classic) held() (held []Content) {
	for content, handouts := range groupBy(c.Handouts, func(h Handout) Content { return h.Content }) {
		copies := 0
		for _, alike := range groupBy(handouts, func(h Handout) uint64 { return h.Count }) {
			copies = max(copies, len(alike))
		}
		held = append(held, slices.Repeat([]Content{content}, copies)...)
	}
	return held
}

// checkResults wants exactly one for each task that was acknowledged along with any.
func (q *Queues) checkResults(v *verdict) {
	results := groupBy(q.Results.contents(), func(c Content) string { return c.ID })
	settlements := groupBy(q.Tasks.Settlements, func(s Settlement) string { return s.ID })
	for id, contents := range results {
		if len(contents) > 1 {
			v.add(ErrDuplicated, "one task has the results %+v", contents)
		}
		if !slices.ContainsFunc(settlements[id], func(s Settlement) bool { return s.Outcome != Refused && s.Result != nil && *s.Result == contents[0] }) {
			v.add(ErrInvented, "%s has %+v, after the acks %+v", q.Results.Name, contents[0], settlements[id])
		}
	}
	for _, s := range q.Tasks.Settlements {
		if s.Result != nil && (len(results[s.ID]) == 0 || s.Sent && !slices.Contains(results[s.ID], *s.Result)) {
			v.add(ErrLost, "%s has %+v in place of %+v, from %+v", q.Results.Name, results[s.ID], *s.Result, s)
		}
	}
}
