// Bench measures Flotilla beside nats-server, and judges it against its targets.
//
// Invariants:
//   - One load generator, that of "flotilla bench", drives every system, and no scenario
//     knows which. Only core messages, faults and floods have clients of their own.
//   - Each run has a new cluster, on the same disk, with nothing else running.
//     Systems take turns, so that drift in the machine falls on all.
//   - A run counts only if the stream holds what was acknowledged.
//
// The report goes to standard output as Markdown, and progress to standard
// error. The exit status is 1 if a target was missed or a run failed.
//
// The comparison with nats-server alone is -scenarios speed. A long run can be made in parts:
//
//	make bench ARGS='-scenarios speed -save a.json'
//	make bench ARGS='-scenarios queue,sqs-send -save b.json'
//	make bench ARGS='-render a.json,b.json -chart speed.svg'
//
// It is not for import outside Flotilla, and may change in any release.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/lab"
)

func main() {
	s, err := parseSettings(os.Args[1:])
	if err == nil {
		err = run(s)
	}
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(s *settings) (err error) {
	var r *results
	if len(s.render) > 0 {
		r, err = readResults(s.render)
	} else {
		r, err = benchmark(s)
	}
	if err != nil {
		return err
	}
	report, missed := r.report()
	fmt.Print(report)
	if s.chart != "" {
		svg, err := r.chart()
		if err != nil {
			return err
		}
		if err := os.WriteFile(s.chart, []byte(svg), 0o644); err != nil {
			return err
		}
	}
	if missed > 0 || len(r.Failed) > 0 {
		return fmt.Errorf("targets missed: %d; runs failed: %d", missed, len(r.Failed))
	}
	return nil
}

// benchmark saves the results as it goes, so that an interruption loses only the scenario at hand.
func benchmark(s *settings) (*results, error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	r := newResults(s.method)
	if err := prepare(s, r); err != nil {
		return nil, err
	}
	began := time.Now()
	for _, sc := range s.scenarios {
		if err := probeDisk(s.dir, r); err != nil {
			return nil, fmt.Errorf("measure the disk: %w", err)
		}
		for repeat := range sc.runs(s) {
			for _, system := range inTurn(sc.among(s.systems), repeat) {
				if runOnce(ctx, s, sc, system, r); ctx.Err() != nil {
					return nil, errors.New("interrupted")
				}
			}
		}
		r.Took = time.Since(began)
		if err := r.save(s.save); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// prepare finds the programs and tries the file of results before anything is measured, and describes the setup.
func prepare(s *settings, r *results) error {
	var programs string
	if harness.Run(func(t harness.T) { programs = describePrograms(t, s.systems) }) != harness.Passed {
		return errors.New("a server to measure is missing")
	}
	if err := lab.UseDisk(s.dir); err != nil {
		return err
	}
	r.Setup = []string{harness.DescribeMachine(s.dir), programs}
	return r.save(s.save)
}

// describePrograms also builds or finds each of them.
func describePrograms(t harness.T, systems []harness.System) string {
	programs := []string{runtime.Version(), "nats.go v" + nats.Version}
	if slices.Contains(systems, harness.Flotilla) {
		harness.Binary(t)
	}
	if slices.ContainsFunc(systems, func(s harness.System) bool { return s != harness.Flotilla }) {
		version, err := exec.Command(harness.Tool(t, "nats-server"), "--version").Output()
		if err != nil {
			t.Fatalf("ask nats-server for its version: %v", err)
		}
		programs = append(programs, strings.Replace(strings.TrimSpace(string(version)), ":", "", 1))
	}
	return "- Software: " + strings.Join(programs, ", ") + ".\n"
}

// inTurn rotates systems, so that none always runs first.
func inTurn(systems []harness.System, repeat int) []harness.System {
	first := repeat % max(1, len(systems))
	return slices.Concat(systems[first:], systems[:first])
}

func runOnce(ctx context.Context, s *settings, sc scenario, system harness.System, r *results) {
	syscall.Sync() // so that no run pays for the unsynced writes of the one before
	runtime.GC()
	began := time.Now()
	var values []float64
	outcome := harness.Run(func(t harness.T) {
		cluster := harness.Start(t, harness.Options{System: system, Size: sc.nodes})
		values = sc.measure(&trial{lab.Trial{T: t, Ctx: ctx, Cluster: cluster}, s})
	})
	var shown, costs []string
	if outcome == harness.Passed {
		for i, m := range sc.metrics {
			r.add(m, system.String(), values[i])
			switch m.section {
			case mainSection:
				shown = append(shown, m.unit.Format(values[i]))
			case cpuSection, writtenSection:
				costs = append(costs, fmt.Sprintf("  %s %s", m.section, m.unit.Format(values[i])))
			}
		}
	} else {
		shown, r.Failed = []string{"FAILED"}, append(r.Failed, fmt.Sprintf("%s on %s", sc, system))
	}
	fmt.Fprintf(os.Stderr, "%-16s %-10s %-24s (%.1f s)%s\n", sc.name, system, strings.Join(shown, ", "), time.Since(began).Seconds(), strings.Join(costs, ""))
}
