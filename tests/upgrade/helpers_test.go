package upgrade

import (
	"regexp"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/tests/harness"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// constant is a new value for a constant of the product.
type constant struct{ file, name, value string }

// buildWith returns a flotilla that differs from this source only in the constants.
func buildWith(t *testing.T, constants ...constant) string {
	t.Helper()
	overlay := map[string]string{}
	for _, c := range constants {
		source, declaration := harness.Source(t, c.file), regexp.MustCompile(`(?m)^(\t|const )`+c.name+` += .*$`)
		if len(declaration.FindAllString(source, -1)) != 1 {
			t.Fatalf("%s no longer declares %s", c.file, c.name)
		}
		overlay[c.file] = declaration.ReplaceAllString(source, "${1}"+c.name+" = "+c.value)
	}
	return harness.Build(t, "cmd/flotilla", overlay)
}

// wantNoRepairs keeps a node that cannot read its files from passing because its
// peers have mended it.
func wantNoRepairs(t *testing.T, c *harness.Cluster) {
	t.Helper()
	for line := range strings.Lines(c.Logs()) {
		if strings.Contains(line, "damaged") || strings.Contains(line, "as a new member") {
			t.Errorf("a node took its files for damaged: %s", line)
		}
	}
}
