package cluster

import "testing"

// skipIfShort marks a test that `make test` runs only without the race detector. Some
// unmarked test, here or in another package, should take nodes down the same paths.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("too long for -short")
	}
}
