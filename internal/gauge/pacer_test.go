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

func TestMemoryIsGivenBackOnceAfterEnoughWork(t *testing.T) {
	const megabyte, live = 1 << 20, 100 << 20
	var p pacer
	var allocated uint64
	for _, step := range []struct {
		what           string
		periods        int
		each           uint64
		wantedReleases int
	}{
		{"a trickle", 5000, megabyte / 16, 0},
		{"load", 100, 4 * megabyte, 0},
		{"rest", 100, 0, 1},
		{"a short burst", 5, 4 * megabyte, 0},
		{"rest after that", 100, 0, 0},
	} {
		releases := 0
		for range step.periods {
			allocated += step.each
			if p.next(live, allocated, 16<<30); p.cameToRest(live) {
				releases++
			}
		}
		if releases != step.wantedReleases {
			t.Errorf("%s: memory was given back %d times", step.what, releases)
		}
	}
}
