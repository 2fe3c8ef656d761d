package nats

import (
	"net"
	"runtime"
	"slices"
	"strconv"

	"github.com/flotillamq/flotilla/api/nats/jetstream"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// refreshInfo tells the clients if the nodes that they can turn to have changed.
// A lame duck tells them so once, and that is its last word.
func (s *Server) refreshInfo() {
	s.mu.Lock()
	defer s.mu.Unlock()
	info := s.describe()
	old := s.info.Load()
	if old != nil && (old.LameDuck || !info.LameDuck && slices.Equal(old.ConnectURLs, info.ConnectURLs)) {
		return
	}
	s.info.Store(info)
	for c := range s.conns {
		c.updateInfo()
	}
}

func (s *Server) describe() *natswire.Info {
	self := s.config.Cluster.Self()
	info := &natswire.Info{
		ServerID:   string(self.ID),
		ServerName: self.Name,
		Version:    jetstream.ServerVersion,
		Proto:      natswire.ProtocolWithUpdates,
		Go:         runtime.Version(),
		Headers:    true,
		MaxPayload: s.config.MaxPayload,
		JetStream:  true,
		APILevel:   jetstream.APILevel,
		Cluster:    s.config.ClusterName,
		LameDuck:   s.acceptor.IsLameDuck(),
	}
	info.Host, info.Port = splitAddr(s.config.Listener.Addr())
	for _, node := range s.config.Cluster.Cluster().Nodes {
		leaving := info.LameDuck && node.ID == self.ID
		if node.Online && node.Addresses.NATS != "" && !leaving {
			info.ConnectURLs = append(info.ConnectURLs, node.Addresses.NATS)
		}
	}
	return info
}

// splitAddr returns zero values for an address that is not a host and port.
func splitAddr(addr net.Addr) (host string, port int) {
	host, digits, _ := net.SplitHostPort(addr.String())
	port, _ = strconv.Atoi(digits)
	return host, port
}

// withAccess adds what a client needs to get in, which changes without an INFO for it.
func (s *Server) withAccess(info natswire.Info) *natswire.Info {
	info.AuthRequired = !s.config.Cluster.TakesGuests(proto.DoorNATS)
	s.config.describeTLS(&info)
	return &info
}

// greeting returns the first INFO. Where a login or TLS may follow, it says nothing of the cluster,
// and the rest follows the first PONG; nats.go waits for that after TLS, since it trusts no address
// that came in the clear. It always has a nonce: the node may close before the CONNECT.
func (c *conn) greeting() []byte {
	c.infoMu.Lock()
	defer c.infoMu.Unlock()
	latest := c.server.info.Load()
	info := c.personal(latest)
	if info.Nonce = c.nonce; info.AuthRequired || c.server.config.TLS != nil {
		info.ConnectURLs, info.Cluster, info.Go, info.Host, info.Port = nil, "", "", "", 0
	} else {
		c.sentInfo = latest
	}
	return info.Frame()
}

func (c *conn) personal(common *natswire.Info) *natswire.Info {
	info := c.server.withAccess(*common)
	info.ClientID = c.id
	info.ClientIP, _ = splitAddr(c.socket.RemoteAddr())
	return info
}

// allowInfoUpdates ends the handshake, during which clients would mistake an
// INFO for the answer to their PING.
func (c *conn) allowInfoUpdates() {
	c.infoMu.Lock()
	defer c.infoMu.Unlock()
	if c.takesInfo = c.options.Load().Protocol >= natswire.ProtocolWithUpdates; c.takesInfo {
		c.sendNewInfo()
	}
}

func (c *conn) updateInfo() {
	c.infoMu.Lock()
	defer c.infoMu.Unlock()
	if c.takesInfo {
		c.sendNewInfo()
	}
}

// sendNewInfo sends the server's INFO unless the client has it. It needs infoMu.
func (c *conn) sendNewInfo() {
	latest := c.server.info.Load()
	if latest == c.sentInfo {
		return
	}
	c.sentInfo = latest
	c.out.sendFrame(c.personal(latest).Frame())
}
