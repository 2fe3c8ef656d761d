package bus

// lookout waits for one topic's subscribers to come and go.
type lookout struct{ changed func() }

// HasSubscriber reports whether any node has a subscription with that very
// pattern, in that queue group or, if queue is empty, in none.
func (b *Bus) HasSubscriber(tenant, pattern, queue string) bool {
	t := topic{tenant, pattern, queue}
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, p := range b.peers {
		if l := p.listeners[t]; l != nil && l.weight() > 0 {
			return true
		}
	}
	return b.interest[t] > 0
}

// WatchSubscribers has changed called whenever HasSubscriber's answer may have
// changed, until cancel returns. changed must neither block nor use the bus.
func (b *Bus) WatchSubscribers(tenant, pattern, queue string, changed func()) (cancel func()) {
	t, l := topic{tenant, pattern, queue}, &lookout{changed}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lookouts[t] == nil {
		b.lookouts[t] = make(map[*lookout]struct{}, 1)
	}
	b.lookouts[t][l] = struct{}{}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if delete(b.lookouts[t], l); len(b.lookouts[t]) == 0 {
			delete(b.lookouts, t)
		}
	}
}

// alert needs b.mu.
func (b *Bus) alert(t topic) {
	for l := range b.lookouts[t] {
		l.changed()
	}
}
