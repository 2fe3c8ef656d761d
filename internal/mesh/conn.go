package mesh

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// HandleConn registers a service for Dial. Each connection has a goroutine of
// its own, and is closed when the handler returns or the link goes down.
func (m *Mesh) HandleConn(name string, handle func(from proto.NodeID, conn net.Conn)) {
	Service{Name: name}.mustBeValid()
	m.connHandlers.set(name, handle)
}

// Dial opens an authenticated connection of its own to a node that is up, for a
// transfer too long to share a lane. It is closed when the link goes down, so
// it needs no deadlines to notice a dead peer. ctx covers only the opening.
func (m *Mesh) Dial(ctx context.Context, to proto.NodeID, name string) (net.Conn, error) {
	Service{Name: name}.mustBeValid()
	l := m.Link(to)
	if l == nil {
		return nil, ErrDown
	}
	address := l.address
	if l == m.self {
		if m.config.Listen == "" {
			return m.pipeToSelf(name)
		}
		address = m.port.addr().String()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	s, err := m.connect(ctx, address, purposeService, name)
	if err == nil && s.theirs.Node.Life != l.life {
		_ = s.conn.Close()
		err = ErrDown // another process has the address now
	}
	if err != nil {
		if !l.Up() {
			err = ErrDown
		}
		return nil, fmt.Errorf("connect to %q at %s: %w", name, address, err)
	}
	return bindConn(l.ctx, s.conn), nil
}

// pipeToSelf stands in for a connection on a node that has no port.
func (m *Mesh) pipeToSelf(name string) (net.Conn, error) {
	handle := m.connHandlers.load()[name]
	if handle == nil {
		return nil, fmt.Errorf("this node has no service %q", name)
	}
	m.mu.Lock() // orders the new task before Close's wait
	defer m.mu.Unlock()
	if m.ctx.Err() != nil {
		return nil, ErrDown
	}
	near, far := net.Pipe()
	m.tasks.Go(func() {
		conn := bindConn(m.ctx, far)
		handle(m.Self(), conn)
		_ = conn.Close()
	})
	return bindConn(m.ctx, near), nil
}

func (m *Mesh) serveConn(s *session) {
	conn := s.conn
	if l := m.awaitLink(s.peer, s.theirs.Node.Life); l != nil {
		conn = bindConn(l.ctx, conn)
		m.connHandlers.load()[s.theirs.Service](s.peer, conn)
	}
	_ = conn.Close()
}

// awaitLink allows for a link coming up at one end before the other.
func (m *Mesh) awaitLink(id proto.NodeID, life string) *Link {
	timeout := time.After(handshakeTimeout)
	for {
		changed := m.Changed()
		if l := m.Link(id); l != nil && l.life == life {
			return l
		}
		select {
		case <-changed:
		case <-timeout:
			return nil
		case <-m.ctx.Done():
			return nil
		}
	}
}
