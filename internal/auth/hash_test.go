package auth

import (
	"strings"
	"testing"
)

func TestCheckHash(t *testing.T) {
	const secretHash = "pbkdf2-sha256$10000$MDEyMzQ1Njc4OWFiY2RlZg==$6umsHhz0yhb+YIJ/FUgCrsOB+tK+gGdB+tvI2KPIHns="
	if h, err := parseHash(secretHash); err != nil || !h.matches("secret") {
		t.Errorf("a hash from Python's hashlib does not match its password: %v", err)
	}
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
