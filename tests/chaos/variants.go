package main

import (
	"regexp"

	"github.com/flotillamq/flotilla/tests/chaos/schedule"
	"github.com/flotillamq/flotilla/tests/faults"
	"github.com/flotillamq/flotilla/tests/harness"
)

// patch changes the one match of a pattern in a source file, for one build.
type patch struct{ file, pattern, replacement string }

func constant(file, name, value string) patch {
	return patch{file, `(?m)^((?:\t|const )` + name + ` *=).*$`, "$1 " + value}
}

// miniature shrinks the product's thresholds, so that a few seconds of light load
// fill segments, and cause checkpoints, compaction, catching up and meta snapshots.
var miniature = []patch{
	constant("replica/host.go", "defaultCheckpointBytes", "64 << 10"),
	constant("store/store.go", "defaultSegmentBytes", "64 << 10"),
	constant("store/wal/wal.go", "defaultSegmentBytes", "1 << 20"),
	constant("store/wal/wal.go", "defaultBudgetBytes", "8 << 20"),
	constant("store/wal/wal.go", "defaultCacheBytes", "64 << 10"),
	constant("meta/machine.go", "defaultSnapshotBytes", "32 << 10"),
}

// builds is the programs that schedules ask for. They are all built before a run,
// so that it tests one state of the source.
type builds struct{ stock, miniature string }

func buildAll(t harness.T) builds {
	t.Helper()
	return builds{faults.Build(t, nil), faults.Build(t, overlayOf(t, miniature))}
}

func (b builds) suiting(s schedule.Schedule) string {
	if s.Stock {
		return b.stock
	}
	return b.miniature
}

// overlayOf fails t if a patch no longer applies.
func overlayOf(t harness.T, patches []patch) map[string]string {
	t.Helper()
	overlay := map[string]string{}
	for _, p := range patches {
		if overlay[p.file] == "" {
			overlay[p.file] = harness.Source(t, p.file)
		}
		pattern := regexp.MustCompile(p.pattern)
		if n := len(pattern.FindAllString(overlay[p.file], -1)); n != 1 {
			t.Fatalf("%s has %d matches of %s, want 1: update the patch in tests/chaos", p.file, n, p.pattern)
		}
		overlay[p.file] = pattern.ReplaceAllString(overlay[p.file], p.replacement)
	}
	return overlay
}
