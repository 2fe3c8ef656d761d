package link

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/proto/queuewire"
)

// A heartbeat can be stuck behind a large request on a slow link, or at a node that is short
// of memory. Hanging up then would put every request in doubt for nothing, again and again.
// So silence first raises a suspicion, which a HELLO on a new socket settles.
const (
	suspectBeats = 2
	probeBeats   = 3
	// longestSilence ends a connection that has died alone, as when a firewall forgets it.
	longestSilence = 30 * time.Second
)

// ear notes every sign of life, so that a large frame on a slow link is no silence.
type ear struct {
	net.Conn
	heard atomic.Bool
}

func (e *ear) Read(p []byte) (int, error) {
	n, err := e.Conn.Read(p)
	if n > 0 {
		e.heard.Store(true)
	}
	return n, err
}

// watch sends heartbeats until the connection ends, or returns why it should. It counts
// beats and not time, so that a pause of this process is not held against the node.
func (d *Dialer) watch(c *Conn, idleTimeout time.Duration) error {
	interval := d.Heartbeat
	if idleTimeout > 0 {
		interval = min(interval, idleTimeout/3)
	}
	beats := time.NewTicker(interval)
	defer beats.Stop()
	var probes sync.WaitGroup
	defer probes.Wait()
	verdict := make(chan error, 1)
	for silent, probing := 0, false; ; {
		select {
		case <-c.ctx.Done():
			return nil
		case err := <-verdict:
			if probing = false; err != nil && silent > 0 && !c.socket.heard.Load() {
				return fmt.Errorf("the node is silent, on a new connection too: %w", err)
			}
			continue
		case <-beats.C:
		}
		c.Tell(queuewire.TypeHeartbeat, nil)
		if silent++; c.socket.heard.Swap(false) {
			silent = 0
		}
		if silent > suspectBeats+probeBeats && time.Duration(silent)*interval > longestSilence {
			c.cancel(errors.New("the connection is silent")) // which ends a probe too
		} else if silent >= suspectBeats && !probing {
			probing = true
			probes.Go(func() { verdict <- d.probe(c) })
		}
	}
}

func (d *Dialer) probe(c *Conn) error {
	ctx, cancel := context.WithTimeout(c.ctx, probeBeats*d.Heartbeat)
	defer cancel()
	g, err := d.greet(ctx, c.Address, c.Node)
	if err != nil {
		return errors.New(err.Error()) // this deadline must not pass for the caller's
	}
	return g.raw.Close()
}
