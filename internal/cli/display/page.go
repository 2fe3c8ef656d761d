package display

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// Page gathers output. Rows that follow one another are aligned as one table.
// The zero value is empty.
type Page struct {
	text strings.Builder
}

// Line adds a line outside any table.
func (p *Page) Line(format string, args ...any) {
	p.text.WriteString(Safe(fmt.Sprintf(format, args...)) + "\n")
}

// Gap adds an empty line.
func (p *Page) Gap() { p.Line("") }

// Row adds a row. An empty cell shows as a dash, so that columns can be counted.
func (p *Page) Row(cells ...string) {
	for i, cell := range cells {
		if i > 0 {
			p.text.WriteByte('\t')
		}
		p.text.WriteString(Safe(cmp.Or(cell, "-")))
	}
	p.text.WriteByte('\n')
}

// Field adds a row of a label and its value, unless the value is empty.
func (p *Page) Field(label, value string) {
	if value != "" {
		p.Row(label+":", value)
	}
}

// Print writes the page.
func (p *Page) Print(w io.Writer) error {
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	_, _ = io.WriteString(table, p.text.String()) // a Builder never fails
	_ = table.Flush()
	_, err := io.WriteString(w, aligned.String())
	return err
}
