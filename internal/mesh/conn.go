package mesh

import (
	"context"
	"crypto/hmac"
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
	if err == nil {
		err = within(ctx, s.conn, func() error { return vouch(l, s) })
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

// voucher shows that the sender, at one end of s, is also at one end of l. Both
// send one after the handshake. A transfer is thus trusted only as its link is,
// and needs no proofs of its own when the keys change.
func voucher(l *Link, s *session, sender role) []byte {
	return mac(l.trust.binding, s.trust.binding.claim(sender, nil))
}

// vouch is the dialer's side of the exchange of vouchers.
func vouch(l *Link, s *session) error {
	if s.theirs.Node.Life != l.life {
		return ErrDown // another process has the address now
	}
	if _, err := s.conn.Write(voucher(l, s, roleDialer)); err != nil {
		return err
	}
	theirs, err := s.read(proofBytes)
	if err == nil && !hmac.Equal(theirs, voucher(l, s, roleAcceptor)) {
		return ErrDown
	}
	return err
}

func (m *Mesh) serveConn(s *session) {
	var l *Link
	err := within(m.ctx, s.conn, func() error {
		theirs, err := s.read(proofBytes)
		if err != nil {
			return err
		}
		if l = m.awaitLink(s, theirs); l == nil {
			return ErrDown
		}
		_, err = s.conn.Write(voucher(l, s, roleAcceptor))
		return err
	})
	if err == nil {
		conn := bindConn(l.ctx, s.conn)
		m.connHandlers.load()[s.theirs.Service](s.peer, conn)
		_ = conn.Close()
	}
}

// awaitLink finds the link that a dialer vouches with. It may come up at one end before the other.
func (m *Mesh) awaitLink(s *session, theirs []byte) *Link {
	timeout := time.After(handshakeTimeout)
	for {
		changed := m.Changed()
		if l := m.Link(s.peer); l != nil && hmac.Equal(theirs, voucher(l, s, roleDialer)) {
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
