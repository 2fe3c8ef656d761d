package load

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// alarm sleeps to within microseconds. On Linux an idle Go process wakes from time.Sleep up
// to a millisecond late, which at a fixed rate would count as the server's latency.
// The zero value is ready for use.
type alarm struct {
	fd    int
	timer *os.File // of fd; a read parks the goroutine, and holds no thread
}

// sleep needs a positive time: zero would disarm the timer.
func (a *alarm) sleep(d time.Duration) (err error) {
	if a.timer == nil {
		if a.fd, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC); err != nil {
			return err
		}
		a.timer = os.NewFile(uintptr(a.fd), "timer")
	}
	if err := unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil); err != nil {
		return err
	}
	var expirations [8]byte
	_, err = a.timer.Read(expirations[:])
	return err
}

func (a *alarm) close() {
	if a.timer != nil {
		a.timer.Close()
	}
}
