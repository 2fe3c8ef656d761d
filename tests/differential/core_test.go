package differential

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
)

// socket is a client without a library, which sees the protocol's very bytes.
type socket struct {
	side   *side
	conn   net.Conn
	reader *bufio.Reader
	info   string
}

func (s *side) dial(options string) *socket {
	s.t.Helper()
	conn, err := net.Dial("tcp", s.conn.ConnectedAddr())
	s.check(err)
	s.t.Cleanup(func() { _ = conn.Close() })
	k := &socket{side: s, conn: conn, reader: bufio.NewReader(conn)}
	k.info = k.line()
	k.exchange("CONNECT " + options + "\n")
	return k
}

const quiet = `{"verbose":false,"pedantic":false,"headers":true,"no_responders":true}`

func (k *socket) line() string {
	k.side.t.Helper()
	k.side.check(k.conn.SetDeadline(time.Now().Add(*patience)))
	line, err := k.reader.ReadString('\n')
	if timeout, ok := err.(net.Error); ok && timeout.Timeout() { //nolint:errorlint // a read's error is not wrapped
		k.side.check(err)
	}
	return line
}

// write sends frames, with "\n" for each line's end.
func (k *socket) write(frames string) {
	k.side.t.Helper()
	_, err := io.WriteString(k.conn, strings.ReplaceAll(k.side.expand(frames), "\n", "\r\n"))
	k.side.check(err)
}

// exchange records all that comes before the answer to a PING, or the connection's end.
func (k *socket) exchange(frames string) {
	k.side.t.Helper()
	k.write(frames + "PING\n")
	k.until("PONG", frames)
}

func (k *socket) until(last, step string) {
	k.side.t.Helper()
	var got strings.Builder
	for line := ""; line != last+"\r\n"; {
		if line = k.line(); line == "" {
			got.WriteString("(closed)")
			break
		}
		if !strings.HasPrefix(line, "INFO ") && line != "PING\r\n" { // these come when the server likes
			got.WriteString(line)
		}
	}
	k.side.note(step, map[string]string{"frames": got.String()})
}

// hpub returns the frame that publishes a header block and a body.
func hpub(subjects, header, body string) string {
	header = "NATS/1.0\n" + header + "\n\n"
	size := len(header) + strings.Count(header, "\n")
	return fmt.Sprintf("HPUB %s %d %d\n%s%s\n", subjects, size, size+len(body), header, body)
}

func TestServerInfo(t *testing.T) {
	compare(t, func(s *side) {
		var info map[string]any
		s.check(json.Unmarshal([]byte(strings.TrimPrefix(s.dial(quiet).info, "INFO ")), &info))
		seen := map[string]any{}
		for _, key := range strings.Fields("version api_lvl proto headers max_payload jetstream tls_required ldm host client_ip") {
			seen[key] = info[key]
		}
		for _, key := range strings.Fields("server_id server_name cluster client_id port connect_urls") {
			seen[key] = fmt.Sprintf("a %T", info[key])
		}
		s.note("INFO", seen)
	})
}

func TestCoreFrames(t *testing.T) {
	compare(t, func(s *side) {
		k := s.dial(quiet)
		k.exchange("SUB ~.a 1\nPUB ~.a 2\nhi\nPUB ~.a ~.r 0\n\npub ~.b 1\nx\n")
		k.exchange("SUB ~.w.* 2\nSUB ~.t.> 3\nPUB ~.w.x 0\n\nPUB ~.w.x.y 0\n\nPUB ~.t 0\n\nPUB ~.t.x.y 0\n\n")
		k.exchange(hpub("~.a", "b: 2\nA:1\nb:  3", "body"))
		k.exchange("UNSUB 1 4\nPUB ~.a 1\n4\nPUB ~.a 1\n5\n")
		k.exchange("UNSUB 2\nUNSUB 99\nPUB ~.w.x 0\n\n")
		k.exchange("SUB ~.q workers 4\nPUB ~.q 1\nx\n")
		k.exchange("SUB ~.inbox 5\nPUB ~.nobody ~.inbox 0\n\n")
		k.exchange("SUB ~..bad 6\n")

		s.dial(`{}`).exchange("SUB ~.v 1\nUNSUB 1\nPUB ~.v 0\n\n")
		s.dial(`{"verbose":false,"echo":false}`).exchange("SUB ~.e 1\nPUB ~.e 0\n\n")
		s.dial(`{"verbose":false,"pedantic":true}`).exchange("PUB ~..bad 0\n\n")
		s.dial(`{"verbose":false}`).exchange("SUB ~.i 1\nPUB ~.nobody ~.i 0\n\n")

		plain := s.dial(`{"verbose":false}`)
		plain.exchange("SUB ~.plain 1\n")
		k.exchange(hpub("~.plain", "A: 1", "stripped"))
		plain.until("stripped", "a client without headers")
	})
}

func TestCoreViolations(t *testing.T) {
	compare(t, func(s *side) {
		s.dial(quiet).exchange("BOGUS\n")
		s.dial(quiet).exchange("PUB ~.a 1048577\n")
		s.dial(`{"verbose":false,"no_responders":true}`)
	})
}

func TestCoreAcrossNodes(t *testing.T) {
	compare(t, func(s *side) {
		all := s.listen("~.>")
		s.send("~.note", "hello", "A: 1", "A: 2")
		all.take(1)
		all.close()

		_, err := s.third.QueueSubscribe(s.expand("~.echo"), "g", func(m *nats.Msg) { _ = m.Respond(m.Data) })
		s.check(err)
		s.spread()
		s.publish("~.echo", "there?")
	})
}
