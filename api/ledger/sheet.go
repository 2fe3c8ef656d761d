// Package ledger adds up a tenant's usage. It does no I/O.
//
// An account's usage is the sum of its book and of sheets. Each sheet is all that one source has
// counted so far: a stream, or one run of a node on one day. So to write a sheet again doubles
// nothing. The book takes sheets over, and says how far it has, in the same record.
//
// Invariants:
//   - The book alone has the days before its Open.
//   - A deleted stream's sheet is in the book if its sequence is at most the book's Folded.
//   - While a stream exists, its own count stands in place of any sheet that is stored for it.
//
// It is not for import outside Flotilla, and may change in any release.
package ledger

import (
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// Sheet is what one source has counted. It is stored, so its tags are permanent.
type Sheet struct {
	Tenant  string        `cbor:"1,keyasint"`
	Reading proto.Reading `cbor:"2,keyasint"`

	// The rest is for a stream, which was there from Created to Until.
	Created int64 `cbor:"3,keyasint,omitempty"`
	Until   int64 `cbor:"4,keyasint,omitempty"`
	Queue   bool  `cbor:"5,keyasint,omitempty"`
	Deleted bool  `cbor:"6,keyasint,omitempty"`
	// Stale says that no leader answered, so the reading is an old one, or empty.
	Stale bool `cbor:"7,keyasint,omitempty"`
}

// days is a sum under way. It takes nothing outside its range.
type days struct {
	from, to proto.Day
	byDay    map[proto.Day]*proto.DayUsage
}

func (ds days) add(d proto.DayUsage) {
	if d.Day < ds.from || d.Day > ds.to || d == (proto.DayUsage{Day: d.Day}) {
		return
	}
	sum := ds.byDay[d.Day]
	if sum == nil {
		sum = &proto.DayUsage{Day: d.Day}
		ds.byDay[d.Day] = sum
	}
	sum.Add(&d.Usage)
	sum.Incomplete = sum.Incomplete || d.Incomplete
}

// within returns the same sum, with a narrower range.
func (ds days) within(from, to proto.Day) days {
	return days{max(ds.from, from), min(ds.to, to), ds.byDay}
}

func (s *Sheet) addTo(sum days) {
	if s.Created == 0 {
		for _, d := range s.Reading.Days {
			sum.add(d)
		}
		return
	}
	r, born := &s.Reading, proto.DayOf(s.Created)
	until := max(s.Until, r.At, s.Created)
	rows, stored := r.Days, uint64(0)
	// The stream's leader and the meta leader may disagree about midnight.
	for day := max(sum.from, born-1); day <= min(sum.to, proto.DayOf(until)); day++ {
		d, uncounted := proto.DayUsage{Day: day}, day.Start()
		for ; len(rows) > 0 && rows[0].Day <= day; rows = rows[1:] {
			if stored = rows[0].StoredBytes; rows[0].Day == day {
				d, uncounted = rows[0], min(r.At, (day+1).Start())
			}
		}
		d.StoredBytes = stored
		d.StoredByteSeconds += float64(stored) * seconds(min(until, (day+1).Start())-uncounted)
		d.Incomplete = day >= born && (day < r.Since || s.Stale && day >= proto.DayOf(r.At))
		if day == born {
			s.countCreation(&d)
		}
		if s.Deleted && day == proto.DayOf(until) {
			d.StoredBytes = 0
			d.MessagesRemoved += r.Held
			d.LifetimeSeconds += r.HeldSeconds + float64(r.Held)*seconds(until-r.At)
		}
		sum.add(d)
	}
}

func (s *Sheet) countCreation(d *proto.DayUsage) {
	if s.Queue {
		d.QueuesCreated++
	} else {
		d.StreamsCreated++
	}
}

func seconds(nanos int64) float64 { return time.Duration(nanos).Seconds() }
