package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// The headings of totals.
const (
	operations      = "Acknowledged operations"
	failures        = "Publishes that were not acknowledged"
	faultsInflicted = "Faults"
	damagedFiles    = "Damaged files"
	logLines        = "Logged by the nodes"
)

// totals counts what trials have done. It is safe for concurrent use.
type totals struct {
	mu     sync.Mutex
	counts map[string]map[string]int // by heading and kind
}

func newTotals() *totals {
	return &totals{counts: map[string]map[string]int{operations: {}, failures: {}, faultsInflicted: {}, damagedFiles: {}, logLines: {}}}
}

func (t *totals) add(heading string, counts map[string]int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for kind, n := range counts {
		t.counts[heading][kind] += n
	}
}

func (t *totals) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var text strings.Builder
	for _, heading := range []string{operations, failures, faultsInflicted, damagedFiles, logLines} {
		var rows strings.Builder
		sum := 0
		for _, kind := range slices.Sorted(maps.Keys(t.counts[heading])) {
			sum += t.counts[heading][kind]
			fmt.Fprintf(&rows, "%10d  %s\n", t.counts[heading][kind], kind)
		}
		fmt.Fprintf(&text, "%s: %d\n%s", heading, sum, &rows)
	}
	return text.String()
}
