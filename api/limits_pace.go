package api

import (
	"slices"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/api/traffic"
	"github.com/flotillamq/flotilla/proto"
)

// pacer hands deliveries on no faster than the outward rates allow, and keeps them in order
// with whatever else their sink is told. What it holds is bounded by the stream's window,
// since it has not consumed that.
type pacer struct {
	rates   spender
	traffic *traffic.Meter

	mu      sync.Mutex
	held    []step
	timer   *time.Timer // set while any are held
	hurried bool
}

// step is a run of deliveries, or with none a notice.
type step struct {
	next, count int
	size        func(i int) int
	send        func(from, to int)
	giveBack    func(from int) // only a queue's deliveries have it
}

func (s *step) bytes(from, to int) (total int) {
	for i := from; i < to; i++ {
		total += s.size(i)
	}
	return total
}

func (p *pacer) add(s step) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held = append(p.held, s); p.timer == nil {
		p.advance()
	}
}

func (p *pacer) tell(notice func()) { p.add(step{send: func(int, int) { notice() }}) }

// advance needs p.mu.
func (p *pacer) advance() {
	for len(p.held) > 0 {
		s := &p.held[0]
		from, limited := s.next, p.rates.limited(outward)
		if !limited {
			s.next = s.count
		}
		for ; s.next < s.count && (p.hurried || p.rates.debt(outward) == 0); s.next++ {
			p.rates.spend(outward, 1, s.size(s.next))
		}
		if s.next > from || s.count == 0 {
			p.traffic.Delivered(s.next-from, s.bytes(from, s.next))
			s.send(from, s.next)
		}
		if s.next < s.count {
			p.traffic.RateLimited()
			p.timer = time.AfterFunc(rateWait(p.rates.debt(outward)), p.resume)
			return
		}
		p.held = slices.Delete(p.held, 0, 1)
	}
}

func (p *pacer) resume() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = nil
	p.advance()
}

// hurry hands on what is held at once, on credit, and from then on holds nothing.
func (p *pacer) hurry() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hurried = true
	p.advance()
}

// withdraw hands on the notices that are held, and returns the deliveries.
func (p *pacer) withdraw() (runs []step) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.held {
		if s.count == 0 {
			s.send(0, 0)
		} else {
			runs = append(runs, s)
		}
	}
	p.held = nil
	return runs
}

func nothing() {}

// ifLast keeps a parcel from counting as consumed before its last part is.
func ifLast(last bool, consumed func()) func() {
	if last {
		return consumed
	}
	return nothing
}

// pacedPull is a PullSink.
type pacedPull struct {
	pacer
	sink proto.PullSink
}

// pullAtPace loses nothing to a cancellation: what is held may need no acknowledgement.
func (t *Tenant) pullAtPace(rates spender, meter *traffic.Meter, stream string, pull proto.Pull, sink proto.PullSink) (cancel func()) {
	paced := &pacedPull{pacer{rates: rates, traffic: meter}, sink}
	stop := t.pull(stream, pull, paced)
	return func() {
		stop()
		if rates.limited(outward) {
			go paced.hurry() // the sink itself may be the caller
		}
	}
}

func (p *pacedPull) Deliver(parcel *proto.Parcel, consumed func()) {
	all := parcel.Deliveries
	p.add(step{
		count: len(all),
		size:  func(i int) int { return len(all[i].Message.Header) + len(all[i].Message.Body) },
		send: func(from, to int) {
			part := parcel
			if to-from < len(all) {
				part = &proto.Parcel{Pull: parcel.Pull, Deliveries: all[from:to:to]}
			}
			p.sink.Deliver(part, ifLast(to == len(all), consumed))
		},
	})
}

func (p *pacedPull) End(end proto.PullEnd) { p.tell(func() { p.sink.End(end) }) }

// pacedQueue is a QueueSink, and the subscription that feeds it.
type pacedQueue struct {
	pacer
	proto.QueueSubscription
	sink   proto.QueueSink
	tenant *Tenant
}

func newPacedQueue(s *Session, sink proto.QueueSink) *pacedQueue {
	return &pacedQueue{pacer: pacer{rates: s, traffic: s.traffic}, sink: sink, tenant: s.tenant}
}

func (p *pacedQueue) Deliver(all []proto.QueueDelivery, consumed func()) {
	p.add(step{
		count: len(all),
		size:  func(i int) int { return len(all[i].Body) },
		send:  func(from, to int) { p.sink.Deliver(all[from:to:to], ifLast(to == len(all), consumed)) },
		giveBack: func(from int) {
			for _, d := range all[from:] {
				unread := proto.Settlement{Handle: d.Handle, Kind: proto.Return, Check: proto.IfCurrent}
				p.tenant.Settle(p.tenant.service.serving, unread, func(error) {}) // else closing gives it back
			}
			consumed()
		},
	})
}

func (p *pacedQueue) Led(node string)      { p.tell(func() { p.sink.Led(node) }) }
func (p *pacedQueue) End(err *proto.Error) { p.tell(func() { p.sink.End(err) }) }

// SetPrefetch gives back what is held when deliveries stop. Were that handed on, a client could
// pass its rates by stopping and starting. Like any verdict, this may wait for back-pressure.
func (p *pacedQueue) SetPrefetch(prefetch int) {
	if p.QueueSubscription.SetPrefetch(prefetch); prefetch == 0 {
		for _, run := range p.withdraw() {
			run.giveBack(run.next)
		}
	}
}

// Close drops what is held, which the queue takes back.
func (p *pacedQueue) Close() {
	p.QueueSubscription.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held = nil
}
