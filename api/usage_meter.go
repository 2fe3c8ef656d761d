package api

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/api/ledger"
	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// meterInterval is how much of the traffic outside streams a killed node can lose.
	meterInterval = 5 * time.Second
	// maxSheetWait is how long a deletion or a shutdown waits for the ledger, and maxFlushWait a query for a node.
	maxSheetWait = time.Second
	maxFlushWait = 3 * time.Second
	// maxUnfiled bounds the sheets that a node holds while the ledger takes none.
	maxUnfiled = 1 << 15
)

// flushService has a node write its sheets to the ledger. The reply says whether it has.
var flushService = mesh.Service{Name: "api.usage", Lane: mesh.LaneControl}

// meter writes to the ledger what no stream will remember: the traffic outside streams that
// passed this node, and the last counts of the streams that it deleted.
type meter struct {
	service *Service
	run     string // names this process's sheets
	wake    chan struct{}

	mu      sync.Mutex
	day     proto.Day
	traffic map[string]*proto.Usage  // of that day, by account
	unfiled map[string]*ledger.Sheet // by subject; they are replaced, and never changed
	waiting []func(filed bool)
	// stalled keeps deletions from waiting for a ledger that has just been found unavailable.
	stalled bool
}

func (s *Service) startMeter() {
	s.meter = meter{
		service: s, run: proto.RandomID(), wake: make(chan struct{}, 1),
		traffic: map[string]*proto.Usage{}, unfiled: map[string]*ledger.Sheet{},
	}
	s.mesh.Handle(flushService, func(request *mesh.Request) {
		s.meter.flush(func(filed bool) { request.Reply(proto.Encode(filed)) })
	})
	s.chores.Go(s.meter.work)
	s.chores.Go(s.keepBooks)
}

// take empties an account's counters into its sheet of the day.
func (m *meter) take(a *account) {
	in, out := &a.unstored[inward], &a.unstored[outward]
	used := proto.Usage{MessagesIn: in.messages.Swap(0), BytesIn: in.bytes.Swap(0), MessagesOut: out.messages.Swap(0), BytesOut: out.bytes.Swap(0)}
	id := a.record.Load().AccountID
	if used == (proto.Usage{}) || id == "" {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if today := proto.DayOf(m.service.mesh.Now().UnixNano()); today != m.day {
		// A day that a clock comes back to needs a sheet of its own.
		m.day, m.run = today, proto.RandomID()
		clear(m.traffic)
	}
	if m.traffic[id] == nil {
		m.traffic[id] = new(proto.Usage)
	}
	m.traffic[id].Add(&used)
	m.hold(ledger.NodeSubject(id, m.day, m.run), &ledger.Sheet{Tenant: a.name, Reading: proto.Reading{Days: []proto.DayUsage{{Day: m.day, Usage: *m.traffic[id]}}}})
}

// hold needs m.mu.
func (m *meter) hold(subject string, sheet *ledger.Sheet) {
	if len(m.unfiled) >= maxUnfiled && m.unfiled[subject] == nil {
		m.spill(subject, sheet)
		return
	}
	m.unfiled[subject] = sheet
}

func (m *meter) spill(subject string, sheet *ledger.Sheet) {
	m.service.log.Warn().Str("tenant", sheet.Tenant).Str("record", subject).Interface("days", sheet.Reading.Days).Msg("some usage may be missing from the ledger")
}

// flush never blocks. It has done called once all that was counted before is in the ledger, or cannot be for now.
func (m *meter) flush(done func(filed bool)) {
	m.mu.Lock()
	m.waiting = append(m.waiting, done)
	m.mu.Unlock()
	wake.Poke(m.wake)
}

// FlushUsage returns once what this node has counted is in the ledger, or after a second. The node keeps trying.
func (s *Service) FlushUsage(ctx context.Context) {
	m, tried := &s.meter, make(chan struct{})
	m.flush(func(bool) { close(tried) })
	ctx, cancel := context.WithTimeout(ctx, maxSheetWait)
	defer cancel()
	select {
	case <-tried:
	case <-ctx.Done():
		m.mu.Lock()
		defer m.mu.Unlock()
		m.stalled = len(m.unfiled) > 0
	}
}

func (m *meter) work() {
	ctx, tick := m.service.serving, time.NewTicker(meterInterval)
	defer tick.Stop()
	for ctx.Err() == nil {
		select {
		case <-m.wake:
		case <-tick.C:
		case <-ctx.Done():
		}
		m.round(ctx)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for subject, sheet := range m.unfiled {
		m.spill(subject, sheet)
	}
}

func (m *meter) round(ctx context.Context) {
	m.mu.Lock()
	waiting := m.waiting
	m.waiting = nil
	m.mu.Unlock()
	for _, a := range m.service.allAccounts() {
		m.take(a)
	}
	m.mu.Lock()
	sheets := maps.Clone(m.unfiled)
	m.mu.Unlock()

	filed := m.file(ctx, sheets)
	whole := len(filed) == len(sheets)
	m.mu.Lock()
	for _, subject := range filed {
		if m.unfiled[subject] == sheets[subject] {
			delete(m.unfiled, subject)
		}
	}
	m.stalled = !whole
	m.mu.Unlock()
	for _, done := range waiting {
		done(whole)
	}
}

// file returns the subjects of the sheets that are now stored.
func (m *meter) file(ctx context.Context, sheets map[string]*ledger.Sheet) (filed []string) {
	var messages []proto.Message
	for subject, sheet := range sheets {
		messages = append(messages, proto.Message{Subject: subject, Body: proto.Encode(sheet)})
	}
	for _, i := range m.service.storeInternally(ctx, ledger.Stream, messages) {
		filed = append(filed, messages[i].Subject)
	}
	return filed
}

// flushNodes returns the names of those that may still hold something.
func (s *Service) flushNodes(ctx context.Context) (silent []string) {
	ctx, cancel := context.WithTimeout(ctx, maxFlushWait)
	defer cancel()
	peers := s.meta.Peers()
	silent = make([]string, len(peers))
	var asking sync.WaitGroup
	for i, peer := range peers {
		asking.Go(func() {
			var filed bool
			if body, err := s.mesh.Call(ctx, peer.ID, flushService); err != nil || proto.DecodeTransient(body, &filed) != nil || !filed {
				silent[i] = peer.Name
			}
		})
	}
	asking.Wait()
	slices.Sort(silent)
	return slices.DeleteFunc(silent, func(name string) bool { return name == "" })
}

// meteredReads counts what a reader of a stream queue is handed, which no entry records.
type meteredReads struct {
	proto.QueueSink
	account *account
}

func (r meteredReads) Deliver(all []proto.QueueDelivery, consumed func()) {
	r.account.unstored[outward].add(len(all), sum(all, func(d *proto.QueueDelivery) int { return len(d.Body) }))
	r.QueueSink.Deliver(all, consumed)
}
