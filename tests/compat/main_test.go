package compat

import (
	"flag"
	"os"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/tests/harness"
)

var (
	system  = harness.Flotilla
	cluster *harness.Cluster
)

func TestMain(m *testing.M) {
	if os.Getenv("TEST_COMPAT_SYSTEM") == "nats" {
		system = harness.NATS
	}
	outcome := harness.Run(func(t harness.T) {
		// These tests mostly wait, so more of them than there are cores can run.
		if err := flag.Set("test.parallel", "8"); err != nil {
			t.Fatalf("%v", err)
		}
		flag.Parse()
		cluster = harness.Start(t, harness.Options{InMemory: true, System: system})
		if m.Run() != 0 {
			t.Errorf("tests failed against %v", system)
		}
	})
	if outcome == harness.Failed {
		os.Exit(1)
	}
}

// onlyFlotilla skips a test of something that nats-server does differently.
func onlyFlotilla(t *testing.T) {
	t.Helper()
	if system != harness.Flotilla {
		t.Skip("nats-server differs here")
	}
}

// afterCreate lets nats-server's other nodes hear of a new stream or consumer,
// which gives no sign that they have. Flotilla's must know of it already.
func afterCreate() {
	if system != harness.Flotilla {
		time.Sleep(500 * time.Millisecond)
	}
}

// atOnce checks what must hold as soon as a write is acknowledged. nats-server's
// reads may lag, so it is given time.
func atOnce(t *testing.T, what string, condition func() error) {
	t.Helper()
	if system != harness.Flotilla {
		harness.Await(t, what, condition)
	} else if err := condition(); err != nil {
		t.Fatalf("%s: %v", what, err)
	}
}
