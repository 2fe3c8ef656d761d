package main

import (
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/tests/harness"
)

var allSystems = []harness.System{harness.Flotilla, harness.NATS, harness.NATSSyncAlways}

// sizes are the settings that targets depend on.
type sizes struct {
	IdleStreams, RestartMessages int
	DelayedMessages, Bystanders  int
	OverloadWindow, PollWait     time.Duration
}

// targetSizes are the defaults. At other sizes, the targets are not judged.
var targetSizes = sizes{
	IdleStreams: 500, RestartMessages: 10_000_000, DelayedMessages: 1_000_000, Bystanders: 10_000,
	OverloadWindow: time.Minute, PollWait: longestWait,
}

// method is the settings that figures depend on, and so that the parts of a run must share.
type method struct {
	Duration, WarmUp time.Duration
	ViaFollower      bool
	sizes
	IdleSettle, IdleWindow time.Duration
}

type settings struct {
	method
	scenarios []scenario
	systems   []harness.System
	repeats   int
	dir       string

	save, chart string
	render      []string
}

// speedGroup stands, in a list of scenarios, for those that compare Flotilla's speed with nats-server's.
const speedGroup = "speed"

func parseSettings(args []string) (*settings, error) {
	s := &settings{}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	usual := slices.DeleteFunc(slices.Clone(allScenarios), func(sc scenario) bool { return sc.byName })
	scenarioList := flags.String("scenarios", strings.Join(names(usual), ","),
		"what to measure; also restart, restart-follower, overload, delayed and consumers. "+speedGroup+" stands for the comparison with nats-server")
	systemList := flags.String("systems", strings.Join(names(allSystems), ","), "the servers to measure")
	flags.DurationVar(&s.Duration, "duration", 2*time.Second, "the measured part of one run")
	flags.DurationVar(&s.WarmUp, "warm-up", 500*time.Millisecond, "load before the measured part")
	flags.IntVar(&s.repeats, "repeats", 5, "runs of each scenario on each system; idle, sqs-idle, restart and overload have one")
	flags.BoolVar(&s.ViaFollower, "via-follower", false, "connect clients to a follower's node instead of the leader's")
	flags.StringVar(&s.save, "save", "", "write every run's figures to this JSON `file`")
	flags.Func("render", "measure nothing, and report on these saved `files`, with commas between", func(list string) error {
		s.render = append(s.render, strings.Split(list, ",")...)
		return nil
	})
	flags.StringVar(&s.chart, "chart", "", "draw the comparison with nats-server in this SVG `file`")
	// The system's temporary directory is often in memory, where a sync is free.
	flags.StringVar(&s.dir, "dir", filepath.Join("bin", "bench-data"), "a directory on the disk to measure")
	flags.IntVar(&s.IdleStreams, "idle-streams", targetSizes.IdleStreams, "streams in the idle scenario")
	flags.DurationVar(&s.IdleSettle, "idle-settle", 10*time.Second, "quiet before idle CPU is measured")
	flags.DurationVar(&s.IdleWindow, "idle-window", 15*time.Second, "how long idle CPU is measured")
	flags.DurationVar(&s.PollWait, "poll-wait", targetSizes.PollWait, "the wait of a long poll in sqs-idle, and how long their CPU is measured")
	flags.IntVar(&s.RestartMessages, "restart-messages", targetSizes.RestartMessages, "messages at the second restart; the first has a tenth")
	flags.DurationVar(&s.OverloadWindow, "overload-window", targetSizes.OverloadWindow, "how long the overload lasts")
	flags.IntVar(&s.DelayedMessages, "delayed-messages", targetSizes.DelayedMessages, "messages that wait in the delayed scenario")
	flags.IntVar(&s.Bystanders, "consumers", targetSizes.Bystanders, "filtered consumers in the consumers scenario, and subjects in that and in delayed")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if s.Duration <= 0 || s.WarmUp <= 0 || s.repeats <= 0 || s.IdleStreams <= 0 || s.IdleWindow <= 0 {
		return nil, errors.New("-duration, -warm-up, -repeats, -idle-streams and -idle-window must be positive")
	}
	if s.RestartMessages < 2*restartGrowth || s.OverloadWindow <= 0 {
		return nil, fmt.Errorf("-restart-messages must be at least %d, and -overload-window positive", 2*restartGrowth)
	}
	if s.DelayedMessages <= 0 || s.Bystanders <= 0 {
		return nil, errors.New("-delayed-messages and -consumers must be positive")
	}
	if s.PollWait <= 0 || s.PollWait > longestWait || s.PollWait%time.Second != 0 {
		return nil, fmt.Errorf("-poll-wait must be whole seconds, from 1s to %v", longestWait)
	}
	if len(s.render) > 0 && s.save != "" {
		return nil, errors.New("-render measures nothing, so there is nothing to -save")
	}
	var scenarioErr, systemErr, dirErr error
	s.scenarios, scenarioErr = choose(allScenarios, expandSpeed(*scenarioList))
	s.systems, systemErr = choose(allSystems, *systemList)
	s.dir, dirErr = filepath.Abs(s.dir)
	return s, errors.Join(scenarioErr, systemErr, dirErr)
}

func expandSpeed(list string) string {
	words := strings.Split(list, ",")
	if i := slices.Index(words, speedGroup); i >= 0 {
		words = slices.Replace(words, i, i+1, names(speedScenarios)...)
	}
	return strings.Join(words, ",")
}

func names[T fmt.Stringer](items []T) []string {
	list := make([]string, len(items))
	for i, item := range items {
		list[i] = item.String()
	}
	return list
}

// choose returns the items that a comma-separated list names, in their own order.
func choose[T fmt.Stringer](items []T, list string) ([]T, error) {
	wanted, known := strings.Split(list, ","), names(items)
	for _, name := range wanted {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%q is not one of %s", name, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !slices.Contains(wanted, item.String()) }), nil
}
