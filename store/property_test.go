package store

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

// longSubject ends a page by itself, so that small segments have several.
var longSubject = strings.Repeat("x", pageSubjectBytes)

var (
	someKeys     = rapid.SampledFrom([]string{noKey, oldKey, newKey})
	someSubjects = []string{"a", "a.b", "a.c", "a.b.c", "ab", "b.b", "a.*", "a.>", "key.7", longSubject}
	someFilters  = []subject.Filter{
		nil, {">"}, {"a"}, {"a.b"}, {"a.*"}, {"a.>"}, {"*.b"}, {"*"}, {"key.*"}, {"key.7"}, {"*.7"},
		{"none.>"}, {"none"}, {"a.b", "a.*"}, {"b.b", "key.>", "a"}, {"a", "a"},
	}
)

// machine drives a store and its model through the same steps.
type machine struct {
	fs    *faultfs.FS
	other *faultfs.FS // a second replica, which falls behind and catches up
	opts  Options
	store *Store
	model model

	index   uint64
	durable snapshot
	pending *pendingCheckpoint
	erased  [][]byte // the bodies that the next checkpoint must destroy
}

type snapshot struct {
	index uint64
	model model
}

type pendingCheckpoint struct {
	*Checkpoint
	snapshot
	erased  [][]byte
	written bool
}

func TestStoreMatchesModel(t *testing.T) {
	skipIfShort(t)
	rapid.Check(t, func(t *rapid.T) {
		m := &machine{fs: faultfs.New(rapid.Uint64().Draw(t, "seed")), other: faultfs.New(0)}
		m.opts = Options{
			FS: m.fs, Dir: testDir, Keys: seal.NewRing(),
			Cache:        NewCache(rapid.SampledFrom([]int64{0, 8 << 10, 1 << 20}).Draw(t, "cache")),
			SegmentBytes: rapid.SampledFrom([]int64{300, 2 << 10, 16 << 10, 256 << 10}).Draw(t, "segment"),
		}
		rotate(m.opts.Keys, someKeys.Draw(t, "key"))
		m.store = mustCreate(t, m.opts)
		t.Repeat(map[string]func(*rapid.T){
			"append": m.append, "append more": m.append, "skip": m.skip,
			"remove": m.remove, "thin": m.thin, "erase": m.erase, "evict": m.evict, "clear": m.clear,
			"checkpoint": m.stepCheckpoint, "checkpoint more": m.stepCheckpoint, "give up": m.giveUp,
			"rotate": m.rotate, "restart": m.restart, "swap": m.swap, "": m.query,
		})
		equal(t, "contents", imageOf(t, m.store), m.model.image())
		m.settle(t)
		equal(t, "contents after settling", imageOf(t, m.store), m.model.image())
	})
}

func (m *machine) seq(t *rapid.T) uint64 {
	if live := m.model.live; len(live) > 0 && rapid.Bool().Draw(t, "live") {
		return live[len(live)-1-rapid.IntRange(0, len(live)-1).Draw(t, "from the end")].Seq
	}
	return rapid.Uint64Range(0, m.model.lastSeq+2).Draw(t, "seq")
}

func random(t *rapid.T) *rand.Rand { return rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "random"), 0)) }

func (m *machine) append(t *rapid.T) {
	r, usual := random(t), rapid.SampledFrom(someSubjects[:len(someSubjects)-1]).Draw(t, "subject")
	manySubjects := rapid.Bool().Draw(t, "many subjects")
	m.store.SetCompression(rapid.Bool().Draw(t, "compress"))
	for range rapid.SampledFrom([]int{1, 3, 20, 90}).Draw(t, "count") {
		msg := proto.Message{Subject: usual, Body: fmt.Appendf(nil, "<message %d>", m.model.lastSeq+1)}
		switch kind := r.IntN(20); {
		case kind == 0 || kind > 16:
			msg.Body = append(msg.Body, make([]byte, r.IntN(700))...)
		case kind == 1:
			msg.Header, msg.ID, msg.OrderKey, msg.NotBefore, msg.TTL = []byte("header"), "id", "key", 5, 6
		case kind == 2:
			msg.Subject = someSubjects[r.IntN(len(someSubjects))]
		case manySubjects:
			msg.Subject = fmt.Sprint("key.", r.IntN(200))
		}
		time := m.model.lastTime + r.Int64N(4) - 1
		equal(t, "Append", m.store.Append(&msg, time), m.model.append(msg, time))
	}
	if r.IntN(2) == 0 {
		m.store.Flush()
	}
}

