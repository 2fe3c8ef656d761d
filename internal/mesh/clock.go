package mesh

import (
	"slices"
	"time"
)

// clockTolerance is well above the time that a ping takes.
const clockTolerance = 2 * time.Second

// origin gives the peers' clocks a monotonic reference.
var origin = time.Now()

func (l *Link) setClock(wall int64) { l.clockAtOrigin.Store(wall - int64(time.Since(origin))) }

func (l *Link) clock() int64 { return l.clockAtOrigin.Load() + int64(time.Since(origin)) }

// Now is this node's wall clock, unless that is far from the median of the nodes that
// are up. So a minority whose clocks jump cannot make messages expire early. Of two
// medians it takes the earlier, since to expire late does less harm.
func (m *Mesh) Now() time.Time {
	own := m.config.Now()
	clocks := append(make([]int64, 0, 16), own.UnixNano())
	for _, l := range m.links.load() {
		if l != m.self && l.Up() {
			clocks = append(clocks, l.clock())
		}
	}
	slices.Sort(clocks)
	if median := clocks[(len(clocks)-1)/2]; time.Duration(median-own.UnixNano()).Abs() > clockTolerance {
		return time.Unix(0, median)
	}
	return own
}
