package beat

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestTicksFallOnMultiplesAndAreNotMadeUpFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now() // a whole second
		time.Sleep(30 * time.Millisecond)
		ctx, cancel := context.WithTimeout(t.Context(), 600*time.Millisecond)
		defer cancel()
		var ticks []int64
		Every(ctx, 100*time.Millisecond, func() {
			if ticks = append(ticks, time.Since(start).Milliseconds()); len(ticks) == 2 {
				time.Sleep(250 * time.Millisecond)
			}
		})
		if want := []int64{100, 200, 500, 600}; !slices.Equal(ticks, want) {
			t.Errorf("got %v, want %v", ticks, want)
		}
	})
}

func TestUntilIsNeverZero(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		onTick := Until(100 * time.Millisecond)
		time.Sleep(30 * time.Millisecond)
		if between := Until(100 * time.Millisecond); onTick != 100*time.Millisecond || between != 70*time.Millisecond {
			t.Errorf("got %v on a tick, and %v between two", onTick, between)
		}
	})
}
