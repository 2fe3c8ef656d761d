package jetstream

import "sync/atomic"

// debts counts the answers that the engine has yet to give one client. Unlike a
// WaitGroup's, its wait can be given up.
type debts struct {
	count   atomic.Int64
	awaited atomic.Bool
	cleared chan struct{} // has room for one signal
}

func (d *debts) incur() { d.count.Add(1) }

func (d *debts) pay() {
	if d.count.Add(-1) == 0 && d.awaited.Load() {
		offer(d.cleared)
	}
}

// await returns when nothing is owed, or stop closes.
func (d *debts) await(stop <-chan struct{}) {
	d.awaited.Store(true)
	for d.count.Load() > 0 {
		select {
		case <-d.cleared:
		case <-stop:
			return
		}
	}
}
