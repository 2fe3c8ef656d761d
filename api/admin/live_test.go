package admin

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

func (rt route) isFeed() bool { return rt.pattern == "GET "+livePath }

// Pulse moves on by two seconds and ten publishes each time.
func (f fakeTenant) Pulse(_ context.Context, stream string) (*proto.Pulse, error) {
	n := f.pulses.Add(1)
	activity := proto.Activity{Traffic: proto.Traffic{MessagesIn: 10 * n, BytesOut: 3 * n}, Latencies: proto.Latencies{2: 10 * n}}
	pulse := &proto.Pulse{Time: time.Unix(2*int64(n), 0), Nodes: map[proto.NodeID]proto.Activity{"a": activity}}
	if stream != "" {
		pulse.Backlog.Add(proto.ConsumerLag{Stream: stream, Consumer: "c", Lag: 4, Unacked: 1})
	}
	return pulse, fakeSession{fake: f.fake}.Err()
}

// feedRig serves a closed node, until stop.
type feedRig struct {
	*testing.T
	*fake
	url  string
	stop func()
}

func newFeedRig(t *testing.T, limits feedLimits) *feedRig {
	f := newFake()
	f.closed, f.origins = true, []string{"https://listed.test"}
	server := httptest.NewUnstartedServer(newHandler(f.served(), Operator, maxBufferedBytes, limits))
	serving, stop := context.WithCancel(t.Context())
	server.Config.BaseContext = func(net.Listener) context.Context { return serving }
	server.Start()
	t.Cleanup(server.Close)
	return &feedRig{t, f, server.URL + livePath, stop}
}

var briskFeeds = feedLimits{open: 4, interval: time.Millisecond, stall: time.Minute}

func offer(token string) string {
	return schema.AuthorizationProtocol + base64.RawURLEncoding.EncodeToString([]byte("Bearer "+token))
}

// dial returns the reply to the handshake as text.
func (r *feedRig) dial(query, origin string, protocols ...string) (*websocket.Conn, string) {
	r.Helper()
	options := &websocket.DialOptions{Subprotocols: append(protocols, schema.LiveProtocol), HTTPHeader: http.Header{}}
	if origin != "" {
		options.HTTPHeader.Set("Origin", origin)
	}
	conn, reply, err := websocket.Dial(r.Context(), r.url+query, options) //nolint:bodyclose // the library has
	if reply == nil {
		r.Fatal(err)
	}
	var body []byte
	if err == nil {
		r.Cleanup(func() { _ = conn.CloseNow() })
	} else {
		body, _ = io.ReadAll(reply.Body)
	}
	return conn, fmt.Sprintf("%d %s %v", reply.StatusCode, body, reply.Header)
}

func (r *feedRig) wantEnd(conn *websocket.Conn, code websocket.StatusCode, reason string) {
	r.Helper()
	var err error
	for err == nil {
		_, _, err = conn.Read(r.Context())
	}
	if end, _ := errors.AsType[websocket.CloseError](err); end.Code != code || !strings.Contains(end.Reason, reason) {
		r.Errorf("it ended with %v, want %v %s", err, code, reason)
	}
}

func (r *feedRig) awaitSessions(want int64) {
	for r.sessions.Load() != want {
		time.Sleep(time.Millisecond)
	}
}

func TestTheFeedHasTheRatesBetweenItsFrames(t *testing.T) {
	r := newFeedRig(t, briskFeeds)
	conn, _ := r.dial("?stream=ORDERS", "", offer("read@acme"))
	const lag = `"lag":{"total":4,"unacked":1,"consumers":[{"stream":"ORDERS","consumer":"c","lag":4,"unacked":1}]}}`
	cluster := strings.TrimSpace(r.ask("GET /v1/cluster", "", bearer("root")...).Body.String())
	for i, traffic := range []string{
		`{"messages_in":0,"messages_out":0,"bytes_in":0,"bytes_out":0}`,
		`{"messages_in":5,"messages_out":0,"bytes_in":0,"bytes_out":1.5,"publish_p50_ms":0.75,"publish_p99_ms":0.995}`,
	} {
		want := fmt.Sprintf(`{"time":"1970-01-01T00:00:0%dZ","cluster":%s,"traffic":%s,%s`, 2*i+2, cluster, traffic, lag)
		if kind, frame, err := conn.Read(t.Context()); err != nil || kind != websocket.MessageText || string(frame) != want {
			t.Errorf("got  %s, %v\nwant %s", frame, err, want)
		}
	}
}

