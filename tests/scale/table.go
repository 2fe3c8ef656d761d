package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/tests/lab"
)

// metric is one row of a report.
type metric struct {
	label string
	unit  lab.Unit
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
					t.scenario.name, lab.WithCommas(size), r.label, r.unit.Format(r.bySize[size]), r.unit.Format(r.limit)))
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
		heading = append(heading, lab.WithCommas(size))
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
		return r.unit.Format(value) + " **FAIL**"
	default:
		return r.unit.Format(value)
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
