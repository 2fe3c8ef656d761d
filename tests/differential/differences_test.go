package differential

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/flotillamq/flotilla/tests/harness"
)

var write = flag.Bool("write", false, "rewrite the table of differences in docs/nats.md")

// difference is a row of the table in the docs, and the mismatches that it explains.
type difference struct {
	topic, nats, flotilla, reason string
	seen                          []pattern
}

// pattern has a regular expression for each part of a mismatch. An empty one matches anything.
type pattern struct {
	scenario, step, field, ours, theirs string
	greater                             bool // Flotilla's number must be the greater
}

func (p *pattern) explains(m mismatch) bool {
	ours, _ := strconv.Atoi(m.ours)
	theirs, _ := strconv.Atoi(m.theirs)
	return matches(p.field, m.field) && matches(p.scenario, m.scenario) && matches(p.step, m.step) &&
		matches(p.ours, m.ours) && matches(p.theirs, m.theirs) && (!p.greater || ours > theirs)
}

var compiled sync.Map // each expression's *regexp.Regexp

func matches(expression, text string) bool {
	re, ok := compiled.Load(expression)
	if !ok {
		re, _ = compiled.LoadOrStore(expression, regexp.MustCompile(expression))
	}
	return re.(*regexp.Regexp).MatchString(text)
}

// explain returns the first pattern of an intended difference that matches, or nil.
func explain(m mismatch) *pattern {
	if *self {
		return nil
	}
	for _, d := range intended {
		for i := range d.seen {
			if d.seen[i].explains(m) {
				return &d.seen[i]
			}
		}
	}
	return nil
}

// occurred holds each *pattern that has explained a mismatch.
var occurred sync.Map

// checkDifferencesOccurred asks for each difference, not for each pattern: some
// depend on a seed, or on a client that may be missing.
func checkDifferencesOccurred(t harness.T) {
	for _, d := range intended {
		found := false
		for i := range d.seen {
			_, ok := occurred.Load(&d.seen[i])
			found = found || ok
		}
		if !found {
			t.Errorf("the intended difference %q no longer occurs: remove it from the list", d.topic)
		}
	}
}

const (
	tableStart = "<!-- differences: written by go test ./tests/differential -run Docs -write -->\n"
	tableEnd   = "<!-- end of differences -->\n"
)

func TestDocsShowTheDifferences(t *testing.T) {
	table := "| What | nats-server 2.15.3 | Flotilla | Why |\n|---|---|---|---|\n"
	for _, d := range intended {
		table += fmt.Sprintf("| %s | %s | %s | %s |\n", d.topic, d.nats, d.flotilla, d.reason)
	}
	table = "\n" + table + "\n"
	before, rest, _ := strings.Cut(harness.Source(t, "docs/nats.md"), tableStart)
	current, after, found := strings.Cut(rest, tableEnd)
	switch {
	case !found:
		t.Fatalf("docs/nats.md lacks these lines:\n%s%s", tableStart, tableEnd)
	case *write:
		if err := os.WriteFile("../../docs/nats.md", []byte(before+tableStart+table+tableEnd+after), 0o600); err != nil {
			t.Fatal(err)
		}
	case current != table:
		t.Error("the table in docs/nats.md is out of step: run go test ./tests/differential -run Docs -write")
	}
}
