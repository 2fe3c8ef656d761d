package gauge

import "testing"

func TestTheCollectorHasRoomOnlyWhileTheNodeIsBusy(t *testing.T) {
	const megabyte = 1 << 20
	for name, c := range map[string]struct {
		live, budget uint64
		least, most  int
	}{
		"a small heap":   {8 * megabyte, 16 << 30, 800, 1600},
		"a large heap":   {500 * megabyte, 16 << 30, 100, 100},
		"a small budget": {8 * megabyte, 256 * megabyte, 100, 200},
	} {
		var p pacer
		var allocated uint64
		run := func(each uint64) (percent, changes int) {
			percent = usualGCPercent
			for range 200 {
				allocated += each
				if next, changed := p.next(c.live, allocated, c.budget); changed {
					percent, changes = next, changes+1
				}
			}
			return percent, changes
		}
		if percent, changes := run(20 * megabyte); percent < c.least || percent > c.most || changes > 5 {
			t.Errorf("%s: busy, it came to %d in %d steps", name, percent, changes)
		}
		if percent, _ := run(0); percent != usualGCPercent {
			t.Errorf("%s: quiet, it stays at %d", name, percent)
		}
	}
}
