package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/flotillamq/flotilla/tests/harness"
)

// unit says how to print a value. Times are held in seconds, and sizes in bytes.
type unit int

const (
	perSecond unit = iota
	seconds
	milliseconds
	shareOfCore
	megabytes
	count
	ratio
)

func (u unit) format(v float64) string {
	switch u {
	case perSecond:
		return withCommas(int(math.Round(v))) + "/s"
	case seconds:
		return fmt.Sprintf("%.3f s", v)
	case milliseconds:
		return fmt.Sprintf("%.2f ms", v*1000)
	case shareOfCore:
		return fmt.Sprintf("%.1f%% of a core", v*100)
	case megabytes:
		return withCommas(int(v/(1<<20))) + " MB"
	case count:
		return withCommas(int(math.Ceil(v)))
	default:
		return fmt.Sprintf("%.3g×", v)
	}
}

func withCommas(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", withCommas(n/1000), n%1000)
}

type metric struct {
	label     string
	unit      unit
	showWorst bool // the largest value of any run gets a row too
}

// A summary reduces the values of several runs, at least one, to one.
type summary func([]float64) float64

func worst(values []float64) float64 { return slices.Max(values) }

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// percentile returns the least value that p percent of the values do not exceed.
func percentile(values []float64, p int) float64 {
	return slices.Sorted(slices.Values(values))[(len(values)*p-1)/100]
}

type series struct {
	metric metric
	system harness.System
}

type results struct {
	systems []harness.System
	values  map[series][]float64
}

func newResults(systems []harness.System) *results {
	return &results{systems: systems, values: map[series][]float64{}}
}

func (r *results) add(m metric, system harness.System, value float64) {
	key := series{m, system}
	r.values[key] = append(r.values[key], value)
}

// of returns NaN for what was not measured, which then carries through ratios.
func (r *results) of(m metric, system harness.System, summarise summary) float64 {
	if values := r.values[series{m, system}]; len(values) > 0 {
		return summarise(values)
	}
	return math.NaN()
}

func (r *results) relative(m metric, other harness.System, summarise summary) float64 {
	return r.of(m, harness.Flotilla, summarise) / r.of(m, other, summarise)
}

var headings = map[harness.System]string{
	harness.Flotilla:       "Flotilla",
	harness.NATS:           "NATS default",
	harness.NATSSyncAlways: "NATS sync always",
}

// rivals returns the systems that Flotilla can be compared with in this run.
func (r *results) rivals() []harness.System {
	if r.systems[0] != harness.Flotilla {
		return nil
	}
	return r.systems[1:]
}

func (r *results) table(scenarios []scenario) string {
	heading := []string{""}
	for _, system := range r.systems {
		heading = append(heading, headings[system])
	}
	for _, rival := range r.rivals() {
		heading = append(heading, "Flotilla ÷ "+headings[rival])
	}
	var rows [][]string
	for _, sc := range scenarios {
		for _, m := range sc.metrics {
			rows = append(rows, r.row(m.label, m, median))
			if m.showWorst {
				rows = append(rows, r.row(m.label+", worst run", m, worst))
			}
		}
	}
	return markdown(heading, rows)
}

func (r *results) row(label string, m metric, summarise summary) []string {
	cells := []string{label}
	for _, system := range r.systems {
		cells = append(cells, cell(m.unit, r.of(m, system, summarise)))
	}
	for _, rival := range r.rivals() {
		cells = append(cells, cell(ratio, r.relative(m, rival, summarise)))
	}
	return cells
}

func cell(u unit, value float64) string {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return "-"
	}
	return u.format(value)
}

func markdown(heading []string, rows [][]string) string {
	var table strings.Builder
	rule := slices.Repeat([]string{"---"}, len(heading))
	for _, cells := range append([][]string{heading, rule}, rows...) {
		table.WriteString("| " + strings.Join(cells, " | ") + " |\n")
	}
	return table.String()
}
