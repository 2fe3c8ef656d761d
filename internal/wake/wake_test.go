package wake

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func ready(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestASignalWakesOnlyThoseWhoWaitedBeforeIt(t *testing.T) {
	var s Signal
	s.Fire()
	first, second := s.Next(), s.Next()
	if ready(first) {
		t.Fatal("a signal that nobody awaited was kept")
	}
	s.Fire()
	if !ready(first) || !ready(second) || ready(s.Next()) {
		t.Fatal("a signal must wake both earlier waiters, and no later one")
	}
}

func TestDetachedWaitersAreTheCallersToWake(t *testing.T) {
	var s Signal
	early, detached, late := s.Next(), s.Detach(), s.Next()
	s.Fire()
	if ready(early) || !ready(late) {
		t.Fatal("a signal must wake only those who came after the detaching")
	}
	if close(detached); !ready(early) {
		t.Fatal("the detached channel is not the early waiter's")
	}
}

func TestPokesCountAsOne(t *testing.T) {
	c := make(chan struct{}, 1)
	Poke(c)
	Poke(c)
	if !ready(c) || ready(c) {
		t.Fatal("two pokes must leave one token")
	}
}

func TestSleepEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		began := time.Now()
		if !Sleep(ctx, time.Second) || Sleep(ctx, time.Hour) || time.Since(began) != time.Minute {
			t.Fatalf("only the first sleep must run out; both took %v", time.Since(began))
		}
	})
}
