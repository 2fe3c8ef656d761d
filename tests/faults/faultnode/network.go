package main

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/flotillamq/flotilla/tests/faults/panel"
)

// A relay holds at most this much in each direction, as a TCP window would.
const (
	packetBytes     = 64 << 10
	packetsInFlight = 32
)

// network relays the connections that this node opens. It steers both of their
// directions, since a node has no say in the connections that it accepts.
type network struct{ switches *panel.Panel }

func (n network) dial(ctx context.Context, address string) (net.Conn, error) {
	link, err := n.switches.Link(address)
	if err != nil {
		return nil, err
	}
	// Even a refusal needs both directions.
	if err := errors.Join(link.Out.AwaitOpen(ctx), link.In.AwaitOpen(ctx)); err != nil {
		return nil, err
	}
	peer, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	near, far, err := socketPair()
	if err != nil {
		return nil, errors.Join(err, peer.Close())
	}
	go relay(far, peer, &link.Out)
	go relay(peer, far, &link.In)
	return relayedConn{near, peer}, nil
}

// relayedConn is a real socket, because the mesh asks the kernel about unread bytes.
type relayedConn struct {
	*net.UnixConn
	peer net.Conn
}

func (c relayedConn) LocalAddr() net.Addr  { return c.peer.LocalAddr() }
func (c relayedConn) RemoteAddr() net.Addr { return c.peer.RemoteAddr() }

func socketPair() (near, far *net.UnixConn, err error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	near, nearErr := adopt(fds[0])
	far, farErr := adopt(fds[1])
	return near, far, errors.Join(nearErr, farErr)
}

func adopt(fd int) (*net.UnixConn, error) {
	file := os.NewFile(uintptr(fd), "relay")
	defer func() { _ = file.Close() }()
	conn, err := net.FileConn(file)
	socket, _ := conn.(*net.UnixConn)
	return socket, err
}

type packet struct {
	data []byte
	sent time.Time
}

// relay carries one direction. A closed gate holds bytes back and loses none,
// as TCP's retransmissions would, and it holds back the connection's end too.
func relay(from, to net.Conn, gate *panel.Gate) {
	packets := make(chan packet, packetsInFlight)
	go readPackets(from, packets)
	for p := range packets {
		gate.Pass(p.sent)
		_, _ = to.Write(p.data) // the other direction finds that it is broken, and closes from
	}
	gate.Pass(time.Now())
	_ = to.Close()
}

func readPackets(from net.Conn, packets chan<- packet) {
	defer close(packets)
	buffer := make([]byte, packetBytes)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		packets <- packet{bytes.Clone(buffer[:n]), time.Now()}
	}
}
