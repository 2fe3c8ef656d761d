//go:build !linux

package load

import "time"

// alarm is as precise as the runtime's timers.
type alarm struct{}

func (*alarm) sleep(d time.Duration) error {
	time.Sleep(d)
	return nil
}

func (*alarm) close() {}
