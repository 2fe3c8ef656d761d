package load

import (
	"fmt"
	"time"

	"github.com/flotillamq/flotilla/internal/wake"
)

const (
	// catchUp is how long a run at a fixed rate goes on past its duration, to send what was due.
	catchUp = 5 * time.Second
	// fineWait is the end of a wait, which is left to an alarm and cannot be interrupted.
	fineWait = 5 * time.Millisecond
)

// turns hands one client its share of a run's publishes.
type turns struct {
	*run
	batch int
	alarm alarm
}

// next waits until a publish is due, and returns when that was. It reports false if there are no more.
func (t *turns) next() (due time.Time, ok bool) {
	before, now := int(t.claimed.Add(int64(t.batch)))-t.batch, time.Now()
	if t.starting.Err() != nil || t.Messages > 0 && before >= t.Messages {
		return due, false
	}
	if t.Rate == 0 {
		return now, before == 0 || t.within(now, 0)
	}
	if due = t.began.Add(t.dueAfter(before)); !t.within(due, 0) || !t.within(now, catchUp) {
		return due, false
	}
	return due, t.await(due)
}

func (t *turns) within(moment time.Time, grace time.Duration) bool {
	return t.Duration == 0 || moment.Sub(t.began)-grace < t.Duration
}

// await reports false if the run is stopped first.
func (t *turns) await(due time.Time) bool {
	if coarse := time.Until(due) - fineWait; coarse > 0 {
		if !wake.Sleep(t.starting, coarse) {
			return false
		}
	}
	if fine := time.Until(due); fine > 0 {
		if err := t.alarm.sleep(fine); err != nil {
			t.stop(fmt.Errorf("wait for the next message's turn: %w", err))
			return false
		}
	}
	return true
}
