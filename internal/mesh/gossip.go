package mesh

import (
	"bytes"
	"context"
	"log"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

const maxPacketBytes = 64 << 10

// gossip runs memberlist on the mesh's port, as a directory of addresses for
// the seeker. It is memberlist's transport, event delegate and log.
//
// The transport does the encrypting. Memberlist's own keyring cannot have a key
// removed while packets arrive without a data race.
type gossip struct {
	mesh    *Mesh
	list    *memberlist.Memberlist // nil before start
	packets chan *memberlist.Packet
	streams chan net.Conn
}

func newGossip(m *Mesh) *gossip {
	return &gossip{mesh: m, packets: make(chan *memberlist.Packet), streams: make(chan net.Conn)}
}

func (g *gossip) start() (err error) {
	c := memberlist.DefaultLANConfig()
	c.Name = string(g.mesh.Self())
	c.UDPBufferSize -= g.mesh.keys.Load().packets[0].Overhead()
	c.Transport, c.Events = g, g
	c.Logger = log.New(g, "", 0)
	c.EnableCompression = false
	c.GossipInterval = time.Second
	c.TCPTimeout = handshakeTimeout
	c.DeadNodeReclaimTime = time.Nanosecond // a node may return at any address

	// Probes only clear dead nodes out of the directory, and could be rare.
	// But Shutdown neither ends nor awaits a probe, which lasts an interval, so
	// that is kept short and fixed, and suspicion is made long instead.
	c.ProbeInterval, c.ProbeTimeout = 300*time.Millisecond, 150*time.Millisecond
	c.AwarenessMaxMultiplier = 1
	c.SuspicionMult, c.SuspicionMaxTimeoutMult = 30, 1
	c.DisableTcpPings = true

	if g.list, err = memberlist.Create(c); err != nil {
		return err
	}
	g.mesh.tasks.Go(g.readPackets)
	return nil
}

func (g *gossip) stop() error {
	if g.list == nil {
		return nil
	}
	return g.list.Shutdown()
}

// exchange merges directories with a node that has just been linked. That also
// rejoins the halves of a partition, which have forgotten each other.
func (g *gossip) exchange(address string) {
	_, _ = g.list.Join([]string{address}) // memberlist logs a failure, and links do not depend on it
}

func (g *gossip) readPackets() {
	buffer := make([]byte, maxPacketBytes)
	for {
		n, from, err := g.mesh.port.udp.ReadFrom(buffer)
		if err != nil {
			if !wake.Sleep(g.mesh.ctx, acceptPause) {
				return
			}
			continue
		}
		packet, genuine := g.mesh.keys.Load().openPacket(buffer[:n])
		if !genuine {
			continue // a node with the wrong key is reported when it tries to link
		}
		select {
		case g.packets <- &memberlist.Packet{Buf: packet, From: from, Timestamp: time.Now()}:
		case <-g.mesh.ctx.Done():
			return
		}
	}
}

// serve hands an authenticated connection to memberlist, which closes it.
func (g *gossip) serve(conn net.Conn) {
	select {
	case g.streams <- bindConn(g.mesh.ctx, conn):
	case <-g.mesh.ctx.Done():
	}
}

// FinalAdvertiseAddr implements memberlist.Transport, which has no room for a
// name. Links use the name itself, so a guess will do if it does not resolve.
func (g *gossip) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	m := g.mesh
	host := hostOf(m.Addr())
	if net.ParseIP(host) == nil {
		ctx, cancel := context.WithTimeout(m.ctx, connectTimeout)
		defer cancel()
		if hosts, err := m.config.Resolve(ctx, host); err == nil && len(hosts) > 0 {
			host = hosts[0]
		}
	}
	ip := net.ParseIP(host)
	if ip == nil {
		ip = m.port.likelyIP()
	}
	return ip, m.port.addr().Port, nil
}

// WriteTo implements memberlist.Transport.
func (g *gossip) WriteTo(packet []byte, address string) (time.Time, error) {
	to, err := netip.ParseAddrPort(address)
	if err == nil {
		_, err = g.mesh.port.udp.WriteToUDPAddrPort(g.mesh.keys.Load().sealPacket(packet), to)
	}
	return time.Now(), err
}

// DialTimeout implements memberlist.Transport.
func (g *gossip) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(g.mesh.ctx, timeout)
	defer cancel()
	s, err := g.mesh.connect(ctx, address, purposeGossip, "")
	if err != nil {
		return nil, err
	}
	return bindConn(g.mesh.ctx, s.conn), nil
}

// PacketCh implements memberlist.Transport.
func (g *gossip) PacketCh() <-chan *memberlist.Packet { return g.packets }

// StreamCh implements memberlist.Transport.
func (g *gossip) StreamCh() <-chan net.Conn { return g.streams }

// Shutdown implements memberlist.Transport. The port is the mesh's to close.
func (*gossip) Shutdown() error { return nil }

// NotifyJoin implements memberlist.EventDelegate.
func (g *gossip) NotifyJoin(n *memberlist.Node) {
	g.mesh.seeker.sighted(proto.NodeID(n.Name), n.Address())
}

// NotifyUpdate implements memberlist.EventDelegate.
func (g *gossip) NotifyUpdate(n *memberlist.Node) { g.NotifyJoin(n) }

// NotifyLeave implements memberlist.EventDelegate.
func (g *gossip) NotifyLeave(n *memberlist.Node) { g.mesh.seeker.lostSight(proto.NodeID(n.Name)) }

// Write takes a line of memberlist's log. Even its errors are routine, and the
// mesh reports those that matter itself. Its timers can fire after Close, and
// it does not know that its transport encrypts.
func (g *gossip) Write(line []byte) (int, error) {
	if g.mesh.ctx.Err() != nil || bytes.Contains(line, []byte("without encryption")) {
		return len(line), nil
	}
	level, message, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
	if level == "[DEBUG]" {
		g.mesh.log.Trace().Msg(message)
	} else {
		g.mesh.log.Debug().Msg(message)
	}
	return len(line), nil
}
