package auth

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
)

// secretHash is of "secret", made with Python's hashlib.
const secretHash = "pbkdf2-sha256$10000$MDEyMzQ1Njc4OWFiY2RlZg==$6umsHhz0yhb+YIJ/FUgCrsOB+tK+gGdB+tvI2KPIHns="

func TestAuthenticate(t *testing.T) {
	users := NewUsers(map[string]string{"hashed": secretHash, "plain": "text", "blank": ""})
	for _, c := range []struct {
		name, password string
		want           error
	}{
		{"hashed", "wrong", errDenied}, {"hashed", "wrong", errDenied}, {"hashed", secretHash, errDenied},
		{"hashed", "secret", nil}, {"hashed", "secret", nil}, {"hashed", "Secret", errDenied},
		{"plain", "text", nil}, {"Plain", "text", errDenied}, {"blank", "", errDenied},
		{"plain", "secret", errDenied}, {"nobody", "secret", errDenied}, // one user's password admits nobody else
	} {
		if err := users.Authenticate(c.name, c.password); !errors.Is(err, c.want) {
			t.Errorf("%s with %q: got %v, want %v", c.name, c.password, err, c.want)
		}
	}
	if (*Users)(nil).Authenticate("plain", "text") == nil {
		t.Error("nil admits a user")
	}
}

func TestEveryFailureCostsTheSame(t *testing.T) {
	users := NewUsers(map[string]string{
		"cheap": secretHash, "costly": strings.Replace(secretHash, "10000", "30000", 1), "plain": "text",
		"long": "pbkdf2-sha256$20000$MDEyMzQ1Njc4OWFiY2RlZg==$" + strings.Repeat("A", 64), // two blocks
	})
	for _, name := range []string{"cheap", "costly", "long", "plain", "nobody"} {
		rounds := 0
		users.matches = func(h *hash, _ string) bool {
			rounds += h.rounds()
			return false
		}
		if users.Authenticate(name, "wrong") == nil || rounds != 40_000 {
			t.Errorf("%s was admitted, or refused after %d rounds", name, rounds)
		}
	}
}

func TestALoginWaitsItsTurnButNotForever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		users := NewUsers(map[string]string{"a": "b"})
		for range cap(users.turns) {
			users.turns <- struct{}{}
		}
		if err := users.Authenticate("a", "b"); !errors.Is(err, errBusy) {
			t.Errorf("with no turn free: %v", err)
		}
		<-users.turns
		if err := users.Authenticate("a", "b"); err != nil {
			t.Errorf("with one free: %v", err)
		}
	})
}

func TestCheckHash(t *testing.T) {
	parts := strings.Split(secretHash, "$")
	for stored, want := range map[string]string{
		"secret":         "not of the form",
		secretHash + "$": "four parts",
		strings.Replace(secretHash, "10000", "9999", 1):  "iterations",
		strings.Replace(secretHash, parts[2], "YWJj", 1): "at least 16 bytes",
		strings.Replace(secretHash, parts[3], "YWJj", 1): "at least 16 bytes",
	} {
		if err := CheckHash(stored); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", stored, err, want)
		}
	}
}
