package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// metric is one row of a report.
type metric struct {
	label string
	unit  unit
	shape shape
	limit float64 // the most that it may be at any size; zero for none
}

// shape says how a metric follows from the cost of one unit of work.
type shape int

const (
	total shape = iota // the cost of all units, so it may grow with the size
	each               // the cost of one
	rate               // its inverse
)

func (s shape) unitCost(value float64, size int) float64 {
	switch s {
	case total:
		return value / float64(size)
	case rate:
		return 1 / value
	default:
		return value
	}
}

type unit func(float64) string

func seconds(v float64) string      { return fmt.Sprintf("%.2f s", v) }
func milliseconds(v float64) string { return fmt.Sprintf("%.2f ms", v*1e3) }
func shareOfCore(v float64) string  { return fmt.Sprintf("%.1f%%", v*100) }
func megabytes(v float64) string    { return grouped(v/(1<<20)) + " MB" }
func kilobytes(v float64) string    { return grouped(v/(1<<10)) + " KB" }
func perSecond(v float64) string    { return grouped(v) + "/s" }

// grouped rounds to a whole number, with commas between the thousands.
func grouped(v float64) string {
	digits := strconv.FormatFloat(v, 'f', 0, 64)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// table holds one scenario's figures.
type table struct {
	scenario scenario
	rows     []*row // in the order of their first figures
}

type row struct {
	metric
	bySize map[int]float64
}

func newTable(sc scenario) *table { return &table{scenario: sc} }

func (t *table) add(m metric, size int, value float64) {
	i := slices.IndexFunc(t.rows, func(r *row) bool { return r.label == m.label })
	if i < 0 {
		i, t.rows = len(t.rows), append(t.rows, &row{m, map[int]float64{}})
	}
	t.rows[i].bySize[size] = value
}

// discard forgets the figures of a run that failed.
func (t *table) discard(size int) {
	for _, r := range t.rows {
		delete(r.bySize, size)
	}
}

func (t *table) misses() (misses []error) {
	for _, r := range t.rows {
		for _, size := range t.scenario.sizes {
			if r.missed(size) {
				misses = append(misses, fmt.Errorf("%s at %s: %q is %s, and the limit is %s",
					t.scenario.name, grouped(float64(size)), r.label, r.unit(r.bySize[size]), r.unit(r.limit)))
			}
		}
	}
	return misses
}

// String is the table in Markdown.
func (t *table) String() string {
	sizes := t.scenario.sizes
	heading := []string{strings.ToUpper(t.scenario.name[:1]) + t.scenario.name[1:]}
	for _, size := range sizes {
		heading = append(heading, grouped(float64(size)))
	}
	heading = append(heading, "Growth per unit")
	lines := [][]string{heading, slices.Repeat([]string{"---"}, len(heading))}
	for _, r := range t.rows {
		cells := []string{r.label}
		for _, size := range sizes {
			cells = append(cells, r.cell(size))
		}
		lines = append(lines, append(cells, r.growth(sizes[0], sizes[len(sizes)-1])))
	}
	var text strings.Builder
	for _, cells := range lines {
		text.WriteString("| " + strings.Join(cells, " | ") + " |\n")
	}
	return text.String()
}

func (r *row) missed(size int) bool { return r.limit > 0 && r.bySize[size] > r.limit }

func (r *row) cell(size int) string {
	value, measured := r.bySize[size]
	switch {
	case !measured:
		return "-"
	case r.missed(size):
		return r.unit(value) + " **FAIL**"
	default:
		return r.unit(value)
	}
}

// growth is the cost of a unit of work at one size, over that at another. Above 1, the
// cost grows faster than the work.
func (r *row) growth(from, to int) string {
	if r.bySize[from] <= 0 || r.bySize[to] <= 0 {
		return "-"
	}
	return fmt.Sprintf("%.2f", r.shape.unitCost(r.bySize[to], to)/r.shape.unitCost(r.bySize[from], from))
}
