package proto

import (
	"fmt"
	"testing"
	"time"
)

func TestQuantilesInterpolateWithinABucket(t *testing.T) {
	var l Latencies
	if _, known := l.Quantile(0.5); known {
		t.Error("no publishes have a median")
	}
	l[2], l[5], l[len(l)-1] = 50, 48, 2 // 0.5 to 1 ms, 5 to 10 ms, and beyond 10 s
	for q, want := range map[float64]time.Duration{0.25: 750 * time.Microsecond, 0.5: time.Millisecond, 0.74: 7500 * time.Microsecond, 0.99: 10 * time.Second} {
		if got, known := l.Quantile(q); !known || got.Round(time.Microsecond) != want {
			t.Errorf("quantile %v is %v, want %v", q, got, want)
		}
	}
}

func TestRatesLeaveOutNodesThatCameOrRestarted(t *testing.T) {
	activity := func(n uint64) Activity { return Activity{Traffic{n, 2 * n, 3 * n, 4 * n}, Latencies{n}} }
	earlier := &Pulse{Time: time.Unix(10, 0), Nodes: map[NodeID]Activity{"steady": activity(100), "restarted": activity(100), "gone": activity(100)}}
	now := &Pulse{Time: time.Unix(12, 0), Nodes: map[NodeID]Activity{"steady": activity(120), "restarted": activity(5), "new": activity(900)}}
	if got, want := now.Since(earlier), (Rates{MessagesIn: 10, BytesIn: 20, MessagesOut: 30, BytesOut: 40, Latencies: Latencies{20}}); got != want {
		t.Errorf("the rates are %+v, want %+v", got, want)
	}
	if got := now.Since(now); got != (Rates{}) {
		t.Errorf("over no time, the rates are %+v", got)
	}
}

func TestABacklogSumsAllAndNamesTheWorst(t *testing.T) {
	var halves [2]Backlog
	for i := range uint64(100) {
		lag := i * 37 % 100 // each number once
		halves[i%2].Add(ConsumerLag{Consumer: fmt.Sprint(lag), Lag: lag, Unacked: 1})
	}
	all := &halves[0]
	if all.Merge(&halves[1]); all.Lag != 4950 || all.Unacked != 100 || len(all.Worst) != maxWorst {
		t.Fatalf("the backlog is %+v", all)
	}
	for i, c := range all.Worst {
		if c.Lag != uint64(99-i) {
			t.Errorf("place %d has %+v", i, c)
		}
	}
}
