package nats

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
	"github.com/flotillamq/flotilla/proto/subject"
)

const (
	asApp    = `,"user":"acme","pass":"app"`
	asReader = `,"user":"acme","pass":"read"`
)

func TestNothingButConnectWorksBeforeALogin(t *testing.T) {
	f := serveNode(t, Config{}, true)
	// The large publish is refused without its payload.
	for _, frames := range []string{"PING\r\n", "PONG\r\n", "SUB > 1\r\n", "PUB a 1000000\r\n", "CONNECT {}\r\nSUB > 1\r\n"} {
		c := f.dial()
		c.send(frames)
		c.expectLast("-ERR 'Authorization Violation'\r\n")
	}
}

func TestAGuestNeedsNoConnect(t *testing.T) {
	c := serve(t, Config{}).dial()
	c.exchange("PUB a 100000\r\n"+strings.Repeat("x", 100_000)+"\r\n", natswire.OK)
	c.exchange(`CONNECT {"user":"ignored"}`+"\r\n", natswire.OK)
}

func TestRefusedLogins(t *testing.T) {
	f := serveNode(t, Config{}, true)
	for code, want := range map[proto.Code]string{
		proto.CodeUnauthenticated: "-ERR 'Authorization Violation'\r\n",
		proto.CodeSuspended:       "-ERR 'Authorization Violation'\r\n",
		proto.CodeOverQuota:       "-ERR 'maximum account active connections exceeded'\r\n",
		proto.CodeBusy:            "",
	} {
		c := f.dial()
		c.send(`CONNECT {"auth_token":"` + string(code) + `"}` + "\r\n")
		c.expectLast(want)
	}
}

func TestAConnectionKeepsItsIdentity(t *testing.T) {
	f := serveNode(t, Config{}, true)
	c := f.connect(asReader)
	c.exchange("CONNECT {}\r\n", natswire.OK)
	c.send(`CONNECT {"echo":true` + asApp + "}\r\n")
	c.expectLast("-ERR 'Authorization Violation'\r\n")
	await(t, "the session to close", func() bool { return f.gate.open.Load() == 0 })
}

func TestTheClusterIsShownOnlyAfterALogin(t *testing.T) {
	f := serveNode(t, Config{}, true)
	f.cluster.setNodes(proto.NodeInfo{Online: true, Addresses: proto.Addresses{NATS: "other:1"}})
	c := f.dial()
	first := c.info
	if !first.AuthRequired || first.Nonce == "" || first.Nonce == f.dial().info.Nonce || first.ConnectURLs != nil || first.Cluster+first.Host+first.Go != "" {
		t.Errorf("got %+v", first)
	}
	c.exchange(`CONNECT {"verbose":false,"protocol":1,"nkey":"U","sig":"c2ln"`+asApp+"}\r\n", "")
	if c.readInfo(); !c.info.AuthRequired || c.info.Cluster == "" || !slices.Equal(c.info.ConnectURLs, []string{"other:1"}) {
		t.Errorf("got %+v", c.info)
	}
	if got, _ := f.gate.last(); string(got.Nonce) != first.Nonce || string(got.Signature) != "sig" || got.NKey != "U" || !got.Lasting {
		t.Errorf("got %+v", got)
	}
}

func TestAuthTimeoutCanBeSet(t *testing.T) {
	overPipes(t, Config{AuthTimeout: time.Second}, func(t *testing.T, p *pipes) {
		start := time.Now()
		if p.dial().expectLast("-ERR 'Authentication Timeout'\r\n"); time.Since(start) != time.Second {
			t.Errorf("closed after %v", time.Since(start))
		}
	})
}

func TestTheEndOfASessionClosesItsConnection(t *testing.T) {
	f := serveNode(t, Config{}, true)
	for code, want := range map[proto.Code]string{proto.CodeRevoked: "User Authentication Revoked", proto.CodeSuspended: "Account Authentication Expired"} {
		c := f.connect(asApp)
		c.exchange("SUB a 1\r\n", "")
		_, session := f.gate.last()
		session.revoke(proto.Errorf(code, "ended"))
		c.expectLast("-ERR '" + want + "'\r\n")
		if f.tenant.HasInterest("a") || f.gate.open.Load() != 0 {
			t.Errorf("%s: something outlived the connection", code)
		}
	}
}

func TestARevokedClientGetsNothingWhileItsReaderIsHeldUp(t *testing.T) {
	overPipes(t, Config{}, func(t *testing.T, p *pipes) {
		gate := newGate(&p.server.config, p.tenant, false)
		c := p.member("acme")
		c.send("PUB stored 0\r\n\r\n")
		p.broadcast("nobody", 0)
		_, session := gate.last()
		session.revoke(proto.Errorf(proto.CodeRevoked, "ended"))
		last := c.line()
		p.broadcast("acme", 1)
		<-p.tenant.unanswered
		if c.expectLast(""); last != string(natswire.Revoked.Frame()) {
			t.Errorf("got %q", last)
		}
	})
}

