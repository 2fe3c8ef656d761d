package cluster

import (
	"os"
	"testing"
)

// skipIfShort marks a test that `make test` runs only without the race detector. Some
// other test, here or in another package, should take nodes down the same paths.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("too long for -short")
	}
}

// skipIfRanShort marks a test that `make test` runs only with the race detector, if it has one.
func skipIfRanShort(t *testing.T) {
	t.Helper()
	if !testing.Short() && os.Getenv("TEST_RAN_SHORT") != "" {
		t.Skip("it has run with -short")
	}
}
