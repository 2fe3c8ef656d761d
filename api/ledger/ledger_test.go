package ledger_test

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/flotillamq/flotilla/api/ledger"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

const (
	first   proto.Day = 20_000
	account           = "123456789012"
	hour              = int64(time.Hour)
)

func wantDays(t *testing.T, sheet *ledger.Sheet, want ...proto.DayUsage) proto.TenantUsage {
	t.Helper()
	a := ledger.Accounts{}.Of(account, "t")
	a.Live[1] = sheet
	got := a.Usage(first-5, first+2)
	if !slices.Equal(got.Days, want) {
		t.Fatalf(" got %+v\nwant %+v", got.Days, want)
	}
	return got
}

// sleeper has held 10 bytes since an hour before its first day ended.
func sleeper() *ledger.Sheet {
	at := first.Start() + 23*hour
	return &ledger.Sheet{Created: at, Until: (first + 2).Start() + hour, Reading: proto.Reading{
		At: at, Held: 1, Days: []proto.DayUsage{{Day: first, Usage: proto.Usage{MessagesIn: 1, StoredBytes: 10}}},
	}}
}

func sleepersDays() []proto.DayUsage {
	return []proto.DayUsage{
		{Day: first, Usage: proto.Usage{MessagesIn: 1, StreamsCreated: 1, StoredBytes: 10, StoredByteSeconds: 36_000}},
		{Day: first + 1, Usage: proto.Usage{StoredBytes: 10, StoredByteSeconds: 864_000}},
		{Day: first + 2, Usage: proto.Usage{StoredBytes: 10, StoredByteSeconds: 36_000}},
	}
}

func TestStoredBytesCountOnDaysWithoutAnEntry(t *testing.T) {
	total := wantDays(t, sleeper(), sleepersDays()...)
	if want := (proto.Usage{MessagesIn: 1, StreamsCreated: 1, StoredBytes: 10, StoredByteSeconds: 936_000}); total.Usage != want || total.Incomplete {
		t.Errorf("the total is %+v, want %+v", total, want)
	}
}

func TestADeletionEndsTheLivesOfWhatWasHeld(t *testing.T) {
	sheet, want := sleeper(), sleepersDays()
	sheet.Deleted = true
	want[2].Usage = proto.Usage{StoredByteSeconds: 36_000, MessagesRemoved: 1, LifetimeSeconds: 26 * 3600}
	wantDays(t, sheet, want...)
}

func TestDaysThatNoLeaderVouchesForAreIncomplete(t *testing.T) {
	sheet, want := sleeper(), sleepersDays()
	sheet.Stale, sheet.Reading.At = true, (first + 1).Start()
	sheet.Reading.Days[0].StoredByteSeconds = 36_000
	want[1].Incomplete, want[2].Incomplete = true, true
	if total := wantDays(t, sheet, want...); !total.Incomplete {
		t.Error("the total passes for whole")
	}
	sheet.Reading, sheet.Queue = proto.Reading{}, true
	wantDays(t, sheet,
		proto.DayUsage{Day: first, Usage: proto.Usage{QueuesCreated: 1}, Incomplete: true},
		proto.DayUsage{Day: first + 1, Incomplete: true}, proto.DayUsage{Day: first + 2, Incomplete: true})
}

func TestDaysThatAStreamDroppedAreIncomplete(t *testing.T) {
	sheet := sleeper()
	sheet.Created, sheet.Reading.Since = (first - 1).Start(), first
	want := sleepersDays()
	want[0].StreamsCreated = 0
	wantDays(t, sheet, append([]proto.DayUsage{{Day: first - 1, Usage: proto.Usage{StreamsCreated: 1}, Incomplete: true}}, want...)...)
}

