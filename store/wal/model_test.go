package wal

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

const (
	modelSeeds = 4
	modelLives = 5
	modelSteps = 70
)

type modelLog struct {
	vote    Vote
	entries []Entry
}

// modelState maps labels to logs. One that is in a history is never changed.
type modelState map[string]modelLog

func (s modelState) equal(other modelState) bool {
	return maps.EqualFunc(s, other, func(a, b modelLog) bool {
		return a.vote == b.vote && slices.EqualFunc(a.entries, b.entries, sameEntry)
	})
}

func observe(t *testing.T, w *WAL) modelState {
	t.Helper()
	state := modelState{}
	for _, l := range w.Logs() {
		m := modelLog{vote: l.Vote()}
		first, last := l.Bounds()
		for i := max(first, 1); i <= last; i++ {
			e, err := l.Entry(i)
			must(t, err)
			m.entries = append(m.entries, e)
		}
		state[string(l.Label())] = m
	}
	return state
}

// cut is a disk after a power cut, and the part of the history that it may show.
type cut struct {
	image           *faultfs.FS
	before          faultfs.Op
	durable, issued int64
}

// life is one run of a WAL, from Open to Close, with a power cut before every
// operation on the disk. The goroutines' timing varies from run to run; the
// changes follow from the seed and the state that the life starts with.
type life struct {
	t      *testing.T
	random *rand.Rand
	wal    *WAL

	history         []modelState
	durable, issued atomic.Int64 // positions in history

	mu   sync.Mutex
	cuts []cut
}

func modelOptions(disk *faultfs.FS) Options {
	options := small(disk)
	options.BudgetBytes, options.CacheBytes = 3*testSegment, 20_000
	options.OnPinned = func(*Log) {}
	return options
}

func (m *life) run(disk *faultfs.FS) {
	disk.SetHook(func(op faultfs.Op) error {
		c := cut{before: op, durable: m.durable.Load()}
		c.image, c.issued = disk.PowerCut(), m.issued.Load()
		m.mu.Lock()
		defer m.mu.Unlock()
		m.cuts = append(m.cuts, c)
		return nil
	})
	m.wal = open(m.t, modelOptions(disk))
	// An Open may drop a torn batch, but what it shows must then stay.
	m.expectStart(observe(m.t, m.wal))
	for range modelSteps {
		m.step()
	}
	if !observe(m.t, m.wal).equal(m.state()) {
		m.t.Fatal("the running WAL differs from the model")
	}
	must(m.t, m.wal.Close())
	m.cuts = append(m.cuts, cut{image: disk.PowerCut(), durable: m.issued.Load(), issued: m.issued.Load()})
}

func (m *life) expectStart(state modelState) {
	if !slices.ContainsFunc(m.history, state.equal) {
		m.t.Fatal("Open gave a state that never existed")
	}
	m.issue(state)
	m.durable.Store(m.issued.Load())
}

func (m *life) state() modelState { return m.history[len(m.history)-1] }

func (m *life) issue(state modelState) {
	m.history = append(m.history, state)
	m.issued.Store(int64(len(m.history) - 1))
}

// expect records the state that the next call leads to. A nil log is a removed one.
func (m *life) expect(label string, l *modelLog) {
	state := maps.Clone(m.state())
	if delete(state, label); l != nil {
		state[label] = *l
	}
	m.issue(state)
}

// synced takes the result of a call that makes every change so far durable.
func (m *life) synced(err error) {
	must(m.t, err)
	m.durable.Store(m.issued.Load())
}

func (m *life) newEntry(index uint64) Entry {
	size := m.random.IntN([]int{50, 600, 6000, 12_000}[m.random.IntN(4)])
	if m.random.IntN(150) == 0 {
		size += testSegment
	}
	return Entry{Index: index, Term: m.random.Uint64(), Kind: uint8(m.random.Uint32()), Data: noise[m.random.IntN(1<<20):][:size]}
}

