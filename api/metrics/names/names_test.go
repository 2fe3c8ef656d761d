package names

import (
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/tests/reference"
)

func TestReferenceHasEveryMetric(t *testing.T) {
	var text strings.Builder
	for _, section := range Sections() {
		rows := [][]string{{"Name", "Type", "Labels", "Meaning"}}
		for _, f := range section.Families {
			labels := strings.ReplaceAll("`"+strings.Join(f.Labels, "`, `")+"`", "``", "")
			rows = append(rows, []string{"`" + f.Name + "`", string(f.Kind), labels, f.Help})
		}
		text.WriteString("### " + section.Title + "\n\n" + reference.Table(rows) + "\n")
	}
	reference.Check(t, "docs/metrics.md", "metrics", text.String())
}
