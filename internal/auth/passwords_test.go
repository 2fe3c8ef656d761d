package auth

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/bcrypt"
)

func TestPasswordsOfEveryKind(t *testing.T) {
	p := NewPasswords()
	own, err := p.Hash(t.Context(), "sesame")
	if err != nil || CheckHash(own) != nil {
		t.Fatalf("got %q, %v", own, err)
	}
	foreign, err := bcrypt.GenerateFromPassword([]byte("sesame"), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		stored, given string
		want          bool
	}{
		{string(foreign), "sesame", true}, {string(foreign), string(foreign), false},
		{own, "sesame", true}, {own, "sesame", true}, {own, own, false},
		{"sesame", "sesame", true}, {"sesame", "sesam", false}, {"", "", false},
	} {
		if got, err := p.Check(t.Context(), c.stored, c.given); got != c.want || err != nil {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}

func TestAKnownPasswordNeedsNoTurn(t *testing.T) {
	p := NewPasswords()
	p.remember("$hash", digestOf("sesame"))
	for range cap(p.turns) {
		p.turns <- struct{}{}
	}
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if right, err := p.Check(gone, "$hash", "sesame"); !right || err != nil {
		t.Errorf("got %v, %v", right, err)
	}
	if _, err := p.Check(gone, "$hash", "guess"); !errors.Is(err, errBusy) {
		t.Errorf("got %v, want it busy", err)
	}
}

func TestTheBrakeSlowsOnlyThoseWhoFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Brake
		took := func(do func()) time.Duration {
			began := time.Now()
			do()
			return time.Since(began)
		}
		fail := func() { b.Fail(t.Context(), "guesser") }
		if first, second := took(fail), took(fail); first != firstPenalty || second != 2*firstPenalty {
			t.Errorf("the penalties were %v and %v", first, second)
		}
		for range 10 {
			fail()
		}
		booked := 0
		for _, ok := b.book("guesser", time.Now()); ok; _, ok = b.book("guesser", time.Now()) {
			booked++
		}
		if want := 1 + int(maxTurnWait/maxPenalty); booked != want {
			t.Errorf("%d attempts at once got a turn, want %d", booked, want)
		}
		if wait, ok := b.book("another", time.Now()); wait != 0 || !ok {
			t.Errorf("another waits %v", wait)
		}
		time.Sleep(forgiveAfter)
		if got := took(fail); got != firstPenalty {
			t.Errorf("after a pause, the penalty is %v", got)
		}
	})
}
