package jetstream

import (
	"container/list"
	"sync"
	"time"
)

const (
	// pullWindow is about how far a stream sends ahead of a pull's client.
	pullWindow = 4 << 20
	// throttlePause is about how long the messages of a released pull take to arrive.
	throttlePause = 10 * time.Millisecond
	// minDelayedBytes spares small parcels: each keeps a call open on a link until
	// it is consumed, and brings little after it.
	minDelayedBytes = 32 << 10
)

// throttle delays whatever would bring a tenant more deliveries, while the node has no
// room for them. It cannot stop what a stream may send already, which is up to
// pullWindow for each pull that the engine has.
type throttle struct {
	room func() (bytes int)

	mu      sync.Mutex
	queue   list.List // of *delay, oldest first
	delays  map[*pull]*delay
	ticking bool
}

// delay is what one pull waits to do.
type delay struct {
	pull   *pull
	steps  []func()
	place  *list.Element
	expiry *time.Timer
}

func newThrottle(room func() int) *throttle {
	return &throttle{room: room, delays: make(map[*pull]*delay)}
}

// admit runs step once there is room, or p is released. A positive patience
// releases it after that long.
func (t *throttle) admit(p *pull, patience time.Duration, step func()) {
	if t.room() > 0 || !t.postpone(p, patience, step) {
		step()
	}
}

func (t *throttle) postpone(p *pull, patience time.Duration, step func()) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p.abandoned.Load() {
		return false // its release may be past
	}
	d := t.delays[p]
	if d == nil {
		d = &delay{pull: p}
		d.place, t.delays[p] = t.queue.PushBack(d), d
		if patience > 0 {
			d.expiry = time.AfterFunc(patience, func() { t.release(p) })
		}
	}
	d.steps = append(d.steps, step)
	if !t.ticking {
		t.ticking = true
		time.AfterFunc(throttlePause, t.tick)
	}
	return true
}

// release runs p's delayed steps now. The caller holds no courier's lock.
func (t *throttle) release(p *pull) {
	t.mu.Lock()
	d := t.delays[p]
	if d == nil {
		t.mu.Unlock()
		return
	}
	delete(t.delays, p)
	t.queue.Remove(d.place)
	t.mu.Unlock()
	if d.expiry != nil {
		d.expiry.Stop()
	}
	for _, step := range d.steps {
		step()
	}
}

// tick releases only as many pulls as the room can take, or all would refill at once.
func (t *throttle) tick() {
	for _, p := range t.oldest(t.room()) {
		t.release(p)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ticking = t.queue.Len() > 0; t.ticking {
		time.AfterFunc(throttlePause, t.tick)
	}
}

func (t *throttle) oldest(room int) (pulls []*pull) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for e := t.queue.Front(); e != nil && room > 0; e, room = e.Next(), room-pullWindow {
		d, _ := e.Value.(*delay)
		pulls = append(pulls, d.pull)
	}
	return pulls
}
