package harness

import (
	"errors"
	"time"
)

// Patience bounds every wait. It is far longer than anything should take, so
// that a busy machine fails no test.
const Patience = 60 * time.Second

const (
	shortestPoll = 5 * time.Millisecond
	longestPoll  = 100 * time.Millisecond
)

// hopelessError marks a condition that can no longer come true.
type hopelessError struct{ error }

// Await polls until condition returns nil. After Patience it fails t, with
// what it was waiting for and the condition's last error.
func Await(t T, what string, condition func() error) {
	t.Helper()
	AwaitWithin(t, Patience, what, condition)
}

// AwaitWithin is Await for a condition that takes long by design.
func AwaitWithin(t T, limit time.Duration, what string, condition func() error) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for pause := shortestPoll; ; pause = min(2*pause, longestPoll) {
		err := condition()
		if err == nil {
			return
		}
		if errors.As(err, &hopelessError{}) || time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(pause)
	}
}
