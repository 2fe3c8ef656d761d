package state_test

import "testing"

// skipIfShort marks a long test that has only one goroutine.
// `make test` runs it only without the race detector.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("too long for -short")
	}
}
