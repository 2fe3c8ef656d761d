package compat

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
)

// socket is a client that speaks the protocol byte for byte.
type socket struct {
	t    *testing.T
	conn net.Conn
	in   *bufio.Reader
}

func dial(t *testing.T, node int) *socket {
	t.Helper()
	conn, err := net.Dial("tcp", cluster.Nodes[node].NATSAddr)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(patience)))
	s := &socket{t, conn, bufio.NewReader(conn)}
	s.expect("INFO ")
	_, err = s.in.ReadString('\n')
	check(t, err)
	s.exchange(`CONNECT {"verbose":false,"pedantic":true,"headers":true}`+"\r\n", "")
	return s
}

func (s *socket) send(frames string) {
	s.t.Helper()
	_, err := io.WriteString(s.conn, frames)
	check(s.t, err)
}

// expect checks the next bytes, after any PING from the server.
func (s *socket) expect(want string) {
	s.t.Helper()
	if next, _ := s.in.Peek(len("PING")); string(next) == "PING" {
		_, _ = s.in.ReadString('\n')
	}
	got := make([]byte, len(want))
	n, _ := io.ReadFull(s.in, got)
	equal(s.t, "the server's frames", string(got[:n]), want)
}

// exchange checks all that the server answers to some frames.
func (s *socket) exchange(frames, want string) {
	s.t.Helper()
	s.send(frames + "PING\r\n")
	s.expect(want + "PONG\r\n")
}

// wantClosed discards input until the server closes the connection.
func (s *socket) wantClosed() {
	s.t.Helper()
	if _, err := io.Copy(io.Discard, s.in); errors.Is(err, os.ErrDeadlineExceeded) {
		s.t.Fatal("the server kept the connection")
	}
}

func TestBadFramesEndOnlyTheirConnection(t *testing.T) {
	bystander := newApp(t).admin.Conn()
	for input, refusal := range map[string]string{
		"HELLO\r\n":           "Unknown Protocol Operation",
		"PUB bad 1\r\nxy\r\n": "Unknown Protocol Operation",
		"PUB bad 1048577\r\n": "Maximum Payload Violation",
		"SUB " + strings.Repeat("a", 5000) + " 1\r\n": "maximum control line exceeded",
	} {
		offender := dial(t, 0)
		offender.send(input)
		offender.expect("-ERR '" + refusal + "'\r\n")
		offender.wantClosed()
	}
	check(t, bystander.FlushTimeout(patience))
}

func TestBadSubjectsKeepTheConnection(t *testing.T) {
	t.Parallel()
	s := dial(t, 1)
	s.exchange("SUB bad..subject 1\r\n", "-ERR 'Invalid Subject'\r\n")
	s.exchange("PUB bad..subject 0\r\n\r\n", "-ERR 'Invalid Publish Subject'\r\n")
}

func TestVerbose(t *testing.T) {
	t.Parallel()
	name := uniqueName(t)
	dial(t, 2).exchange("CONNECT {\"verbose\":true}\r\nSUB "+name+" 1\r\nPUB "+name+" 1\r\nx\r\nUNSUB 1\r\n",
		"+OK\r\n+OK\r\n+OK\r\nMSG "+name+" 1 1\r\nx\r\n+OK\r\n")
}

func TestSlowSubscriberIsCutOffAtTheLimit(t *testing.T) {
	const limit, size = 64 << 20, 1 << 19
	a := newApp(t)
	slow, publisher := dial(t, 1), a.producer.Conn()
	slow.exchange("SUB "+a.subject("*")+" 1\r\n", "")
	healthy := subscribe(t, publisher, a.subject("data"))

	// The slow subscriber's absence shows as a request that nobody hears.
	probe := subscribe(t, publisher, nats.NewInbox())
	body, sent := make([]byte, size), 0
	for ; len(probe.messages) == 0; sent += size {
		if sent > 2*limit {
			t.Fatalf("still connected, %d bytes behind", sent)
		}
		check(t, publisher.PublishRequest(a.subject("probe"), probe.sub.Subject, nil))
		check(t, publisher.Publish(a.subject("data"), body))
		equal(t, "size for the healthy subscriber", len(healthy.next().Data), size)
	}
	probe.wantStatus("503")
	slow.wantClosed()
	if sent < limit {
		t.Errorf("cut off after only %d bytes", sent)
	}
}