func (m *machine) skip(t *rapid.T) {
	time := m.model.lastTime + rapid.Int64Range(-1, 2).Draw(t, "time")
	equal(t, "Skip", m.store.Skip(time), m.model.skip(time))
}

// maybe joins the two results of a lookup.
type maybe struct {
	Ref
	found bool
}

func both(ref Ref, found bool) maybe { return maybe{ref, found} }

func firstOf(refs []Ref) maybe {
	if len(refs) == 0 {
		return maybe{}
	}
	return maybe{refs[0], true}
}

func (m *machine) remove(t *rapid.T) {
	seq := m.seq(t)
	equal(t, "Remove", both(m.store.Remove(seq)), both(m.model.remove(seq)))
}

// thin removes most or all of a stretch, from inside a Scan.
func (m *machine) thin(t *rapid.T) {
	r, from, f := random(t), m.seq(t), rapid.SampledFrom(someFilters[:6]).Draw(t, "filter")
	percent := rapid.SampledFrom([]int{60, 90, 100}).Draw(t, "percent")
	want := m.model.scan(from, f)
	want = want[:min(len(want), 1+r.IntN(100))]
	for ref := range m.store.Scan(from, f) {
		equal(t, "Scan", both(ref, true), firstOf(want))
		if r.IntN(100) < percent {
			equal(t, "Remove", both(m.store.Remove(ref.Seq)), both(m.model.remove(ref.Seq)))
		}
		if want = want[1:]; len(want) == 0 {
			break
		}
	}
	equal(t, "messages that Scan missed", len(want), 0)
}

func (m *machine) erase(t *rapid.T) {
	seq := m.seq(t)
	if i, ok := m.model.find(seq); ok {
		m.erased = append(m.erased, bytes.TrimRight(m.model.live[i].Message.Body, "\x00"))
	}
	equal(t, "Erase", both(m.store.Erase(seq)), both(m.model.remove(seq)))
}

// evict removes a subject's oldest messages, or its newest.
func (m *machine) evict(t *rapid.T) {
	name, oldest := rapid.SampledFrom(someSubjects).Draw(t, "subject"), rapid.Bool().Draw(t, "oldest")
	want := slices.DeleteFunc(m.model.scan(0, nil), func(ref Ref) bool { return ref.Subject != name })
	for n := rapid.SampledFrom([]int{1, 5, 70}).Draw(t, "count"); ; n-- {
		equal(t, "SubjectCount", m.store.SubjectCount(name), uint64(len(want)))
		equal(t, "OldestOf", both(m.store.OldestOf(name)), firstOf(want))
		if n == 0 || len(want) == 0 {
			return
		}
		i := len(want) - 1
		if oldest {
			i = 0
		}
		equal(t, "Remove", both(m.store.Remove(want[i].Seq)), both(m.model.remove(want[i].Seq)))
		want = slices.Delete(want, i, i+1)
	}
}

// rarely skips most runs of a step that would keep stores from growing.
func rarely(t *rapid.T) {
	if rapid.IntRange(0, 3).Draw(t, "chance") != 3 {
		t.Skip()
	}
}

func (m *machine) clear(t *rapid.T) {
	rarely(t)
	m.store.Clear()
	m.model.live = nil
}

func (m *machine) rotate(t *rapid.T) {
	rarely(t)
	rotate(m.opts.Keys, someKeys.Draw(t, "key"))
}

