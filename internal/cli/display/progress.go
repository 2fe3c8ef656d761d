package display

import (
	"fmt"
	"io"
	"strings"
	"time"
)

const (
	barWidth   = 24
	pulseWidth = 4
	// lineInterval spaces plain lines, which often end up in a log.
	lineInterval = 2 * time.Second

	eraseLine = "\r\x1b[K"
	// A line that wrapped could not be drawn over, so the terminal is told to cut it.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
)

// Step is how far some work has come.
type Step struct {
	Done, Total uint64 // a Total of zero is unknown
	Text        string
}

// Progress shows long work: as a bar that is drawn over, or else as a plain line
// now and then, when there is news.
type Progress struct {
	out     io.Writer
	bar     bool
	title   string
	started time.Time

	frames   int
	lastLine string
	lastAt   time.Time
}

// NewProgress shows nothing until the first Show.
func NewProgress(out io.Writer, bar bool, title string) *Progress {
	return &Progress{out: out, bar: bar, title: Safe(title), started: time.Now()}
}

// Show reports the latest step.
func (p *Progress) Show(step Step) {
	step.Done = min(step.Done, step.Total)
	text := Safe(step.Text)
	if step.Total > 0 {
		text = fmt.Sprintf("%d%% %s", step.scaled(100), text)
	}
	if p.bar {
		elapsed := time.Since(p.started).Round(time.Second)
		fmt.Fprintf(p.out, "%s%s%s [%s] %s (%v)%s", eraseLine, wrapOff, p.title, p.draw(step), text, elapsed, wrapOn)
		p.frames++
	} else if text != p.lastLine && time.Since(p.lastAt) >= lineInterval {
		fmt.Fprintf(p.out, "%s: %s\n", p.title, text)
		p.lastLine, p.lastAt = text, time.Now()
	}
}

func (s Step) scaled(to int) int { return int(float64(s.Done) / float64(s.Total) * float64(to)) }

func (p *Progress) draw(step Step) string {
	start, width := p.frames%(barWidth-pulseWidth+1), pulseWidth
	if step.Total > 0 {
		start, width = 0, step.scaled(barWidth)
	}
	return strings.Repeat(" ", start) + strings.Repeat("=", width) + strings.Repeat(" ", barWidth-start-width)
}

// Close takes the bar away, to make room for the outcome.
func (p *Progress) Close() {
	if p.frames > 0 {
		fmt.Fprint(p.out, eraseLine)
	}
}
