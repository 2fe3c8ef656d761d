package conformance

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

var record = flag.Bool("record", false, "add what the SDKs newly export to their api.txt")

// checkAPI holds an SDK to the listing at path, which has a line for each thing that its users can
// name. A line is a promise, so -record adds lines and never removes one.
func checkAPI(t *testing.T, path string, exported []string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	for _, line := range promised {
		if !slices.Contains(exported, line) {
			t.Errorf("this is gone or changed, which breaks programs that rely on %s:\n\t%s", path, line)
		}
	}
	added := slices.DeleteFunc(exported, func(line string) bool { return slices.Contains(promised, line) })
	switch {
	case len(added) == 0:
	case !*record:
		t.Errorf("%s lacks these. If they are to stay for good, run go test ./tests/conformance -run API -record\n\t%s", path, strings.Join(added, "\n\t"))
	case !t.Failed():
		all := slices.Sorted(slices.Values(append(promised, added...)))
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