// stepCheckpoint takes one of the three steps, so that anything can come between.
func (m *machine) stepCheckpoint(t *rapid.T) {
	switch p := m.pending; {
	case p == nil:
		if m.index++; rapid.Bool().Draw(t, "rekey") {
			m.store.Rekey()
		}
		c := m.store.BeginCheckpoint(Position{Index: m.index})
		m.pending = &pendingCheckpoint{Checkpoint: c, snapshot: snapshot{m.index, m.model.clone()}, erased: m.erased}
		m.erased = nil
	case !p.written:
		check(t, p.Write(stateAt(m.index)))
		p.written, m.durable = true, p.snapshot
	default:
		p.Finish()
		m.pending = nil
		for _, body := range p.erased {
			path, _ := search(t, m.fs, body)
			equal(t, "file with an erased body", path, "")
		}
	}
}

func (m *machine) giveUp(t *rapid.T) {
	rarely(t)
	if p := m.pending; p != nil && !p.written {
		p.Finish()
		m.pending, m.erased = nil, append(m.erased, p.erased...)
	}
}

func (m *machine) finishCheckpoint(t *rapid.T) {
	for m.stepCheckpoint(t); m.pending != nil; {
		m.stepCheckpoint(t)
	}
}

func (m *machine) restart(t *rapid.T) {
	if rapid.IntRange(0, 3).Draw(t, "without a checkpoint") != 3 {
		m.finishCheckpoint(t)
	}
	if rapid.Bool().Draw(t, "power cut") {
		m.fs = m.fs.PowerCut()
	}
	m.reopen(t)
}

// swap brings the other replica up to date, and carries on there.
func (m *machine) swap(t *rapid.T) {
	rarely(t)
	m.finishCheckpoint(t)
	export, to := m.store.Export(), m.opts
	to.FS = m.other
	mustTransfer(t, export, to)
	export.Close()
	m.fs, m.other = m.other, m.fs
	m.reopen(t)
}

func (m *machine) reopen(t *rapid.T) {
	check(t, m.store.Close())
	m.opts.FS = m.fs
	s, at, state, err := Open(m.opts)
	check(t, err)
	equal(t, "index", at.Index, m.durable.index)
	if at.Index > 0 {
		equal(t, "state", state, stateAt(at.Index))
	}
	m.store, m.model, m.pending, m.erased = s, m.durable.model.clone(), nil, nil
	wantNoStrays(t, m.fs)
}

// settle checks that checkpoints end up reclaiming all that they promise.
func (m *machine) settle(t *rapid.T) {
	m.finishCheckpoint(t)
	for round := 0; round == 0 || m.store.Reclaimable() != 0 || m.store.Rekey() != 0; round++ {
		if round == 100 {
			t.Fatalf("%d bytes stay reclaimable", m.store.Reclaimable())
		}
		m.finishCheckpoint(t)
	}
	wantNoStrays(t, m.fs)
	wantOnlyKey(t, m.opts)
}

func (m *machine) query(t *rapid.T) {
	s, seq, f := m.store, m.seq(t), rapid.SampledFrom(someFilters).Draw(t, "filter")
	equal(t, "Totals", s.Totals(), m.model.totals())
	equal(t, "Subjects", slices.SortedFunc(s.Subjects(f), bySubject), m.model.subjects(f))
	equal(t, "Ref", both(s.Ref(seq)), both(m.model.ref(seq)))

	stored, err := s.Get(seq)
	if i, ok := m.model.find(seq); ok {
		check(t, err)
		equal(t, "Get", stored, m.model.live[i])
	} else {
		wantError(t, err, ErrNotFound)
	}

	after, all := m.model.scan(seq, f), m.model.scan(0, f)
	equal(t, "Next", both(s.Next(seq, f)), firstOf(after))
	equal(t, "Count", s.Count(seq, f), uint64(len(after)))
	equal(t, "Last", both(s.Last(f)), firstOf(all[max(len(all)-1, 0):]))

	time := rapid.Int64Range(-1, m.model.lastTime+1).Draw(t, "time")
	equal(t, "SeqAtTime", s.SeqAtTime(time), m.model.seqAtTime(time))
	if seq%4 == 0 {
		equal(t, "Deleted", slices.Collect(s.Deleted()), m.model.deleted())
	}
	check(t, s.Err())
}
