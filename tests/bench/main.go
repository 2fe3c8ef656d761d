// Bench measures Flotilla beside nats-server, and judges it against its targets.
//
// Invariants:
//   - One load generator drives every system, and no scenario knows which.
//     Only the queue, SQS and noisy scenarios have others, for Flotilla's other ports.
//   - Each run has a new cluster, on the same disk, with nothing else running.
//     Systems take turns, so that drift in the machine falls on all.
//   - A run counts only if the stream holds what was acknowledged.
//
// The report goes to standard output as Markdown, and progress to standard
// error. The exit status is 1 if a target was missed or a run failed.
//
// It is not for import outside Flotilla, and may change in any release.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/flotillamq/flotilla/tests/harness"
)

func main() {
	s, err := parseSettings(os.Args[1:])
	if err == nil {
		err = benchmark(s)
	}
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func benchmark(s *settings) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	setup, err := prepare(s)
	if err != nil {
		return err
	}
	r := newResults(s.systems)
	failures := 0
	for _, sc := range s.scenarios {
		for repeat := range sc.runs(s) {
			for _, system := range inTurn(s.systems, repeat) {
				if ctx.Err() != nil {
					return errors.New("interrupted")
				}
				if sc.suits(system) && !runOnce(ctx, s, sc, system, r) {
					failures++
				}
			}
		}
	}
	verdicts, missed := r.judge(s.sizes)
	fmt.Print(setup, "\n", r.table(s.scenarios), "\n", verdicts)
	if missed > 0 || failures > 0 {
		return fmt.Errorf("targets missed: %d; runs failed: %d", missed, failures)
	}
	return nil
}

// prepare finds the programs before anything is measured, and describes the setup.
func prepare(s *settings) (setup string, err error) {
	if harness.Run(func(t harness.T) { setup = describePrograms(t, s.systems) }) != harness.Passed {
		return "", errors.New("a server to measure is missing")
	}
	if err := os.MkdirAll(s.dir, 0o750); err != nil {
		return "", err
	}
	// The harness puts clusters under TMPDIR.
	return describeMachine(s.dir) + setup + s.describe(), os.Setenv("TMPDIR", s.dir)
}

// inTurn rotates systems, so that none always runs first.
func inTurn(systems []harness.System, repeat int) []harness.System {
	first := repeat % len(systems)
	return slices.Concat(systems[first:], systems[:first])
}

func runOnce(ctx context.Context, s *settings, sc scenario, system harness.System, r *results) (ok bool) {
	syscall.Sync() // so that no run pays for the unsynced writes of the one before
	runtime.GC()
	began := time.Now()
	var values []float64
	outcome := harness.Run(func(t harness.T) {
		values = sc.measure(&trial{T: t, ctx: ctx, settings: s, cluster: harness.Start(t, harness.Options{System: system, Size: sc.nodes})})
	})
	shown := []string{"FAILED"}
	if ok = outcome == harness.Passed; ok {
		shown = nil
		for i, m := range sc.metrics {
			r.add(m, system, values[i])
			shown = append(shown, m.unit.format(values[i]))
		}
	}
	fmt.Fprintf(os.Stderr, "%-16s %-10s %-24s (%.1f s)\n", sc.name, system, strings.Join(shown, ", "), time.Since(began).Seconds())
	return ok
}
