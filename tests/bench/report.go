package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/lab"
)

var headings = map[harness.System]string{
	harness.Flotilla:       "Flotilla",
	harness.NATS:           "NATS default",
	harness.NATSSyncAlways: "NATS sync always",
}

var sections = []struct {
	section
	title, note string
}{
	{mainSection, "Results", "The median of the runs, and in brackets the least and the greatest."},
	{cpuSection, "CPU for each message", "User and system time of the three servers together, over the measured part."},
	{memorySection, "Peak memory", "The sum of the three servers' greatest resident sizes, since they started."},
	{writtenSection, "Bytes written for each message", "By the three servers together, over the measured part: `write_bytes` in `/proc/PID/io`."},
	{diskSection, "On disk at the end", "The blocks of the three data directories. A faster server has been sent more."},
	{diskEachSection, "On disk at the end, for each message published", "The same, divided by all that the run published."},
}

// report returns Markdown, and how many targets were missed.
func (r *results) report() (text string, missed int) {
	var b strings.Builder
	write := func(title, note, table string) {
		if table != "" {
			fmt.Fprintf(&b, "\n## %s\n\n%s\n\n%s", title, note, table)
		}
	}
	b.WriteString("## Method\n\n" + strings.Join(r.Setup, "") + r.describe())
	if len(r.Failed) > 0 {
		fmt.Fprintf(&b, "- **Runs that failed,** and are left out: %s.\n", strings.Join(r.Failed, "; "))
	}
	write("The disk", "One writer with no server running, before each scenario.", r.diskTable())
	for _, s := range sections {
		write(s.title, s.note, r.table(s.section))
	}
	comparisons, lost := r.compare()
	write("Targets against nats-server", "How many times better Flotilla's median is: faster, sooner or smaller.", comparisons)
	verdicts, failed := r.judge()
	write("Other targets", "Those that were not measured, or not at their own size, are left out.", verdicts)
	return b.String(), lost + failed
}

func (r *results) diskTable() string {
	var rows [][]string
	for _, p := range probes {
		if values := r.Values[p.metric.key()][diskItself]; len(values) > 0 {
			rows = append(rows, []string{p.metric.label, spread(p.metric.unit, values)})
		}
	}
	return markdown([]string{"", "The disk itself"}, rows)
}

// table has the metrics and the systems of a section that were measured.
func (r *results) table(s section) string {
	var metrics []metric
	for _, sc := range allScenarios {
		for _, m := range sc.metrics {
			if m.section == s && len(r.Values[m.key()]) > 0 {
				metrics = append(metrics, m)
			}
		}
	}
	systems := slices.DeleteFunc(slices.Clone(allSystems), func(system harness.System) bool {
		return !slices.ContainsFunc(metrics, func(m metric) bool { return len(r.runs(m, system)) > 0 })
	})
	heading := []string{""}
	for _, system := range systems {
		heading = append(heading, headings[system])
	}
	for _, rival := range rivals(systems) {
		heading = append(heading, "Flotilla ÷ "+headings[rival])
	}
	var rows [][]string
	for _, m := range metrics {
		rows = append(rows, r.row(m, systems))
	}
	return markdown(heading, rows)
}

// rivals returns those of the systems that Flotilla can be compared with.
func rivals(systems []harness.System) []harness.System {
	if len(systems) == 0 || systems[0] != harness.Flotilla {
		return nil
	}
	return systems[1:]
}

func (r *results) row(m metric, systems []harness.System) []string {
	cells := []string{m.label}
	for _, system := range systems {
		cells = append(cells, spread(m.unit, r.runs(m, system)))
	}
	for _, rival := range rivals(systems) {
		cells = append(cells, lab.Ratio.Format(r.relative(m, rival, median)))
	}
	return cells
}

// markdown returns nothing for a table without rows.
func markdown(heading []string, rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}
	var table strings.Builder
	rule := slices.Repeat([]string{"---"}, len(heading))
	for _, cells := range append([][]string{heading, rule}, rows...) {
		table.WriteString("| " + strings.Join(cells, " | ") + " |\n")
	}
	return table.String()
}

