// Scale measures Flotilla at a usual size and at ten times it, to find what grows
// faster than the work.
//
// Invariants:
//   - Each size has a new cluster of real processes, with the default settings.
//   - A run counts only if the streams hold what was acknowledged.
//
// The arguments name the scenarios to run, or none for all. The report goes to standard
// output as Markdown, and progress to standard error. The exit status is 1 if a figure
// passed its limit or a run failed.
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
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/lab"
)

// scenario loads a cluster at each of its sizes in turn.
type scenario struct {
	name    string // of what it counts
	sizes   []int
	measure func(*trial)
}

var allScenarios = []scenario{
	{"streams", []int{500, 5_000}, streams},
	{"consumers", []int{1_000, 10_000}, consumers},
	{"subjects", []int{100_000, 1_000_000}, subjects},
	{"connections", []int{1_000, 10_000}, connections},
	{"backlog", []int{1_000_000, 10_000_000}, backlog},
	{"nodes", []int{3, 5, 9}, nodes},
}

func main() {
	dir := flag.String("dir", filepath.Join("bin", "scale-data"), "a directory on the disk to measure")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "Usage: scale [-dir DIR] [SCENARIO[=SIZE,...]]...\nScenarios: %s\n", scenarioNames())
		flag.PrintDefaults()
	}
	flag.Parse()
	scenarios, err := choose(flag.Args())
	if err == nil {
		err = measure(scenarios, *dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "scale:", err)
		os.Exit(1)
	}
}

func scenarioNames() string {
	var names []string
	for _, sc := range allScenarios {
		names = append(names, sc.name)
	}
	return strings.Join(names, ", ")
}

// choose reads arguments such as "subjects" and "streams=100,1000".
func choose(args []string) (chosen []scenario, err error) {
	if len(args) == 0 {
		return allScenarios, nil
	}
	for _, arg := range args {
		name, sizes, resized := strings.Cut(arg, "=")
		i := slices.IndexFunc(allScenarios, func(sc scenario) bool { return sc.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no scenario %q; choose among %s", name, scenarioNames())
		}
		sc := allScenarios[i]
		if resized {
			if sc.sizes, err = parseSizes(sizes); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
		chosen = append(chosen, sc)
	}
	return chosen, nil
}

func parseSizes(list string) (sizes []int, err error) {
	for text := range strings.SplitSeq(list, ",") {
		size, err := strconv.Atoi(text)
		if err != nil || size < replicas {
			return nil, fmt.Errorf("a size must be a whole number from %d up, not %q", replicas, text)
		}
		sizes = append(sizes, size)
	}
	return sizes, nil
}

func measure(scenarios []scenario, dir string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if err := lab.UseDisk(dir); err != nil {
		return err
	}
	fmt.Print(harness.DescribeMachine(dir))
	var problems []error
	for _, sc := range scenarios {
		results := newTable(sc)
		for _, size := range sc.sizes {
			if ctx.Err() != nil {
				return errors.New("interrupted")
			}
			if !runOnce(ctx, sc, size, results) {
				problems = append(problems, fmt.Errorf("%s at %s: the run failed", sc.name, lab.WithCommas(size)))
			}
		}
		fmt.Print("\n", results)
		problems = append(problems, results.misses()...)
	}
	return errors.Join(problems...)
}

func runOnce(ctx context.Context, sc scenario, size int, results *table) (ok bool) {
	syscall.Sync() // so that no run pays for the unsynced writes of the one before
	debug.FreeOSMemory()
	outcome := harness.Run(func(t harness.T) {
		harness.Binary(t)
		sc.measure(&trial{Trial: lab.Trial{T: t, Ctx: ctx}, size: size, results: results})
	})
	if outcome != harness.Passed {
		results.discard(size)
	}
	return outcome == harness.Passed
}