func TestWhoGetsAFeed(t *testing.T) {
	r := newFeedRig(t, defaultFeedLimits)
	for _, c := range []struct{ query, origin, protocol, want string }{
		{"", "", offer("read@acme"), "101 "},
		{"?tenant=acme", strings.TrimSuffix(r.url, livePath), offer("root"), "101 "},
		{"", "https://listed.test", offer("root"), "101 "},
		{"", "https://other.test", offer("root"), "403 " + refusal(schema.CodeCrossOrigin)},
		{"", "", "other", "401 " + refusal(proto.CodeUnauthenticated)},
		{"", "", offer("wrong"), "401 " + refusal(proto.CodeUnauthenticated)},
		{"", "", offer("root") + "!", "400 " + refusal(proto.CodeBadRequest) + "in a subprotocol"},
		{"?tenant=$G", "", offer("admin@acme"), "403 " + refusal(proto.CodeForbidden)},
		{"?stream=a.b", "", offer("root"), "400 " + refusal(proto.CodeBadRequest)},
	} {
		conn, reply := r.dial(c.query, c.origin, c.protocol)
		if !strings.HasPrefix(reply, c.want) || conn != nil && conn.Subprotocol() != schema.LiveProtocol {
			t.Errorf("%+v: got %s", c, reply)
		}
		if _, secret, found := strings.Cut(c.protocol, "."); found && strings.Contains(reply, secret) {
			t.Errorf("%+v: the reply has the credential: %s", c, reply)
		}
	}
	want(t, r.ask("GET "+livePath, "", bearer("root")...), 400, "is a WebSocket")
	want(t, r.ask("GET /v1/cluster", "", "Sec-WebSocket-Protocol", offer("root")), 401)
}

func TestAListedOriginIsNotLentTheBrowsersCertificate(t *testing.T) {
	config, certified := newFake().served(), false
	config.Node, config.AllowedOrigins = &fake{closed: true}, []string{"https://listed.test"}
	config.Login = func(_ context.Context, login proto.Login) (Session, error) {
		certified = len(login.Certified) > 0
		return nil, proto.Errorf(proto.CodeUnauthenticated, "who?")
	}
	chain := []*x509.Certificate{{Subject: pkix.Name{CommonName: "al"}, DNSNames: []string{"al.test"}}}
	for origin, want := range map[string]bool{"https://example.com": true, "https://listed.test": false} {
		r := httptest.NewRequest("GET", livePath, nil)
		r.Header.Set("Origin", origin)
		r.TLS = &tls.ConnectionState{PeerCertificates: chain, VerifiedChains: [][]*x509.Certificate{chain}}
		if NewHandler(config, Operator).ServeHTTP(httptest.NewRecorder(), r); certified != want {
			t.Errorf("from %s, the certificate counted: %v", origin, certified)
		}
	}
}

func TestAFeedEndsAndSaysWhy(t *testing.T) {
	idle := feedLimits{open: 2, interval: time.Hour, stall: time.Minute}
	for _, c := range []struct {
		end    func(*feedRig)
		code   websocket.StatusCode
		reason string
	}{
		{func(r *feedRig) { close(r.revoked) }, websocket.StatusPolicyViolation, "revoked"},
		{func(r *feedRig) { r.stop() }, websocket.StatusGoingAway, "stopping"},
	} {
		r := newFeedRig(t, idle)
		conn, _ := r.dial("", "", offer("root"))
		if _, _, err := conn.Read(t.Context()); err != nil {
			t.Fatal(err)
		}
		c.end(r)
		r.wantEnd(conn, c.code, c.reason)
		r.awaitSessions(0)
	}
}

func TestAClientThatReadsNothingIsSentOneFrame(t *testing.T) {
	r := newFeedRig(t, feedLimits{open: 2, interval: time.Millisecond, stall: 50 * time.Millisecond})
	conn, _ := r.dial("", "", offer("root"))
	r.awaitSessions(0)
	if _ = conn.CloseNow(); r.pulses.Load() != 1 {
		t.Errorf("it was sent %d", r.pulses.Load())
	}
}

func TestATenantCannotTakeAllFeeds(t *testing.T) {
	r := newFeedRig(t, briskFeeds)
	first, _ := r.dial("", "", offer("read@acme"))
	_ = first.CloseNow()
	r.awaitSessions(0) // and so its place is free again
	for _, c := range []struct{ token, want string }{
		{"read@acme", "101"}, {"read@acme", "101"}, {"read@acme", "503 " + refusal(proto.CodeBusy)}, {"root", "101"},
	} {
		if _, reply := r.dial("", "", offer(c.token)); !strings.HasPrefix(reply, c.want) {
			t.Errorf("%s got %s, want %s", c.token, reply, c.want)
		}
	}
}
