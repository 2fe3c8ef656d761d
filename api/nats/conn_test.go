package nats

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

func TestGreeting(t *testing.T) {
	f := serve(t, Config{})
	info := f.dial().info
	if info.ServerName != "n1" || !strings.HasPrefix(info.Version, "2.12.") || info.Proto != 1 || !info.Headers || !info.JetStream ||
		info.MaxPayload != 1<<20 || info.ClientIP != "127.0.0.1" || fmt.Sprintf("%s:%d", info.Host, info.Port) != f.addr {
		t.Errorf("got %+v", info)
	}
	if second := f.dial().info; second.ClientID == info.ClientID {
		t.Errorf("two clients have id %d", info.ClientID)
	}
}

func TestExchanges(t *testing.T) {
	const (
		hpub         = "HPUB a 18 19\r\nNATS/1.0\r\nK: v\r\n\r\nx\r\n"
		pub          = "PUB a 1\r\nx\r\n"
		msg          = "MSG a 1 1\r\nx\r\n"
		noResponders = "HMSG r.1 9 33 33\r\nNATS/1.0 503\r\nNats-Subject: a\r\n\r\n\r\n"
	)
	for _, c := range []struct{ name, options, send, want string }{
		{"publish", "", "SUB * 1\r\nPUB a r 1\r\nx\r\nPUB a.b 0\r\n\r\n" + pub, "MSG a 1 r 1\r\nx\r\n" + msg},
		{"verbose by default", "", "CONNECT {}\r\nSUB a 1\r\n" + pub + "UNSUB 1\r\n", "+OK\r\n+OK\r\n+OK\r\n" + msg + "+OK\r\n"},
		{"no echo", `,"echo":false`, "SUB a 1\r\n" + pub, ""},
		{"headers", modern, "SUB a 1\r\n" + hpub, "HMSG a 1 18 19\r\nNATS/1.0\r\nK: v\r\n\r\nx\r\n"},
		{"headers stripped", "", "SUB a 1\r\n" + hpub, msg},
		{"queue group", "", "SUB a q 1\r\nSUB a q 2\r\n" + pub, msg},
		{"repeated sid", "", "SUB a 1\r\nSUB * 1\r\n" + pub, msg},
		{"unsubscribe", "", "SUB a 1\r\nUNSUB 1\r\nUNSUB 7\r\n" + pub, ""},
		{"limit counts from the start", "", "SUB a 1\r\n" + pub + "UNSUB 1 2\r\n" + pub + pub, msg + msg},
		{"limit already reached", "", "SUB a 1\r\n" + pub + pub + "UNSUB 1 1\r\n" + pub, msg + msg},
		{"sid is free after its limit", "", "SUB a 1\r\nUNSUB 1 1\r\n" + pub + "SUB a 1\r\n" + pub, msg + msg},
		{"no responders", modern, "SUB r.* 9\r\nPUB a r.1 0\r\n\r\nPUB a other 0\r\n\r\n", noResponders},
		{"no responders after unsubscribe", modern, "SUB r.* 9\r\nPUB a r.1 0\r\n\r\nUNSUB 9\r\nPUB a r.1 0\r\n\r\n", noResponders},
		{"no responders is opt-in", `,"headers":true`, "SUB r.* 9\r\nPUB a r.1 0\r\n\r\n", ""},
		{"wildcard in a publish", "", "SUB a.* 1\r\nPUB a.> 0\r\n\r\n", "MSG a.> 1 0\r\n\r\n"},
		{"bad pattern", "", "SUB a..b 1\r\nSUB >.a 2\r\n", strings.Repeat("-ERR 'Invalid Subject'\r\n", 2)},
		{"bad subject or reply", "", "SUB > 1\r\nPUB a..b 0\r\n\r\nPUB a r. 0\r\n\r\n" + pub, strings.Repeat("-ERR 'Invalid Publish Subject'\r\n", 2) + msg},
		{"bad subject, not pedantic", modern, "SUB > 1\r\nPUB a..b 0\r\n\r\n", ""},
	} {
		t.Run(c.name, func(t *testing.T) { serve(t, Config{}).connect(c.options).exchange(c.send, c.want) })
	}
}

func TestViolationEndsOnlyItsConnection(t *testing.T) {
	f := serve(t, Config{MaxPayload: 100})
	bystander := f.connect("")
	bystander.exchange("SUB > 1\r\n", "")
	for input, want := range map[string]natswire.Refusal{
		"HELLO\r\n":         natswire.UnknownOperation,
		"CONNECT {\r\n":     natswire.UnknownOperation,
		"PUB a 1\r\nxy\r\n": natswire.UnknownOperation,
		"PUB a 500000\r\n" + strings.Repeat("x", 500000): natswire.PayloadTooLarge,
		"SUB " + strings.Repeat("a", 5000):               natswire.ControlLineTooLong,
	} {
		c := f.connect("")
		c.send("SUB offender 1\r\n" + input)
		c.expectLast("-ERR '" + string(want) + "'\r\n")
	}
	bystander.exchange("UNSUB 1\r\n", "")
	if f.tenant.HasInterest("offender") {
		t.Error("a subscription outlived its connection")
	}
}

