package link

import (
	"errors"
	"fmt"
	"time"

	"github.com/flotillamq/flotilla/client/internal/fault"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

// maxInboundFrame is above a node's own limit, since a message may have come by another door.
const maxInboundFrame = 128 << 20

// errGarbled ends a connection whose other end does not keep to the protocol.
var errGarbled = errors.New("it does not speak the queue protocol")

// view is the cluster as the connection's node last described it.
type view struct {
	nodes           []queuewire.Node
	leaving, cutOff bool
}

// Nodes returns the node's latest list, which must not be changed.
func (c *Conn) Nodes() []queuewire.Node { return c.view.Load().nodes }

// Leaving reports whether the node is shutting down.
func (c *Conn) Leaving() bool { return c.view.Load().leaving }

// CutOff reports whether the node has lost sight of half the cluster or more.
func (c *Conn) CutOff() bool { return c.view.Load().cutOff }

func (c *Conn) see(nodes []queuewire.Node) {
	v, online := &view{nodes: nodes}, 0
	for _, n := range nodes {
		if n.Name == c.Node {
			v.leaving = n.Leaving
		}
		if n.Online || n.Name == c.Node {
			online++
		}
	}
	v.cutOff = 2*online <= len(nodes)
	c.view.Store(v)
}

func (c *Conn) read(frames *queuewire.Reader) error {
	for c.Open() {
		f, err := nextFrame(frames)
		if err != nil {
			return err
		}
		if f.CorrID != 0 {
			c.answer(f)
		} else if err := c.pushed(f); err != nil {
			return err
		}
	}
	return nil
}

func nextFrame(frames *queuewire.Reader) (queuewire.Frame, error) {
	data, err := frames.Next()
	if _, wrong := errors.AsType[*queuewire.LengthError](err); wrong {
		return queuewire.Frame{}, fmt.Errorf("%w: %w", errGarbled, err)
	} else if err != nil {
		return queuewire.Frame{}, err
	}
	f, err := queuewire.Parse(data)
	if err != nil {
		return f, fmt.Errorf("%w: %w", errGarbled, err)
	}
	return f, nil
}

func (c *Conn) answer(f queuewire.Frame) {
	c.mu.Lock()
	w, awaited := c.waiters[f.CorrID]
	delete(c.waiters, f.CorrID)
	c.closeIfRetired()
	c.mu.Unlock()
	if !awaited {
		return
	}
	reply := replyOf(f)
	if c.noteRevocation(reply.Err) {
		c.Retire()
		reply.Err = fault.Unavailable("%s", reply.Err.Message)
	}
	w.answer(reply)
}

func replyOf(f queuewire.Frame) Reply {
	if f.Type != queuewire.TypeError {
		return Reply{Frame: f}
	}
	var e queuewire.Error
	if err := f.Decode(&e); err != nil {
		return Reply{Err: Unreadable(err)}
	}
	return Reply{
		Err:        fault.Answered(string(e.Code.Value), e.Message),
		RetryAfter: time.Duration(e.RetryAfterMs) * time.Millisecond,
		Leader:     e.Leader,
	}
}

// Unreadable returns the error for a reply that could not be decoded.
func Unreadable(err error) *fault.Error {
	return fault.Unknown("cannot read the node's answer: %w", err)
}

func (c *Conn) pushed(f queuewire.Frame) error {
	switch f.Type {
	case queuewire.TypeError: // the login is over, or some request will never be answered
		err := replyOf(f).Err
		c.noteRevocation(err)
		return errors.New("the node gave the connection up: " + err.Message)
	case queuewire.TypeNodes:
		var list queuewire.Nodes
		if err := f.Decode(&list); err != nil {
			return err
		}
		c.see(list.Nodes)
		c.listed.Ring()
	}
	return c.push(c, f)
}
