package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/tests/lab"
)

func TestGrowthIsPerUnitOfWorkAndALimitFails(t *testing.T) {
	results := newTable(scenario{name: "streams", sizes: []int{500, 5000}})
	for _, figures := range []struct {
		metric
		usual, tenfold float64
	}{
		{metric{label: "create", unit: lab.Seconds, shape: total}, 1, 20},
		{metric{label: "publish", unit: lab.PerSecond, shape: rate}, 120_000, 60_000},
		{metric{label: "memory", unit: lab.Kilobytes, shape: each}, 10 << 10, 5 << 10},
		{metric{label: "outage", unit: lab.Seconds, limit: 5}, 1, 6},
	} {
		results.add(figures.metric, 500, figures.usual)
		results.add(figures.metric, 5000, figures.tenfold)
	}
	const want = `| Streams | 500 | 5,000 | Growth per unit |
| --- | --- | --- | --- |
| create | 1.000 s | 20.000 s | 2.00 |
| publish | 120,000/s | 60,000/s | 2.00 |
| memory | 10 KB | 5 KB | 0.50 |
| outage | 1.000 s | 6.000 s **FAIL** | 0.60 |
`
	if got := results.String(); got != want {
		t.Errorf("got\n%s", got)
	}
	if misses := results.misses(); len(misses) != 1 || !strings.Contains(misses[0].Error(), `at 5,000: "outage" is 6.000 s`) {
		t.Errorf("the misses are %v", misses)
	}
	if results.discard(5000); !strings.Contains(results.String(), "| create | 1.000 s | - | - |") {
		t.Errorf("a failed run's figures are shown:\n%s", results)
	}
}

func TestChoosingScenariosAndSizes(t *testing.T) {
	got, err := choose([]string{"nodes", "streams=10,100"})
	if err != nil || len(got) != 2 || !slices.Equal(got[0].sizes, []int{3, 5, 9}) || !slices.Equal(got[1].sizes, []int{10, 100}) {
		t.Errorf("got %v, %v", got, err)
	}
	for arg, want := range map[string]string{"queues": "choose among streams", "streams=": "whole number", "nodes=2": "from 3 up"} {
		if _, err := choose([]string{arg}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", arg, err, want)
		}
	}
}