func (m *life) step() {
	// Log 0 is seldom changed, so that its records have to be copied forward.
	label := fmt.Sprint(min(m.random.IntN(40), 1) * (1 + m.random.IntN(3)))
	if _, ok := m.state()["0"]; !ok {
		label = "0"
	}
	model, exists := m.state()[label]
	if !exists {
		first := []Entry{m.newEntry(1), m.newEntry(2)}[:m.random.IntN(3)]
		m.expect(label, &modelLog{entries: first})
		_, err := m.wal.Create([]byte(label), first...)
		m.synced(err)
		return
	}
	l := find(m.t, m.wal, label)
	switch n := m.random.IntN(100); {
	case n < 50 || len(model.entries) == 0:
		m.appendSome(l, model)
	case n < 92:
		m.change(l, model)
	case n < 94:
		drawKey(m.random)
		m.wal.Rekey()
	default:
		time.Sleep(gracePeriod * time.Duration(1+m.random.IntN(8)) / 4)
	}
}

// drawKey has the ring seal with one of two keys, or with none.
func drawKey(random *rand.Rand) {
	testKeys.Rotate([][]byte{firstKey, secondKey}[random.IntN(3):]...)
}

func (m *life) appendSome(l *Log, model modelLog) {
	next := 1 + m.random.Uint64N(50)
	if n := len(model.entries); n > 0 {
		next = model.entries[n-1].Index + 1
	}
	var added []Entry
	for range 1 + m.random.IntN(3) {
		e := m.newEntry(next + uint64(len(added)))
		added, model.entries = append(added, e), append(slices.Clip(model.entries), e)
		m.expect(string(l.Label()), &model)
	}
	must(m.t, l.Append(added...))
	if m.random.IntN(2) == 0 {
		m.synced(l.WaitDurable(added[len(added)-1].Index))
	}
}

func (m *life) change(l *Log, model modelLog) {
	label, at := string(l.Label()), m.random.IntN(len(model.entries))
	index := model.entries[at].Index
	switch n := m.random.IntN(20); {
	case n < 11:
		model.entries = model.entries[at:]
		m.expect(label, &model)
		must(m.t, l.Compact(index))
	case n < 14:
		model.entries = model.entries[:at]
		m.expect(label, &model)
		m.synced(l.TruncateFrom(index))
	case n < 18:
		model.vote = Vote{m.random.Uint64(), m.random.Uint64(), strings.Repeat("c", at)}
		m.expect(label, &model)
		m.synced(l.SetVote(model.vote))
	case n < 19:
		model.entries = []Entry{m.newEntry(1 + m.random.Uint64N(2*index))}
		m.expect(label, &model)
		m.synced(l.Reset(model.entries[0]))
	default:
		m.expect(label, nil)
		m.synced(l.Remove())
	}
}

func (m *life) verify(c cut) {
	w, err := Open(modelOptions(c.image.PowerCut()))
	if err != nil {
		m.t.Fatalf("after a power cut before %v: %v", c.before, err)
	}
	defer func() { must(m.t, w.Close()) }()
	if !slices.ContainsFunc(m.history[c.durable:c.issued+1], observe(m.t, w).equal) {
		m.t.Fatalf("a power cut before %v gave none of the states %d to %d", c.before, c.durable, c.issued)
	}
}

// outlivedCreation reports whether a log has outlived the segment that it was
// created in, which log 0 of the first life can only do by being copied.
func outlivedCreation(w *WAL) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.logs[1] != nil && w.segments[0].generation > 1
}

func TestPowerCutAtEveryBoundary(t *testing.T) {
	var recycled, copied bool
	for seed := range uint64(modelSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			useKeys(t)
			synctest.Test(t, func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 1))
				disk, possible := faultfs.New(seed), []modelState{{}}
				for range modelLives {
					drawKey(random)
					m := &life{t: t, random: random, history: slices.Clone(possible)}
					m.issued.Store(int64(len(possible) - 1))
					m.run(disk)
					for _, c := range m.cuts {
						m.verify(c)
						recycled = recycled || c.before.Kind == faultfs.OpRename && filepath.Ext(c.before.Path) == suffixFree
					}
					copied = copied || outlivedCreation(m.wal)
					next := m.cuts[len(m.cuts)/2+random.IntN(len(m.cuts)/2)]
					disk, possible = next.image, m.history[next.durable:next.issued+1]
				}
			})
		})
	}
	if !recycled || !copied {
		t.Fatalf("the workload is too weak: recycled is %v, and copied is %v", recycled, copied)
	}
}
