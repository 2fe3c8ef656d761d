// Chaos puts clusters of real processes through seeded schedules of faults, under
// load, and checks what their clients were told. `make chaos` and `make soak` run it.
//
// A round is a few acts. An act is overlapping faults, after which the cluster must
// heal unaided, have identical replicas, and serve every client. Then the streams are
// read through each node, and the round's history is checked. A seed fixes the
// faults and their times, but not how processes interleave, so a failure may take
// several runs to recur.
//
// Package schedule decides the faults, workload runs the clients, and history is
// the checker.
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/tests/chaos/schedule"
	"github.com/flotillamq/flotilla/tests/harness"
)

// campaign is a run of the program.
type campaign struct {
	first    uint64
	seeds    uint64 // 0 for as many as time allows
	duration time.Duration
	jobs     int
	soak     bool
	verbose  bool

	began  time.Time
	builds builds
	totals *totals
	passed atomic.Int64 // rounds
	mu     sync.Mutex
	failed []uint64
}

func main() {
	c := &campaign{totals: newTotals()}
	flag.Uint64Var(&c.first, "seed", 1, "the first seed")
	flag.Uint64Var(&c.seeds, "seeds", 0, "how many seeds to run (default 1, or as many as -duration allows)")
	flag.DurationVar(&c.duration, "duration", 0, "start no seed or round after this long")
	flag.IntVar(&c.jobs, "jobs", 4, "how many seeds to run at once")
	flag.BoolVar(&c.soak, "soak", false, "run round after round of one seed, on one cluster")
	flag.BoolVar(&c.verbose, "v", false, "print the timeline of each round that passes")
	if flag.Parse(); flag.NArg() > 0 || c.jobs < 1 || c.soak && c.duration <= 0 {
		fmt.Fprintln(os.Stderr, "chaos takes only flags, at least one job, and a -duration with -soak")
		os.Exit(2)
	}
	if c.soak || c.seeds == 0 && c.duration == 0 {
		c.seeds = 1
	}
	if harness.Run(func(t harness.T) { c.builds = buildAll(t) }) != harness.Passed || !c.run() {
		os.Exit(1)
	}
}

func (c *campaign) run() (passed bool) {
	c.began = time.Now()
	var taken atomic.Uint64
	var jobs sync.WaitGroup
	for range c.jobs {
		jobs.Go(func() {
			for n := taken.Add(1); (c.seeds == 0 || n <= c.seeds) && c.hasTime(); n = taken.Add(1) {
				c.try(schedule.New(c.first + n - 1))
			}
		})
	}
	jobs.Wait()
	unit := "seeds"
	if c.soak {
		unit = "rounds"
	}
	fmt.Printf("\n%s\n%d %s passed in %v\n", c.totals, c.passed.Load(), unit, time.Since(c.began).Round(time.Second))
	if slices.Sort(c.failed); len(c.failed) > 0 {
		fmt.Printf("FAILED: seeds %v\n", c.failed)
	}
	return len(c.failed) == 0 && c.passed.Load() > 0
}

func (c *campaign) hasTime() bool { return c.duration == 0 || time.Since(c.began) < c.duration }

func (c *campaign) try(s schedule.Schedule) {
	var rounds int64
	outcome := harness.Run(func(t harness.T) {
		tr := startTrial(terse{t, s.Seed}, s, c.builds.suiting(s), c.totals)
		for rounds == 0 || c.soak && c.hasTime() && !t.Failed() {
			began := time.Now()
			tr.playRound()
			rounds++
			if c.verbose {
				fmt.Println(tr.record.thisRound())
			}
			fmt.Printf("seed %d, round %d: checked %d nodes in %.1fs\n", s.Seed, rounds, s.Nodes, time.Since(began).Seconds())
		}
	})
	if outcome == harness.Passed || c.soak {
		c.passed.Add(rounds)
	}
	if outcome != harness.Passed {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.failed = append(c.failed, s.Seed)
	}
}

// terse names the seed in each failure, and leaves the nodes' logs to their files.
type terse struct {
	harness.T
	seed uint64
}

func (terse) Logf(string, ...any) {}

func (t terse) Errorf(format string, args ...any) {
	t.T.Errorf("seed %d: %s", t.seed, fmt.Sprintf(format, args...))
}

func (t terse) Fatalf(format string, args ...any) {
	t.T.Fatalf("seed %d: %s", t.seed, fmt.Sprintf(format, args...))
}
