package mesh

import (
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/internal/beat"
)

const (
	pingInterval = 100 * time.Millisecond
	// Silence is counted in this node's own ticks, not by the clock: the time
	// for which it was frozen, or starved of CPU, is not held against its peers.
	suspectTicks = 3
	silentTicks  = 10
)

var errSilent = errors.New("the peer has been silent for a second")

// ear reads from a connection, and notes that the peer was heard.
type ear struct {
	conn   net.Conn // above TLS, so that only what is genuine is heard
	socket net.Conn
	heard  atomic.Bool
	quiet  int // ticks; only the pulse uses it
}

func (e *ear) Read(p []byte) (int, error) {
	n, err := e.conn.Read(p)
	if n > 0 {
		e.heard.Store(true)
	}
	return n, err
}

// tick reports whether the peer still counts as alive. Bytes that wait in the
// socket count: it is not the peer's fault that our reader is behind.
func (e *ear) tick() bool {
	e.quiet++
	if e.heard.Swap(false) || e.quiet >= suspectTicks && hasUnread(e.socket) {
		e.quiet = 0
	}
	return e.quiet < silentTicks
}

// pulse pings every link, and ends those that have fallen silent or lost their key.
func (m *Mesh) pulse() {
	beat.Every(m.ctx, pingInterval, func() {
		m.takeVitals()
		for _, l := range m.links.load() {
			if l != m.self {
				l.tick()
			}
		}
	})
}

func (l *Link) tick() {
	proof, trusted := l.trust.tick(l.mesh.keys.Load())
	if proof != nil {
		l.out.setProof(proof)
	}
	switch {
	case !trusted:
		l.fail(errKeyWithdrawn)
	case l.ear.tick():
		l.out.setPing(l.mesh.self.vitals())
	default:
		l.fail(errSilent)
	}
}

func (m *Mesh) takeVitals() {
	m.self.setVitals(vitals{Healthy: m.config.Healthy(), Shortage: m.config.Shortage(), FreeBytes: m.config.FreeBytes(), Clock: m.config.Now().UnixNano()})
}