// countRuns says how many runs the repeated scenarios had.
func (r *results) countRuns() string {
	var counts []int
	for _, sc := range allScenarios {
		for _, values := range r.Values[sc.metrics[0].key()] {
			if !sc.once {
				counts = append(counts, len(values))
			}
		}
	}
	switch {
	case len(counts) == 0 || slices.Max(counts) == 1:
		return "One run"
	case slices.Min(counts) == slices.Max(counts):
		return fmt.Sprintf("%d runs", counts[0])
	default:
		return fmt.Sprintf("%d to %d runs", slices.Min(counts), slices.Max(counts))
	}
}

// describe gives the method, for the scenarios that were measured.
func (r *results) describe() string {
	m, node := r.Method, "the leader's node"
	if m.ViaFollower {
		node = "a follower's node"
	}
	text := fmt.Sprintf("- Runs: three nodes and the client on this machine, R3 file streams, a new cluster for each run, and the systems in turn. "+
		"%s of %v, each after %v of warm-up; %v in all. Clients connect to %s, or to a survivor when the leader is to fail. "+
		"Messages are random bytes, 1 KB unless stated.\n", r.countRuns(), m.Duration, m.WarmUp, r.Took.Round(time.Second), node)
	note := func(scenarios, format string, args ...any) {
		if slices.ContainsFunc(allScenarios, func(sc scenario) bool {
			return slices.Contains(strings.Fields(scenarios), sc.name) && len(r.Values[sc.metrics[0].key()]) > 0
		}) {
			text += "- " + fmt.Sprintf(format, args...) + "\n"
		}
	}
	note("fixed-rate", "Fixed rates: one pipelining client, with %s and %s samples in a run. Latency runs from when a message was due.",
		lab.WithCommas(arrivals[0].samples(m.Duration)), lab.WithCommas(arrivals[1].samples(m.Duration)))
	note("consume work-queue replay", "Consuming: one client on a stored backlog, of which %s messages are timed, and twice as many in a replay.", lab.WithCommas(backlog(m.Duration)))
	note("queue", "Queue: a publisher and a worker side by side, on a classic queue through the Go SDK and on a work-queue stream through nats.go, in turn on one cluster.")
	note("sqs-send sqs-receive", "SQS: %d lean HTTP clients sign each request with a tenant's key; rates count messages.", manyClients)
	note("sqs-idle", "Idle long polls: spread over %d queues and every node; one window of %v, which is their wait; the sum of the three processes.", idlePollQueues, m.PollWait)
	note("noisy encryption", "Noisy and encryption: each ratio is of passes that take turns within one run.")
	note("idle", "Idle: %d streams with %d consumers each; one window of %v after %v of quiet; the sum of the three processes.", m.IdleStreams, idleConsumers, m.IdleWindow, m.IdleSettle)
	note("restart restart-follower", "Restart: one run; a full stream has %s messages of %d B on %s subjects; timed from the start of the process.",
		lab.WithCommas(m.RestartMessages), restartMessageSize, lab.WithCommas(restartSubjects))
	note("overload", "Overload: one run of %v; %d streams, each flooded through both live nodes while the third is frozen.", m.OverloadWindow, overloadStreams)
	note("delayed consumers", "Delayed and consumers: one cluster, on which the burdened stream is held to the better of a plain one before it and one after; "+
		"messages of %d B on %s subjects, all pulled by one worker. The burden is %s messages that the worker awaits, or a durable consumer for each subject.",
		burdenMessageSize, lab.WithCommas(m.Bystanders), lab.WithCommas(m.DelayedMessages))
	return text
}

// spread returns the median of some runs, with the least and the greatest if there are several.
func spread(u lab.Unit, values []float64) string {
	switch len(values) {
	case 0:
		return "-"
	case 1:
		return u.Format(values[0])
	}
	least, _ := u.Split(slices.Min(values))
	greatest, _ := u.Split(slices.Max(values))
	return fmt.Sprintf("%s (%s to %s)", u.Format(median(values)), least, greatest)
}
