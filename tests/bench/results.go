package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/lab"
)

// section is the table that a metric belongs to. The zero value is the main one.
type section string

const (
	mainSection     section = ""
	cpuSection      section = "cpu"
	memorySection   section = "memory"
	writtenSection  section = "written"
	diskSection     section = "on disk"
	diskEachSection section = "on disk each"
)

type metric struct {
	section section
	label   string
	unit    lab.Unit
}

func rate(label string) metric { return metric{label: label, unit: lab.PerSecond} }

// key names the metric in saved results.
func (m metric) key() string {
	if m.section == mainSection {
		return m.label
	}
	return string(m.section) + ": " + m.label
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

// results are all that a report is made from, and what -save writes.
type results struct {
	Method method `json:"method"`
	// Setup has lines about the machine and the programs.
	Setup []string `json:"setup"`
	// Values has each run's, by metric and then by system. Times are in seconds, and sizes in bytes.
	Values map[string]map[string][]float64 `json:"values"`
	// Failed names the scenario and the system of each run that did not count.
	Failed []string      `json:"failed,omitempty"`
	Took   time.Duration `json:"took_ns"`
}

func newResults(m method) *results {
	return &results{Method: m, Values: map[string]map[string][]float64{}}
}

// add leaves out a value that a division by zero has made meaningless.
func (r *results) add(m metric, system string, value float64) {
	if !math.IsNaN(value) && !math.IsInf(value, 0) {
		r.extend(m.key(), system, value)
	}
}

func (r *results) extend(key, system string, values ...float64) {
	if r.Values[key] == nil {
		r.Values[key] = map[string][]float64{}
	}
	r.Values[key][system] = append(r.Values[key][system], values...)
}

func (r *results) runs(m metric, system harness.System) []float64 {
	return r.Values[m.key()][system.String()]
}

// of returns NaN for what was not measured, which then carries through ratios.
func (r *results) of(m metric, system harness.System, summarise summary) float64 {
	if values := r.runs(m, system); len(values) > 0 {
		return summarise(values)
	}
	return math.NaN()
}

func (r *results) relative(m metric, other harness.System, summarise summary) float64 {
	return r.of(m, harness.Flotilla, summarise) / r.of(m, other, summarise)
}

// save does nothing without a path.
func (r *results) save(path string) error {
	if path == "" {
		return nil
	}
	text, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o600)
}

// readResults puts the parts of a run together. Runs of one scenario in several parts all count.
func readResults(paths []string) (*results, error) {
	var all *results
	for _, path := range paths {
		part, err := readPart(path)
		if err != nil {
			return nil, err
		}
		if all == nil {
			all = newResults(part.Method)
		}
		if part.Method != all.Method {
			return nil, fmt.Errorf("%s and %s were measured with different settings: %+v and %+v", paths[0], path, all.Method, part.Method)
		}
		all.include(part)
	}
	return all, nil
}

func readPart(path string) (*results, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var part results
	if err := json.Unmarshal(text, &part); err != nil {
		return nil, fmt.Errorf("%s is not a file of results: %w", path, err)
	}
	if len(part.Values) == 0 {
		return nil, fmt.Errorf("%s holds no results", path)
	}
	return &part, nil
}

func (r *results) include(part *results) {
	for _, line := range part.Setup {
		if !slices.Contains(r.Setup, line) {
			r.Setup = append(r.Setup, line)
		}
	}
	for key, systems := range part.Values {
		for system, values := range systems {
			r.extend(key, system, values...)
		}
	}
	r.Failed = append(r.Failed, part.Failed...)
	r.Took += part.Took
}
