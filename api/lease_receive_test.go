package api

import (
	"testing"
	"time"
)

func TestLongPollsEndTogetherAndNeverEarly(t *testing.T) {
	start := time.Unix(1e9, 1)
	first, second := endOfWait(start, 20*time.Second), endOfWait(start.Add(300*time.Millisecond), 20*time.Second)
	if late := first.Sub(start) - 20*time.Second; !first.Equal(second) || late < 0 || late > 500*time.Millisecond {
		t.Errorf("they end at %v and %v", first, second)
	}
	if got := endOfWait(start, time.Second).Sub(start); got != time.Second {
		t.Errorf("a short wait lasts %v", got)
	}
}
