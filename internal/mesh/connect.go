package mesh

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// connectTimeout is short because a fresh attempt notices the end of a
	// partition sooner than the kernel's retransmissions do.
	connectTimeout   = 2 * time.Second
	handshakeTimeout = 5 * time.Second
	// maxHandshakes bounds the connections that have yet to authenticate.
	// Further ones wait in the listener's backlog.
	maxHandshakes = 256
	acceptPause   = 100 * time.Millisecond

	readBufferBytes = 64 << 10
)

func isRefusal(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok
}

// within runs a step of a handshake, and closes conn if that fails, takes too
// long, or outlasts ctx.
func within(ctx context.Context, conn net.Conn, step func() error) error {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	release := closeWhenDone(ctx, conn)
	err := step()
	if !release() {
		return ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
	}
	return err
}

func (m *Mesh) greeting() greeting {
	m.mu.Lock()
	defer m.mu.Unlock()
	return greeting{Node: m.ownDetails()}
}

func (m *Mesh) newSession(socket net.Conn, as role) *session {
	return &session{
		socket: socket, conn: socket, tls: m.tls,
		plain: !m.config.EncryptLoopback && onLoopback(socket),
		trust: &trust{role: as, keys: m.keys.Load()},
	}
}

// connect opens an authenticated connection.
func (m *Mesh) connect(ctx context.Context, address string, p purpose, service string) (*session, error) {
	dialing, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := m.config.Dial(dialing, address)
	if err != nil {
		return nil, err
	}
	s := m.newSession(conn, roleDialer)
	s.purpose, s.address = p, address
	ours := m.greeting()
	ours.Service = service
	err = within(ctx, conn, func() error {
		if err := s.offer(m.Self(), ours); err != nil {
			return err
		}
		return m.vet(s)
	})
	return s, err
}

// vet decides whether a node that holds the key is welcome.
func (m *Mesh) vet(s *session) error {
	m.mu.Lock()
	err := checkCluster(m.cluster, s.theirs.Node.Cluster)
	m.mu.Unlock()
	if err == nil && s.peer == m.Self() && s.theirs.Node.Life != m.life {
		return refusal(fmt.Sprintf("two running nodes have the id %s: was a data directory copied?", s.peer))
	}
	return err
}

func (m *Mesh) acceptAll() {
	slots := make(chan struct{}, maxHandshakes)
	for {
		slots <- struct{}{} // Close ends every handshake, and so frees the slots
		conn, err := m.port.tcp.Accept()
		if err != nil {
			<-slots
			m.complain("cannot accept connections from peers", m.port.addr().String(), err)
			if !wake.Sleep(m.ctx, acceptPause) {
				return
			}
			continue
		}
		m.tasks.Go(func() {
			s := m.newSession(conn, roleAcceptor)
			err := within(m.ctx, conn, func() error { return m.admit(s) })
			<-slots
			if err == nil {
				m.serve(s)
			} else if isRefusal(err) {
				m.complain("refused a connection to the cluster port", hostOf(conn.RemoteAddr().String()), err)
			}
		})
	}
}

// admit is the acceptor's whole handshake.
func (m *Mesh) admit(s *session) error {
	if err := s.examine(m.Self()); err != nil {
		return err
	}
	s.address = s.theirs.Node.Address
	verdict := m.vet(s)
	if name := s.theirs.Service; verdict == nil && s.purpose == purposeService && m.connHandlers.load()[name] == nil {
		verdict = refusal(m.unknownService(name).Error())
	}
	ours := m.greeting()
	if verdict != nil {
		ours.Refusal = verdict.Error()
	}
	return errors.Join(verdict, s.writeGreeting(ours))
}

func (m *Mesh) serve(s *session) {
	switch s.purpose {
	case purposeGossip:
		m.gossip.serve(s.conn)
	case purposeLink:
		_ = m.establish(s) // the dialer tries again if it still lacks a link
	case purposeService:
		m.serveConn(s)
	}
}

// leads reports whether this node chooses the link that it shares with another.
// Both may dial at once, and unless one alone chooses, each could keep the
// connection that the other drops.
func (m *Mesh) leads(other proto.NodeID) bool { return m.Self() < other }

// establish makes a link of s, or closes it. The side that leads signals its
// choice by sending the first frame.
func (m *Mesh) establish(s *session) error {
	err := m.awaitChoice(s)
	if err == nil {
		limitUnsent(s.socket)
		err = m.install(s)
	}
	if err != nil {
		_ = s.conn.Close()
	}
	return err
}

func (m *Mesh) awaitChoice(s *session) error {
	// The second test keeps a copy of a node from displacing the original. A
	// node that has restarted is held up only until its old link fails.
	if old := m.Link(s.peer); old != nil && (old == m.self || old.life != s.theirs.Node.Life) {
		return errDuplicateLink
	}
	s.ear = &ear{conn: s.conn, socket: s.socket}
	s.reader = bufio.NewReaderSize(s.ear, readBufferBytes)
	if m.leads(s.peer) {
		return nil
	}
	return within(m.ctx, s.conn, func() error {
		_, err := s.reader.Peek(1)
		return err
	})
}
