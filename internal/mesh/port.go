package mesh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
)

// port is one port number, held for both TCP and UDP.
type port struct {
	tcp *net.TCPListener
	udp *net.UDPConn
}

func bind(address string) (port, error) {
	want, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return port{}, err
	}
	// The system picks a free TCP port without regard to UDP.
	const tries = 20
	for try := 1; ; try++ {
		tcp, err := net.ListenTCP("tcp", want)
		if err != nil {
			return port{}, err
		}
		p := port{tcp: tcp}
		p.udp, err = net.ListenUDP("udp", &net.UDPAddr{IP: want.IP, Zone: want.Zone, Port: p.addr().Port})
		if err == nil {
			return p, nil
		}
		_ = tcp.Close()
		if want.Port != 0 || try == tries {
			return port{}, err
		}
	}
}

func (p port) addr() *net.TCPAddr {
	addr, _ := p.tcp.Addr().(*net.TCPAddr)
	return addr
}

func (p port) number() string { return strconv.Itoa(p.addr().Port) }

func (p port) close() error {
	if p.tcp == nil {
		return nil
	}
	return errors.Join(p.tcp.Close(), p.udp.Close())
}

// announced returns the address to tell peers. Its host is empty when the node
// listens everywhere: each peer then fills in the host that it sees.
func (p port) announced(advertise string) string {
	if p.tcp == nil {
		return ""
	}
	if ip := p.addr().IP; advertise == "" && !ip.IsUnspecified() {
		advertise = ip.String()
	}
	return net.JoinHostPort(advertise, p.number())
}

// completeAddress fills the empty host of an announced address from conn.
func completeAddress(announced string, conn net.Conn) string {
	host, number, err := net.SplitHostPort(announced)
	if err != nil || host != "" {
		return announced
	}
	return net.JoinHostPort(hostOf(conn.RemoteAddr().String()), number)
}

func hostOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return address
}

// likelyIP guesses the IP address at which other machines reach this port.
func (p port) likelyIP() net.IP {
	if ip := p.addr().IP; !ip.IsUnspecified() {
		return ip
	}
	addrs, _ := net.InterfaceAddrs() // without any, loopback is the best guess
	for _, addr := range addrs {
		if network, ok := addr.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			return network.IP
		}
	}
	return net.IPv4(127, 0, 0, 1)
}

// boundConn is a connection that closes when a context ends.
type boundConn struct {
	net.Conn
	release func() bool
}

func bindConn(ctx context.Context, conn net.Conn) net.Conn {
	return &boundConn{Conn: conn, release: closeWhenDone(ctx, conn)}
}

func (c *boundConn) Close() error {
	c.release()
	return c.Conn.Close()
}

func closeWhenDone(ctx context.Context, conn net.Conn) (release func() bool) {
	return context.AfterFunc(ctx, func() { _ = conn.Close() })
}

// seed is an entry of Config.Join.
type seed struct{ host, port string }

func parseSeeds(entries []string, defaultPort string) ([]seed, error) {
	seeds := make([]seed, 0, len(entries))
	for _, entry := range entries {
		host, number, err := net.SplitHostPort(entry)
		if err != nil && net.ParseIP(entry) != nil {
			host, number, err = entry, defaultPort, nil
		} else if err != nil {
			host, number, err = net.SplitHostPort(entry + ":" + defaultPort)
		}
		if n, _ := strconv.Atoi(number); err != nil || host == "" || n < 1 || n > 65535 {
			return nil, fmt.Errorf("join entry %q is neither a host nor a host:port", entry)
		}
		seeds = append(seeds, seed{host, number})
	}
	return seeds, nil
}
