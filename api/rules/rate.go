package rules

import (
	"math"
	"sync/atomic"
	"time"
)

// Burst is how much of a rate that was not used can be made up for.
const Burst = time.Second

// Allowance is a token bucket that can be overdrawn, so that a message larger than a whole
// second's rate still passes, and what other nodes have spent can be booked late. It is
// kept as the time at which it is out of debt. The zero value is full.
type Allowance struct{ clear atomic.Int64 }

// maxDebt keeps the arithmetic from overflowing.
const maxDebt = 24 * time.Hour

// Spend does nothing with a rate of zero, which is no limit.
func (a *Allowance) Spend(amount, rate uint64, now time.Time) {
	if rate == 0 || amount == 0 {
		return
	}
	cost := int64(math.Ceil(min(float64(amount)/float64(rate)*float64(time.Second), float64(maxDebt))))
	at := now.UnixNano()
	for {
		was := a.clear.Load()
		if a.clear.CompareAndSwap(was, min(max(was, at-int64(Burst))+cost, at+int64(maxDebt))) {
			return
		}
	}
}

// Debt is how long it is until more may be spent.
func (a *Allowance) Debt(now time.Time) time.Duration {
	return time.Duration(max(a.clear.Load()-now.UnixNano(), 0))
}

// Forgive is for a new rate, which the old one's debt says nothing about.
func (a *Allowance) Forgive() { a.clear.Store(0) }

// Rate is a limit on messages and their bytes, each second. Zero is no limit.
type Rate struct{ Messages, Bytes uint64 }

// Flow is the allowances for one direction.
type Flow struct{ messages, bytes Allowance }

// Spend books an amount of traffic.
func (f *Flow) Spend(messages, bytes uint64, rate Rate, now time.Time) {
	f.messages.Spend(messages, rate.Messages, now)
	f.bytes.Spend(bytes, rate.Bytes, now)
}

// Debt is how long it is until more may pass.
func (f *Flow) Debt(now time.Time) time.Duration { return max(f.messages.Debt(now), f.bytes.Debt(now)) }

// Forgive is for a new rate.
func (f *Flow) Forgive() {
	f.messages.Forgive()
	f.bytes.Forgive()
}
