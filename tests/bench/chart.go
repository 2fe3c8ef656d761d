package main

import (
	"errors"
	"fmt"
	"html"
	"math"
	"strings"

	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/lab"
)

// The chart has no background, so each colour is a middle tone that shows on white and on black.
const (
	inkColour    = "#737c87"
	metColour    = "#2f81f7"
	missedColour = "#d9730d"
	plainColour  = "#8b949e"
)

// The layout, in pixels. Each rival has a panel, with its figures in a column to the right.
const (
	labelWidth  = 285
	axisWidth   = 240
	panelWidth  = axisWidth + 75
	chartWidth  = labelWidth + len(rivalSystems)*panelWidth
	chartTop    = 60
	chartBottom = 62
	rowHeight   = 24
	barHeight   = 12
)

// The axis is logarithmic, so that half as fast is as far from level as twice as fast. A bar stops at its ends.
const (
	leastRatio    = 0.25
	greatestRatio = 32
)

// chart draws the comparisons as SVG.
func (r *results) chart() (string, error) {
	rows := r.compared()
	if len(rows) == 0 {
		return "", errors.New("there is nothing to chart: Flotilla and nats-server have no scenario in common")
	}
	var c canvas
	bottom := float64(chartTop + len(rows)*rowHeight)
	fmt.Fprintf(&c, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%.0f" viewBox="0 0 %[1]d %.0[2]f" role="img" `+
		`font-family="Helvetica, Arial, sans-serif" font-size="13" fill="%s">`+"\n", chartWidth, bottom+chartBottom, inkColour)
	const title = "How many times better Flotilla is, with a sync before every acknowledgement"
	fmt.Fprintf(&c, "<title>%s</title>\n", title)
	c.text(8, 14, `font-size="15" font-weight="bold"`, title)
	for i, row := range rows {
		c.text(labelWidth-16, middleOf(i), `text-anchor="end"`, row.text)
	}
	for i, rival := range rivalSystems {
		p := panel{canvas: &c, left: float64(labelWidth + i*panelWidth)}
		p.frame(rival, bottom)
		for row, comparison := range rows {
			p.bar(middleOf(row), r.advantage(comparison.metric, rival), comparison.goals[i])
		}
	}
	c.legend(bottom + chartBottom - 16)
	return c.String() + "</svg>\n", nil
}

func middleOf(row int) float64 { return float64(chartTop + row*rowHeight + rowHeight/2) }

// canvas places everything by the middle of its height.
type canvas struct{ strings.Builder }

func (c *canvas) text(x, y float64, attributes, text string) {
	const toBaseline = 4.5
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" %s>%s</text>`+"\n", x, y+toBaseline, attributes, html.EscapeString(text))
}

func (c *canvas) box(x, y, width, height float64, colour string, opacity float64) {
	fmt.Fprintf(c, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s" opacity="%g"/>`+"\n", x, y-height/2, width, height, colour, opacity)
}

func (c *canvas) goal(x, y float64) { c.box(x-1.5, y, 3, rowHeight-4, inkColour, 1) }

func (c *canvas) legend(y float64) {
	const step = 130
	x := float64(labelWidth)
	for _, key := range [][2]string{{metColour, "target met"}, {missedColour, "target missed"}, {plainColour, "no target"}} {
		c.box(x, y, barHeight, barHeight, key[0], 1)
		c.text(x+barHeight+6, y, `text-anchor="start"`, key[1])
		x += step
	}
	c.goal(x, y)
	c.text(x+barHeight, y, `text-anchor="start"`, "the target")
}

// panel is the part of the chart for one rival.
type panel struct {
	*canvas
	left float64
}

func (p panel) x(ratio float64) float64 {
	return p.left + axisWidth*math.Log(min(max(ratio, leastRatio), greatestRatio)/leastRatio)/math.Log(greatestRatio/leastRatio)
}

func (p panel) frame(rival harness.System, bottom float64) {
	p.text(p.left, chartTop-14, `font-weight="bold"`, "Against "+headings[rival])
	for tick := leastRatio; tick <= greatestRatio; tick *= 2 {
		opacity := 0.25
		if tick == 1 {
			opacity = 1
		}
		p.box(p.x(tick)-0.5, (chartTop+bottom)/2, 1, bottom-chartTop, inkColour, opacity)
		p.text(p.x(tick), bottom+12, `text-anchor="middle" font-size="11"`, fmt.Sprint(tick))
	}
}

// bar runs from level to the advantage, unless that was not measured.
func (p panel) bar(y, advantage, goal float64) {
	if math.IsNaN(advantage) {
		return
	}
	colour := metColour
	switch {
	case goal == 0:
		colour = plainColour
	case advantage < goal:
		colour = missedColour
	}
	level, end := p.x(1), p.x(advantage)
	p.box(min(level, end), y, max(1, math.Abs(end-level)), barHeight, colour, 1)
	if goal > 0 {
		p.goal(p.x(goal), y)
	} else {
		colour = inkColour
	}
	p.text(p.left+axisWidth+8, y, fmt.Sprintf(`fill="%s" font-weight="bold"`, colour), lab.Ratio.Format(advantage))
}
