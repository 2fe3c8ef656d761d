package mesh

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func framed(frameType uint8, payload []byte) []byte {
	return append(appendFrameHead(nil, frameType, len(payload)), payload...)
}

// The mesh has no port and is never started, so it dials no address in the news.
func FuzzInbox(f *testing.F) {
	message := func(kind messageKind, service string, body []byte) []byte {
		return append(messageHead{kind: kind, size: len(body), call: 1, service: service}.appendTo(nil), body...)
	}
	call := message(kindCall, "echo", []byte("hello"))
	f.Add(slices.Concat(framed(0, call[:9]), appendPing(nil, vitals{Healthy: true}), framed(0, call[9:])))
	f.Add(framed(1, slices.Concat(message(kindSend, "unknown", nil), message(kindReply, "", []byte("x")))))
	f.Add(framed(0, message(kindFailure, "", proto.Encode(proto.Errorf(proto.CodeBusy, "busy")))))
	f.Add(framed(frameNews, proto.Encode(news{Cluster: "c", Neighbours: map[proto.NodeID]string{"n": "127.0.0.1:1"}})))
	f.Add(framed(frameProof, make([]byte, proofBytes)))
	f.Fuzz(func(t *testing.T, frames []byte) {
		m, err := New(Config{ID: "self", Name: "self"})
		if err != nil {
			t.Fatal(err)
		}
		defer m.Close()
		handled := 0
		m.Handle(Service{Name: "echo"}, func(r *Request) {
			handled += len(r.Body)
			r.Reply(r.Body)
		})
		l := newLink(m, "peer", "life", 2)
		l.trust = new(trust)
		in := inbox{link: l, source: bytes.NewReader(frames)}
		for err == nil {
			err = in.readFrame()
		}
		if handled > len(frames) {
			t.Fatalf("%d bytes of frames gave %d of messages", len(frames), handled)
		}
	})
}

// recording is a connection whose far end has said all that it will.
type recording struct {
	net.Conn
	said io.Reader
}

func (r recording) Read(b []byte) (int, error) { return r.said.Read(b) }
func (recording) Write(b []byte) (int, error)  { return len(b), nil }
func (recording) RemoteAddr() net.Addr         { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }

func hearing(t *testing.T, said []byte, as role) *session {
	t.Helper()
	keys, badKey := newKeyring([]string{"key"})
	encryption, err := newTLSConfig()
	if err := errors.Join(badKey, err); err != nil {
		t.Fatal(err)
	}
	conn := recording{said: bytes.NewReader(said)}
	return &session{socket: conn, conn: conn, tls: encryption, plain: true, trust: &trust{role: as, keys: keys}}
}

// A recording cannot answer a fresh nonce, so no input may pass.
func FuzzHandshake(f *testing.F) {
	challenge := slices.Concat([]byte{byte(purposeLink)}, []byte(magic), []byte{protocolVersion}, make([]byte, nonceBytes), []byte{flagPlain, 1, 'n'})
	f.Add(slices.Concat(challenge, []byte{0, 1, 0xa0}, make([]byte, 32)))
	f.Add(append(challenge, 0, 0))
	f.Fuzz(func(t *testing.T, said []byte) {
		dialer := hearing(t, said, roleDialer)
		dialer.purpose = purposeLink
		if hearing(t, said, roleAcceptor).examine("self") == nil || dialer.offer("self", greeting{}) == nil {
			t.Fatal("a handshake passed without the key")
		}
	})
}

// FuzzGreeting gets past the proof, by adding the right one.
func FuzzGreeting(f *testing.F) {
	f.Add(proto.Encode(greeting{Node: details{Life: "l", Name: "n", Tags: []string{"t"}, Address: ":1"}, Service: "s"}))
	f.Fuzz(func(t *testing.T, body []byte) {
		body = body[:min(len(body), maxGreetingBytes)]
		dialer := hearing(t, nil, roleDialer).trust
		said := slices.Concat(binary.BigEndian.AppendUint16(nil, uint16(len(body))), body, dialer.keys.prove(dialer.binding.claim(roleDialer, body)))
		if err := hearing(t, said, roleAcceptor).readGreeting(); err != nil && !isRefusal(err) {
			t.Fatalf("got %v, want a refusal", err)
		}
	})
}
