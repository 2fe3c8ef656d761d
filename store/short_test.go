package store

import "testing"

// skipIfShort marks a long test in which nothing is shared between goroutines.
// `make test` runs it only without the race detector.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("too long for -short")
	}
}
