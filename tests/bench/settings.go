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
	idleStreams, restartMessages int
	delayedMessages, bystanders  int
	overloadWindow, pollWait     time.Duration
}

// targetSizes are the defaults. At other sizes, the targets are not judged.
var targetSizes = sizes{
	idleStreams: 500, restartMessages: 10_000_000, delayedMessages: 1_000_000, bystanders: 10_000,
	overloadWindow: time.Minute, pollWait: longestWait,
}

type settings struct {
	scenarios        []scenario
	systems          []harness.System
	duration, warmUp time.Duration
	repeats          int
	viaFollower      bool
	dir              string

	sizes
	idleSettle, idleWindow time.Duration
}

func parseSettings(args []string) (*settings, error) {
	s := &settings{}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	usual := slices.DeleteFunc(slices.Clone(allScenarios), func(sc scenario) bool { return sc.byName })
	scenarioList := flags.String("scenarios", strings.Join(names(usual), ","), "what to measure; also restart, restart-follower, overload, delayed and consumers")
	systemList := flags.String("systems", strings.Join(names(allSystems), ","), "the servers to measure")
	flags.DurationVar(&s.duration, "duration", 2*time.Second, "the measured part of one run")
	flags.DurationVar(&s.warmUp, "warm-up", 500*time.Millisecond, "load before the measured part")
	flags.IntVar(&s.repeats, "repeats", 3, "runs of each scenario on each system; idle, sqs-idle, restart and overload have one")
	flags.BoolVar(&s.viaFollower, "via-follower", false, "connect clients to a follower's node instead of the leader's")
	// The system's temporary directory is often in memory, where a sync is free.
	flags.StringVar(&s.dir, "dir", filepath.Join("bin", "bench-data"), "a directory on the disk to measure")
	flags.IntVar(&s.idleStreams, "idle-streams", targetSizes.idleStreams, "streams in the idle scenario")
	flags.DurationVar(&s.idleSettle, "idle-settle", 10*time.Second, "quiet before idle CPU is measured")
	flags.DurationVar(&s.idleWindow, "idle-window", 15*time.Second, "how long idle CPU is measured")
	flags.DurationVar(&s.pollWait, "poll-wait", targetSizes.pollWait, "the wait of a long poll in sqs-idle, and how long their CPU is measured")
	flags.IntVar(&s.restartMessages, "restart-messages", targetSizes.restartMessages, "messages at the second restart; the first has a tenth")
	flags.DurationVar(&s.overloadWindow, "overload-window", targetSizes.overloadWindow, "how long the overload lasts")
	flags.IntVar(&s.delayedMessages, "delayed-messages", targetSizes.delayedMessages, "messages that wait in the delayed scenario")
	flags.IntVar(&s.bystanders, "consumers", targetSizes.bystanders, "filtered consumers in the consumers scenario, and subjects in that and in delayed")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if s.duration <= 0 || s.warmUp <= 0 || s.repeats <= 0 || s.idleStreams <= 0 || s.idleWindow <= 0 {
		return nil, errors.New("-duration, -warm-up, -repeats, -idle-streams and -idle-window must be positive")
	}
	if s.restartMessages < restartGrowth || s.overloadWindow <= 0 {
		return nil, fmt.Errorf("-restart-messages must be at least %d, and -overload-window positive", restartGrowth)
	}
	if s.delayedMessages <= 0 || s.bystanders <= 0 {
		return nil, errors.New("-delayed-messages and -consumers must be positive")
	}
	if s.pollWait <= 0 || s.pollWait > longestWait || s.pollWait%time.Second != 0 {
		return nil, fmt.Errorf("-poll-wait must be whole seconds, from 1s to %v", longestWait)
	}
	var scenarioErr, systemErr, dirErr error
	s.scenarios, scenarioErr = choose(allScenarios, *scenarioList)
	s.systems, systemErr = choose(allSystems, *systemList)
	s.dir, dirErr = filepath.Abs(s.dir)
	return s, errors.Join(scenarioErr, systemErr, dirErr)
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

func (s *settings) describe() string {
	node := "the leader's node"
	if s.viaFollower {
		node = "a follower's node"
	}
	return fmt.Sprintf("- Method: three nodes and the client on this machine, R3 file streams, a new cluster for each run. "+
		"Median of %d runs of %v, each after %v of warm-up. Clients connect to %s, or to a survivor when the leader is to fail. "+
		"Messages are 1 KB unless stated.\n"+
		"- Queue: a publisher and a worker side by side, on a classic queue through the Go SDK and on a work-queue stream through nats.go, in turn on one cluster.\n"+
		"- SQS: %d lean HTTP clients sign each request with a tenant's key; rates count messages. "+
		"Idle long polls are spread over %d queues and every node; one window of %v, which is their wait; the sum of the three processes.\n"+
		"- Noisy and encryption: each ratio is of passes that take turns within one run.\n"+
		"- Idle: %d streams with %d consumers each; one window of %v after %v of quiet; the sum of the three processes.\n"+
		"- Restart: one run; a full stream has %s messages of %d B on %s subjects; timed from the start of the process.\n"+
		"- Overload: one run of %v; %d streams, each flooded through both live nodes while the third is frozen.\n"+
		"- Delayed and consumers: one cluster, on which the burdened stream is held to the better of a plain one before it and one after; messages of %d B on %s subjects, "+
		"all pulled by one worker. The burden is %s messages that the worker awaits, or a durable consumer for each subject.\n",
		s.repeats, s.duration, s.warmUp, node, sqsClients, idlePollQueues, s.pollWait, s.idleStreams, idleConsumers, s.idleWindow, s.idleSettle,
		withCommas(s.restartMessages), restartMessageSize, withCommas(restartSubjects), s.overloadWindow, overloadStreams,
		burdenMessageSize, withCommas(s.bystanders), withCommas(s.delayedMessages))
}
