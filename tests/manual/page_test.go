package manual

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/tests/harness"
)

// root is the checkout, from this package's directory.
const root = "../.."

// page is as much of a Markdown file as these tests need.
type page struct {
	prose string // all that is outside fenced blocks
	// sections has an entry for each heading, under its anchor: the fenced blocks before the next heading.
	sections map[string][]string
}

var (
	heading     = regexp.MustCompile(`^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func readPage(t *testing.T, path string) page {
	t.Helper()
	sections := map[string][]string{}
	var prose, block strings.Builder
	var anchor string
	var fenced bool
	for line := range strings.Lines(harness.Source(t, path)) {
		switch {
		case strings.HasPrefix(strings.TrimSpace(line), "```"):
			if fenced = !fenced; !fenced {
				sections[anchor] = append(sections[anchor], block.String())
				block.Reset()
			}
		case fenced:
			block.WriteString(line)
		default:
			prose.WriteString(line)
			if title := heading.FindStringSubmatch(line); title != nil {
				anchor = newAnchor(title[1], sections)
				sections[anchor] = nil
			}
		}
	}
	if fenced {
		t.Errorf("%s ends within a fenced block", path)
	}
	return page{prose.String(), sections}
}

// newAnchor follows GitHub's rules, which number a title that is repeated.
func newAnchor(title string, taken map[string][]string) string {
	base := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title), ""), " ", "-")
	anchor := base
	for n := 1; ; n++ {
		if _, found := taken[anchor]; !found {
			return anchor
		}
		anchor = fmt.Sprintf("%s-%d", base, n)
	}
}

// blocksAt returns the fenced blocks of a section, such as README.md#try-it.
func blocksAt(t *testing.T, section string) []string {
	t.Helper()
	path, anchor, _ := strings.Cut(section, "#")
	blocks := readPage(t, path).sections[anchor]
	if len(blocks) == 0 {
		t.Fatalf("there is no fenced block at %s", section)
	}
	return blocks
}