func TestARecordOfAnUnknownKindIsNotPassedOver(t *testing.T) {
	stored := &proto.Stored{Message: proto.Message{Subject: "usage.1.other", Body: proto.Encode(&ledger.Sheet{})}}
	if err := (ledger.Accounts{}).Take(stored); !errors.Is(err, proto.ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}

// world is an account's sources, and the ledger's stream.
type world struct {
	t       *rapid.T
	now     int64
	seq     uint64
	records map[string]proto.Stored
	live    map[proto.StreamID]*ledger.Sheet
	node    map[proto.Day]uint64
	in      map[proto.Day]uint64 // the truth
}

func (w *world) write(subject string, record any) {
	w.seq++
	w.records[subject] = proto.Stored{Seq: w.seq, Time: w.now, Message: proto.Message{Subject: subject, Body: proto.Encode(record)}}
}

func (w *world) read() *ledger.Account {
	all := ledger.Accounts{}
	for _, stored := range slices.SortedFunc(maps.Values(w.records), func(a, b proto.Stored) int { return int(a.Seq) - int(b.Seq) }) {
		if err := all.Take(&stored); err != nil {
			w.t.Fatal(err)
		}
	}
	a := all.Of(account, "t")
	for id, sheet := range w.live {
		sheet.Until, a.Live[id] = w.now, sheet
	}
	return a
}

func (w *world) anyStream() (proto.StreamID, *ledger.Sheet) {
	if len(w.live) == 0 {
		w.t.Skip()
	}
	id := rapid.SampledFrom(slices.Sorted(maps.Keys(w.live))).Draw(w.t, "stream")
	return id, w.live[id]
}

func (w *world) publish(*rapid.T) {
	_, sheet := w.anyStream()
	r, today := &sheet.Reading, proto.DayOf(w.now)
	if len(r.Days) == 0 || proto.DayOf(r.At) != today {
		r.Days = append(r.Days, proto.DayUsage{Day: today})
	}
	r.At = w.now
	r.Days[len(r.Days)-1].MessagesIn++
	w.in[today]++
}

func (w *world) post(*rapid.T) {
	today := proto.DayOf(w.now)
	w.node[today]++
	w.in[today]++
	days := []proto.DayUsage{{Day: today, Usage: proto.Usage{MessagesIn: w.node[today]}}}
	w.write(ledger.NodeSubject(account, today, "run"), &ledger.Sheet{Reading: proto.Reading{Days: days}})
}

func (w *world) tryDelete(t *rapid.T) {
	id, sheet := w.anyStream()
	last := *sheet
	last.Until, last.Deleted = w.now, true
	if w.write(ledger.StreamSubject(account, id), &last); rapid.Bool().Draw(t, "deleted") {
		delete(w.live, id)
	}
}

func (w *world) settle(purge bool) {
	a := w.read()
	book := a.Settle(0, proto.DayOf(w.now-hour), w.now-hour/6)
	w.write(ledger.BookSubject(account), &book)
	for _, p := range a.Spent(&book) {
		maps.DeleteFunc(w.records, func(name string, s proto.Stored) bool {
			return purge && subject.Match(p.Filter, name) && (p.Before == 0 || s.Seq < p.Before)
		})
	}
}

func TestSettlingNeitherLosesNorDoublesAnything(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &world{
			t: t, now: first.Start(), records: map[string]proto.Stored{}, live: map[proto.StreamID]*ledger.Sheet{},
			node: map[proto.Day]uint64{}, in: map[proto.Day]uint64{},
		}
		var created proto.StreamID
		t.Repeat(map[string]func(*rapid.T){
			"create": func(*rapid.T) {
				created++
				w.live[created] = &ledger.Sheet{Created: w.now}
			},
			"wait":    func(t *rapid.T) { w.now += rapid.SampledFrom([]int64{1, hour / 2, 12 * hour}).Draw(t, "wait") },
			"settle":  func(t *rapid.T) { w.settle(rapid.Bool().Draw(t, "purge")) },
			"publish": w.publish, "post": w.post, "delete": w.tryDelete,
			"": func(t *rapid.T) {
				u, got := w.read().Usage(first, proto.DayOf(w.now)), map[proto.Day]uint64{}
				for _, d := range u.Days {
					if d.MessagesIn > 0 {
						got[d.Day] = d.MessagesIn
					}
				}
				if !reflect.DeepEqual(got, w.in) || u.StreamsCreated != uint64(created) {
					t.Fatalf("got %v and %d streams, want %v and %d", got, u.StreamsCreated, w.in, created)
				}
			},
		})
		w.now += 48 * hour
		if w.settle(true); len(w.records) != 1 {
			t.Fatalf("the ledger still has %v", slices.Collect(maps.Keys(w.records)))
		}
	})
}

func TestABookForgetsItsOldestDays(t *testing.T) {
	a := ledger.Accounts{}.Of(account, "t")
	a.Live[1] = sleeper()
	a.Book = a.Settle(0, first+2, 0)
	if book := a.Settle(first+1, first+2, 0); !slices.Equal(book.Days, sleepersDays()[1:2]) {
		t.Errorf("the book has %+v", book.Days)
	}
}
