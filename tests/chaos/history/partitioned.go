package history

import (
	"cmp"
	"slices"
	"time"
)

func (p *Partitioned) contents() (contents []Content) {
	for _, e := range p.Entries {
		contents = append(contents, e.Content)
	}
	return contents
}

// checkOffsets holds each partition to every offset from its base to its end, in order.
func (p *Partitioned) checkOffsets(v *verdict) {
	if len(p.End) != len(p.Base) {
		v.add(ErrInconclusive, "%s was not read at the end", p.Name)
		return
	}
	next := slices.Clone(p.Base)
	for _, e := range p.Entries {
		if e.Partition >= len(next) {
			v.add(ErrInvented, "%s has %+v, in a partition that it lacks", p.Name, e)
			continue
		}
		if e.Offset != next[e.Partition] {
			v.add(ErrGap, "%s has %+v in place of offset %d", p.Name, e, next[e.Partition])
		}
		next[e.Partition] = e.Offset + 1
	}
	if !slices.Equal(next, p.End) {
		v.add(ErrGap, "the entries of %s end at %v, and its partitions at %v", p.Name, next, p.End)
	}
}

// checkSends also finds a key in two partitions, and an entry that precedes one which
// was confirmed before it was sent.
func (p *Partitioned) checkSends(v *verdict) {
	checkStoredOnce(v, p.Name, p.Sends, p.contents())
	sends := groupBy(p.Sends, func(s Send) string { return s.ID })
	homes := map[string]int{}
	latest := map[int]Send{} // the last to be sent, of a partition's entries so far
	for _, e := range p.Entries {
		for _, s := range sends[e.ID] {
			if home, known := homes[s.Key]; known && home != e.Partition {
				v.add(ErrReordered, "%s has key %s in partition %d, and %+v", p.Name, s.Key, home, e)
			}
			if homes[s.Key] = e.Partition; s.Outcome == Done && s.Return < latest[e.Partition].Call {
				v.add(ErrReordered, "%s has %+v after %+v, which was sent later", p.Name, s, latest[e.Partition])
			}
		}
		if i := slices.IndexFunc(sends[e.ID], func(s Send) bool { return s.Content == e.Content }); i >= 0 && sends[e.ID][i].Call > latest[e.Partition].Call {
			latest[e.Partition] = sends[e.ID][i]
		}
	}
}

func (g *Group) check(v *verdict, stream *Partitioned) {
	g.checkReads(v, stream)
	commits := groupBy(g.Commits, func(c Commit) int { return c.Partition })
	reads := groupBy(g.Reads, func(r GroupRead) int { return r.Partition })
	for partition, base := range stream.Base {
		g.checkPositions(v, partition, base, commits[partition], reads[partition])
	}
}

// checkReads wants the members, between them, to get every entry, and none before its predecessor.
func (g *Group) checkReads(v *verdict, stream *Partitioned) {
	reads := groupBy(g.Reads, func(r GroupRead) Place { return r.Place })
	entries := groupBy(stream.Entries, func(e Entry) Place { return e.Place })
	for _, e := range stream.Entries {
		if len(reads[e.Place]) == 0 {
			v.add(ErrUndelivered, "the group of %s never got %+v", stream.Name, e)
		}
	}
	for _, r := range g.Reads {
		previous := Place{r.Partition, r.Offset - 1}
		switch {
		case !slices.Contains(entries[r.Place], r.Entry):
			v.add(ErrForked, "the group of %s got %+v, where it has %+v", stream.Name, r, entries[r.Place])
		case len(entries[previous]) > 0 && !slices.ContainsFunc(reads[previous], func(p GroupRead) bool { return p.Return <= r.Return }):
			v.add(ErrGap, "the group of %s got %+v before the entry ahead of it", stream.Name, r)
		}
	}
}

// checkPositions takes the commits and reads of one partition.
func (g *Group) checkPositions(v *verdict, partition int, base uint64, commits []Commit, reads []GroupRead) {
	// The position was at least each of reached from then on, and at most the highest of asked so far.
	reached, asked := marks{{0, base}}, marks{{0, base}}
	for _, c := range commits {
		if c.Outcome == Done {
			reached = append(reached, mark{c.Return, c.Offset + 1})
		}
		if c.Outcome != Refused {
			asked = append(asked, mark{c.Call, c.Offset + 1})
		}
	}
	for _, a := range g.Audits {
		reached = append(reached, mark{a.Return, a.Positions[partition]})
	}
	least, most := reached.highestBefore(), asked.highestBefore()
	for _, a := range g.Audits {
		if position := a.Positions[partition]; position < least(a.Call) {
			v.add(ErrRewound, "partition %d had reached %d before %+v", partition, least(a.Call), a)
		} else if position > most(a.Return) {
			v.add(ErrInvented, "nobody had committed partition %d past %d before %+v", partition, most(a.Return), a)
		}
	}
	for _, r := range reads {
		if r.Offset < least(r.Call) {
			v.add(ErrRewound, "partition %d had reached %d before the subscription that got %+v", partition, least(r.Call), r)
		}
	}
}

// mark is a position at a time.
type mark struct {
	at       time.Duration
	position uint64
}

type marks []mark

// highestBefore returns a function that gives the highest position marked before a time.
func (m marks) highestBefore() func(time.Duration) uint64 {
	compare := func(a mark, at time.Duration) int { return cmp.Compare(a.at, at) }
	slices.SortFunc(m, func(a, b mark) int { return compare(a, b.at) })
	for i := 1; i < len(m); i++ {
		m[i].position = max(m[i].position, m[i-1].position)
	}
	return func(at time.Duration) uint64 {
		if i, _ := slices.BinarySearchFunc(m, at, compare); i > 0 {
			return m[i-1].position
		}
		return 0
	}
}
