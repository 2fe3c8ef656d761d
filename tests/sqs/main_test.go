package sqs

import (
	"flag"
	"os"
	"testing"

	"github.com/flotillamq/flotilla/tests/harness"
)

// cluster is shared by all tests that stop no node. It has the default settings.
var cluster *harness.Cluster

func TestMain(m *testing.M) {
	outcome := harness.Run(func(t harness.T) {
		flag.Parse()
		// These tests mostly wait, so more of them than there are cores can run.
		if err := flag.Set("test.parallel", "12"); err != nil {
			t.Fatalf("%v", err)
		}
		cluster = harness.Start(t, harness.Options{InMemory: true})
		if m.Run() != 0 {
			t.Errorf("tests failed")
		}
	})
	if outcome == harness.Failed {
		os.Exit(1)
	}
}
