package client

import (
	"time"

	"github.com/flotillamq/flotilla/proto/queuewire"
)

// numbers puts settings into the protocol's fields, where zero is left out. It keeps
// the first error, so that its user needs to look only once.
type numbers struct{ err error }

func count[T int32 | int64](n *numbers, name string, value int64) queuewire.Optional[T] {
	if n.err == nil && (value < 0 || int64(T(value)) != value) {
		n.err = badRequest("%s is negative or too large", name)
	}
	return queuewire.Optional[T]{Value: T(value), Valid: value != 0}
}

// millis rounds up, since a time of zero means something else.
func millis[T int32 | int64](n *numbers, name string, d time.Duration) queuewire.Optional[T] {
	ms := d.Milliseconds()
	if rest := d % time.Millisecond; rest > 0 {
		ms++
	} else if rest < 0 {
		ms--
	}
	return count[T](n, name, ms)
}