func TestRightsToPublishAndSubscribe(t *testing.T) {
	violation := func(what string) string { return "-ERR 'Permissions Violation for " + what + "'\r\n" }
	const ack = "$JS.ACK.S.C.1.1.1.1.0"
	for _, c := range []struct{ name, options, send, want, overheard string }{
		{"denied subject", asApp + `,"verbose":true`, "PUB denied 0\r\n\r\n", violation(`Publish to "denied"`), ""},
		{"denied subscription frees its sid", asApp, "SUB denied q 1\r\nSUB a 1\r\nPUB a 0\r\n\r\n",
			violation(`Subscription to "denied" using queue "q"`) + "MSG a 1 0\r\n\r\n", "MSG a 1 0\r\n\r\n"},
		{"reader publishes", asReader, "PUB a 0\r\n\r\nPUB $SYS.a 0\r\n\r\n", violation(`Publish to "a"`) + violation(`Publish to "$SYS.a"`), ""},
		{"reader stores", asReader, "PUB stored a 0\r\n\r\n", violation(`Publish to "stored"`), ""},
		{"reader acks", asReader, "PUB " + ack + " 0\r\n\r\n", violation(`Publish to "` + ack + `"`), ""},
		{"reader aims an answer", asReader, "PUB $JS.API.INFO a 0\r\n\r\nPUB $SYS.REQ.USER.INFO a 0\r\n\r\n", strings.Repeat(violation(`Publish with Reply of "a"`), 2), ""},
		{"a responder is aimed at JetStream", asApp, "PUB a $JS.API.STREAM.PURGE.S 0\r\n\r\nPUB a " + ack + " 0\r\n\r\n",
			violation(`Publish with Reply of "$JS.API.STREAM.PURGE.S"`) + violation(`Publish with Reply of "`+ack+`"`), ""},
		{"reader's request is not overheard", asReader, "PUB $JS.API.X 1\r\nx\r\n", "", ""},
		{"app's request is", asApp, "PUB $JS.API.X 1\r\nx\r\n", "", "MSG $JS.API.X 1 1\r\nx\r\n"},
		{"flow control", asReader, "PUB $JS.FC.S.C.x 1\r\nx\r\n", "", "MSG $JS.FC.S.C.x 1 0\r\n\r\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := serveNode(t, Config{}, true)
			onlooker, client := f.connect(asApp), f.dial()
			onlooker.exchange("SUB > 1\r\n", "")
			client.send(`CONNECT {"verbose":false` + c.options + "}\r\n")
			if strings.Contains(c.options, "verbose") {
				client.line()
			}
			client.exchange(c.send, c.want)
			onlooker.exchange("", c.overheard)
		})
	}
}

func TestOnlyCoreMessagesArePosted(t *testing.T) {
	f := serve(t, Config{})
	c := f.connect("")
	for _, target := range []string{"$JS.API.X", "$JS.ACK.S.C.1.1.1.1.0", "$JS.FC.S.C.x", "$SYS.REQ.SERVER.PING", "stored", "a", "$SYS.REQ.OWN", "$JS.hub.API.INFO"} {
		c.exchange("PUB "+target+" 0\r\n\r\n", "")
	}
	if got := f.tenant.posted.Load(); got != 3 {
		t.Errorf("%d were posted", got)
	}
}

func TestEveryListedSubjectIsARequest(t *testing.T) {
	for _, pattern := range Subjects() {
		if example := strings.NewReplacer("*", "x", ">", "x.y").Replace(pattern); !subject.ValidPattern(pattern) || addresseeOf(example) <= forClients {
			t.Errorf("%s is not served", pattern)
		}
	}
}

func TestStrangersCannotFloodTheLog(t *testing.T) {
	const linesPerSecond = 20
	var log bytes.Buffer
	overPipes(t, Config{Logger: zerolog.New(zerolog.SyncWriter(&log))}, func(t *testing.T, p *pipes) {
		for range 2 * linesPerSecond {
			c := p.dial()
			c.send(`CONNECT {"auth_token":"unauthenticated","pass":"hunter2"}` + "\r\n")
			c.expectLast(string(natswire.Unauthorized.Frame()))
		}
		if got := strings.Count(log.String(), "\n"); got != linesPerSecond || strings.Contains(log.String(), "hunter2") {
			t.Errorf("%d lines:\n%s", got, &log)
		}
	})
}
