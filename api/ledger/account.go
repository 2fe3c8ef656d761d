package ledger

import (
	"maps"
	"math"
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

// Book is the part of an account's usage that needs no sheet any more. It is stored, so its tags are permanent.
type Book struct {
	Tenant string           `cbor:"1,keyasint"`
	Open   proto.Day        `cbor:"2,keyasint,omitempty"`
	Folded uint64           `cbor:"3,keyasint,omitempty"`
	Days   []proto.DayUsage `cbor:"4,keyasint,omitempty"`
}

// Filed is a sheet with its place in the ledger's stream.
type Filed struct {
	Sheet
	Seq  uint64
	Time int64
}

// Account is all that there is of one tenant's usage.
type Account struct {
	ID, Tenant string
	Book       Book
	BookSeq    uint64 // zero while there is none

	Live    map[proto.StreamID]*Sheet
	Streams map[proto.StreamID]*Filed
	Nodes   map[string]*Filed // by subject
}

// unfolded reports whether a stream's stored sheet still counts by itself.
func (a *Account) unfolded(id proto.StreamID) bool {
	return a.Live[id] == nil && a.Streams[id].Seq > a.Book.Folded
}

// sum adds up the book, and the sheets' days before open.
func (a *Account) sum(from, to, open proto.Day) days {
	sum := days{from, to, map[proto.Day]*proto.DayUsage{}}
	for _, d := range a.Book.Days {
		sum.add(d)
	}
	unbooked := sum.within(a.Book.Open, open-1)
	for _, sheet := range a.Live {
		sheet.addTo(unbooked)
	}
	for id, filed := range a.Streams {
		if a.unfolded(id) {
			filed.addTo(unbooked)
		}
	}
	for _, filed := range a.Nodes {
		filed.addTo(unbooked)
	}
	return sum
}

func (ds days) sorted() []proto.DayUsage {
	all := make([]proto.DayUsage, 0, len(ds.byDay))
	for _, day := range slices.Sorted(maps.Keys(ds.byDay)) {
		d := *ds.byDay[day]
		round(&d.Usage)
		all = append(all, d)
	}
	return all
}

// round drops the digits that depend on the order of a sum.
func round(u *proto.Usage) {
	u.StoredByteSeconds, u.LifetimeSeconds = math.Round(u.StoredByteSeconds), math.Round(u.LifetimeSeconds*1000)/1000
}

// Usage includes both days.
func (a *Account) Usage(from, to proto.Day) proto.TenantUsage {
	u := proto.TenantUsage{Tenant: a.Tenant, AccountID: a.ID, Days: a.sum(from, to, to+1).sorted()}
	for _, d := range u.Days {
		u.Add(&d.Usage)
		if u.Incomplete, u.StoredBytes = u.Incomplete || d.Incomplete, 0; d.Day == to {
			u.StoredBytes = d.StoredBytes
		}
	}
	round(&u.Usage)
	return u
}

// Settle returns the next book. That has all of the days before open, and all of the deleted
// streams whose sheets were stored before a time. It forgets the days before oldest.
func (a *Account) Settle(oldest, open proto.Day, before int64) Book {
	next := Book{Tenant: a.Tenant, Open: max(open, a.Book.Open), Folded: a.Book.Folded}
	sum := a.sum(oldest, math.MaxInt32, next.Open)
	for id, filed := range a.Streams {
		if filed.Time >= before {
			continue // and so are all with a higher sequence
		}
		if next.Folded = max(next.Folded, filed.Seq); a.unfolded(id) {
			filed.addTo(sum.within(next.Open, sum.to))
		}
	}
	next.Days = sum.sorted()
	return next
}