func TestSubscriptionsAreBounded(t *testing.T) {
	c := serve(t, Config{}).connect("")
	const tokens = 2000
	deep := strings.Repeat("*.", tokens-1) + "*"
	for sid := range maxSubscriptionBytes / (tokens*bytesPerToken + len(deep) + len("000")) {
		c.send(fmt.Sprintf("SUB %s %03d\r\n", deep, sid))
	}
	c.exchange("SUB "+deep+" new\r\n", "-ERR 'maximum subscriptions exceeded'\r\n")
	c.exchange("UNSUB 000\r\nSUB "+deep+" new\r\n", "")
}

func TestConnectionsAreBounded(t *testing.T) {
	f := serve(t, Config{MaxConnections: 1})
	first := f.connect("")
	f.dial().expectLast("-ERR 'maximum connections exceeded'\r\n")
	first.exchange("", "")
}

// unusedListener lets a Server describe itself.
type unusedListener struct{ net.Listener }

func (unusedListener) Addr() net.Addr { return &net.TCPAddr{} }

// inFakeTime runs a test on a pipe, whose deadlines follow synctest's clock.
func inFakeTime(t *testing.T, test func(*testing.T, *rawClient)) {
	overPipes(t, Config{}, func(t *testing.T, p *pipes) { test(t, p.dial()) })
}

func TestUnfinishedHandshakeTimesOut(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *rawClient) {
		start := time.Now()
		time.Sleep(9 * time.Second)
		c.send("CONNECT {")
		c.expectLast("-ERR 'Authentication Timeout'\r\n")
		if took := time.Since(start); took != 10*time.Second {
			t.Errorf("closed after %v", took)
		}
	})
}

func TestConnectionLastsWhilePingsAreAnswered(t *testing.T) {
	inFakeTime(t, func(t *testing.T, c *rawClient) {
		start := time.Now()
		for range 5 {
			c.send(natswire.Pong)
			if line := c.line(); line != natswire.Ping {
				t.Fatalf("got %q", line)
			}
		}
		c.expectLast("PING\r\n-ERR 'Stale Connection'\r\n")
		if took := time.Since(start); took != 7*2*time.Minute {
			t.Errorf("closed after %v", took)
		}
	})
}

func TestLaterInfo(t *testing.T) {
	f := serve(t, Config{})
	current, old, shakingHands := f.connect(modern), f.connect(""), f.dial()
	up := proto.NodeInfo{Online: true, Addresses: proto.Addresses{NATS: "127.0.0.1:1"}}
	f.cluster.setNodes(up, proto.NodeInfo{Addresses: proto.Addresses{NATS: "127.0.0.1:2"}}, proto.NodeInfo{Online: true})

	old.exchange("", "")
	shakingHands.exchange(`CONNECT {"verbose":false,"protocol":1}`+"\r\n", "")
	for _, c := range []*rawClient{current, shakingHands} {
		id := c.info.ClientID
		c.readInfo()
		if !slices.Equal(c.info.ConnectURLs, []string{up.Addresses.NATS}) || c.info.ClientID != id || c.info.MaxPayload == 0 {
			t.Errorf("got %+v", c.info)
		}
	}
	f.cluster.setNodes(up)
	current.exchange("", "")
}

func TestSlowSubscriberIsCutOff(t *testing.T) {
	f := serve(t, Config{MaxPending: 1 << 20})
	slow, healthy := f.connect(""), f.connect("")
	slow.exchange("SUB a 1\r\nSUB slow 2\r\n", "")
	healthy.exchange("SUB a 1\r\n", "")
	body := strings.Repeat("x", 100_000)
	await(t, "the slow subscriber to go", func() bool {
		healthy.exchange("PUB a 100000\r\n"+body+"\r\n", "MSG a 1 100000\r\n"+body+"\r\n")
		return !f.tenant.HasInterest("slow")
	})
	if rest, err := io.ReadAll(slow.in); errors.Is(err, os.ErrDeadlineExceeded) || bytes.Contains(rest, []byte("-ERR")) {
		t.Errorf("want a close without an error frame, which would stop a library from reconnecting; the read gave %v", err)
	}
}

func TestLibraryRequests(t *testing.T) {
	f := serve(t, Config{})
	responder, requester := f.library(), f.library()
	_, err := responder.Subscribe("echo", func(m *natsgo.Msg) { _ = m.RespondMsg(&natsgo.Msg{Header: m.Header, Data: m.Data}) })
	if err := errors.Join(err, responder.FlushTimeout(patience)); err != nil {
		t.Fatal(err)
	}
	for _, size := range []int{0, 1, chunkBytes, 1_000_000} {
		sent := &natsgo.Msg{Subject: "echo", Header: natsgo.Header{"K": {"v"}}, Data: bytes.Repeat([]byte("0123456"), size/7+1)[:size]}
		got, err := requester.RequestMsg(sent, patience)
		if err != nil || got.Header.Get("K") != "v" || !bytes.Equal(got.Data, sent.Data) {
			t.Fatalf("a request of %d bytes did not come back intact: %v", size, err)
		}
	}
	if _, err := requester.Request("nobody", nil, patience); !errors.Is(err, natsgo.ErrNoResponders) {
		t.Errorf("got %v", err)
	}
}
