package nats

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// instantSession is an engine that costs next to nothing, so that a benchmark shows the door's
// own time and allocations. Its one subscription hears all that no stream captures.
type instantSession struct {
	Session
	stream  proto.Assignment
	deliver func(*proto.CoreMessage) bool
}

func (s *instantSession) Subscribe(_ proto.Subscription, deliver func(*proto.CoreMessage) bool) (func(), error) {
	s.deliver = deliver
	return func() {}, nil
}

func (s *instantSession) Broadcast(m *proto.CoreMessage) bool { return s.deliver(m) }

func (s *instantSession) Post(_ context.Context, m *proto.CoreMessage, captured bool) (bool, error) {
	return !captured && s.deliver(m), nil
}

func (s *instantSession) Route(target string) *proto.Assignment {
	if target != "stored" {
		return nil
	}
	return &s.stream
}

func (s *instantSession) Publish(_ context.Context, _ *proto.Assignment, _ *proto.Publish, done func(proto.Receipt)) {
	done(proto.Receipt{Seq: 1})
}

// BenchmarkPublish pipelines messages over loopback, and reads what each brings back.
func BenchmarkPublish(b *testing.B) {
	const window = 256
	body := strings.Repeat("x", 128)
	for _, c := range []struct{ name, frame, answer string }{
		{"core", "PUB news 128\r\n" + body + "\r\n", "MSG news 1 128\r\n" + body + "\r\n"},
		{"stream", "PUB stored _INBOX.a 128\r\n" + body + "\r\n", "MSG _INBOX.a 1 22\r\n" + `{"stream":"S","seq":1}` + "\r\n"},
	} {
		b.Run(c.name, func(b *testing.B) {
			socket := dialInstant(b)
			frames, want := []byte(strings.Repeat(c.frame, window)), strings.Repeat(c.answer, window)
			got := make([]byte, len(want))
			b.ReportAllocs()
			for sent := 0; b.Loop(); sent++ {
				if sent%window > 0 {
					continue // it went with the first of its window
				}
				if _, err := socket.Write(frames); err != nil {
					b.Fatal(err)
				}
				if _, err := io.ReadFull(socket, got); err != nil || string(got) != want {
					b.Fatalf("got %.200q and %v", got, err)
				}
			}
		})
	}
}

// dialInstant returns a client that has subscribed to everything, at a server of its own.
func dialInstant(b *testing.B) net.Conn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	config := Config{Listener: listener, Cluster: &fakeCluster{}}
	gate := newGate(&config, &fakeTenant{}, false)
	config.Login = func(ctx context.Context, login proto.Login) (Session, error) {
		session, err := gate.logIn(ctx, login)
		return &instantSession{Session: session, stream: proto.Assignment{Config: proto.StreamConfig{Name: "S"}}}, err
	}
	result := make(chan error)
	go func() { result <- NewServer(config).Serve(b.Context()) }()
	b.Cleanup(func() {
		if err := <-result; err != nil {
			b.Error(err)
		}
	})

	socket, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = socket.Close() })
	fmt.Fprint(socket, `CONNECT {"verbose":false}`+"\r\nSUB > 1\r\n"+natswire.Ping)
	for in, line := bufio.NewReader(socket), ""; line != natswire.Pong; {
		if line, err = in.ReadString('\n'); err != nil {
			b.Fatal(err)
		}
	}
	return socket
}
