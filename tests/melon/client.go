// Package melon is a raw-frame client of the queue protocol, for tests. It shares no
// code with the server's codec, so that the two cannot agree on a mistake.
//
// Invariants:
//   - A reply out of order fails the test, and so does a frame type that MelonMQ lacks,
//     unless the client has sent HELLO.
//   - Waiting is for a frame. harness.Patience bounds it only so that a hang becomes a failure.
//
// It is not for import outside Flotilla, and may change in any release.
package melon

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"math"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/tests/harness"
)

const (
	heartbeatInterval = 10 * time.Second
	heartbeatID       = math.MaxUint64
	// maxUnread frames of each kind are kept. Then the client stops reading its socket.
	maxUnread = 1 << 13
)

var plainTypes = strings.Fields(`AUTH DECLAREQUEUE PUBLISH CONSUMESUBSCRIBE DELIVER ACK NACK SETPREFETCH
	DECLAREEXCHANGE BINDQUEUE UNBINDQUEUE STREAMACK HEARTBEAT ERROR`)

// Client is one connection. Its methods are for the test's own goroutine.
type Client struct {
	t       harness.T
	socket  net.Conn
	lastID  uint64
	greeted atomic.Bool

	// These are closed when the connection has ended.
	replies, deliveries, pushes chan Frame

	closing chan struct{}
	close   func()
}

// Dial connects to a queue listener. The client sends heartbeats, as MelonMQ's does,
// and is closed when t ends.
func Dial(t harness.T, address string) *Client {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return start(t, socket, (*Client).read, (*Client).beat)
}

// Over is Dial for a connection that is already made, and sends no heartbeats.
func Over(t harness.T, socket net.Conn) *Client { return start(t, socket, (*Client).read) }

func start(t harness.T, socket net.Conn, loops ...func(*Client)) *Client {
	c := &Client{t: t, socket: socket, closing: make(chan struct{})}
	c.replies, c.deliveries, c.pushes = make(chan Frame, maxUnread), make(chan Frame, maxUnread), make(chan Frame, maxUnread)
	var running sync.WaitGroup
	for _, loop := range loops {
		running.Go(func() { loop(c) })
	}
	c.close = sync.OnceFunc(func() {
		close(c.closing)
		_ = socket.Close()
		running.Wait()
	})
	t.Cleanup(c.close)
	return c
}

// Close drops the connection.
func (c *Client) Close() { c.close() }

func (c *Client) beat() {
	for {
		select {
		case <-c.closing:
			return
		case <-time.After(heartbeatInterval):
			_, _ = c.socket.Write(Encode("HEARTBEAT", heartbeatID, nil)) // the reader reports an end
		}
	}
}

func (c *Client) read() {
	defer close(c.replies)
	defer close(c.deliveries)
	defer close(c.pushes)
	in := bufio.NewReader(c.socket)
	for arrival := 1; ; arrival++ {
		frame, ok := c.readFrame(in)
		if !ok {
			return
		}
		frame.Arrival = arrival
		kind := c.replies
		switch {
		case frame.CorrID == heartbeatID:
			continue
		case frame.Type == "DELIVER":
			kind = c.deliveries
		case frame.CorrID == 0 && frame.Type != "ERROR":
			kind = c.pushes
		}
		if !c.greeted.Load() && (kind == c.pushes || !slices.Contains(plainTypes, frame.Type)) {
			c.t.Errorf("a client that sent no HELLO got %v", frame)
		}
		select {
		case kind <- frame:
		case <-c.closing:
			return
		}
	}
}

func (c *Client) readFrame(in io.Reader) (frame Frame, ok bool) {
	var length uint32
	if binary.Read(in, binary.LittleEndian, &length) != nil {
		return frame, false
	}
	data := make([]byte, length)
	if _, err := io.ReadFull(in, data); err != nil {
		return frame, false
	}
	// A map, since a struct would match names in any case.
	var envelope map[string]json.RawMessage
	err := json.Unmarshal(data, &envelope)
	for name, into := range map[string]any{"type": &frame.Type, "corrId": &frame.CorrID, "payload": &frame.Fields} {
		if decoder := json.NewDecoder(bytes.NewReader(envelope[name])); err == nil {
			decoder.UseNumber()
			err = decoder.Decode(into)
		}
	}
	if err != nil {
		c.t.Errorf("the server sent %.200q: %v", data, err)
	}
	return frame, err == nil
}

// Write sends bytes as they are.
func (c *Client) Write(data []byte) {
	c.t.Helper()
	if _, err := c.socket.Write(data); err != nil {
		c.t.Fatalf("%v", err)
	}
}

// Send sends a request without waiting, and returns its corrId.
func (c *Client) Send(kind string, payload Fields) uint64 {
	c.t.Helper()
	if kind == "HELLO" {
		c.greeted.Store(true)
	}
	c.lastID++
	c.Write(Encode(kind, c.lastID, payload))
	return c.lastID
}

// Reply returns the next reply, which must have that corrId.
func (c *Client) Reply(corrID uint64) Frame {
	c.t.Helper()
	frame := c.await(c.replies, "a reply")
	if frame.CorrID != corrID {
		c.t.Fatalf("got %v, want the reply to request %d", frame, corrID)
	}
	return frame
}

// Next returns the next DELIVER.
func (c *Client) Next() Frame {
	c.t.Helper()
	return c.await(c.deliveries, "a delivery")
}

// Deliveries is for a test that waits on several clients. It is closed with the connection.
func (c *Client) Deliveries() <-chan Frame { return c.deliveries }

// Push returns the next push of that type, and drops those of other types before it.
func (c *Client) Push(kind string) Frame {
	c.t.Helper()
	for {
		if frame := c.await(c.pushes, kind); frame.Type == kind {
			return frame
		}
	}
}

// AwaitEnd waits until the server closes the connection, which must bring no more replies.
func (c *Client) AwaitEnd() {
	c.t.Helper()
	select {
	case frame, open := <-c.replies:
		if open {
			c.t.Fatalf("got %v, want the connection closed", frame)
		}
	case <-time.After(harness.Patience):
		c.t.Fatalf("the server did not close the connection")
	}
}

func (c *Client) await(frames <-chan Frame, what string) Frame {
	c.t.Helper()
	select {
	case frame, open := <-frames:
		if open {
			return frame
		}
		c.t.Fatalf("the connection ended before %s came", what)
	case <-time.After(harness.Patience):
		c.t.Fatalf("gave up waiting for %s", what)
	}
	return Frame{}
}
