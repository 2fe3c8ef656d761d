package cluster

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/faults"
	"github.com/flotillamq/flotilla/tests/harness"
)

// wantUnlogged looks for secrets in the forms that Go's loggers give to bytes.
func wantUnlogged(t *testing.T, c *harness.Cluster, secrets ...string) {
	t.Helper()
	logs := c.Logs()
	if logs == "" {
		t.Fatal("the nodes logged nothing at all")
	}
	for _, secret := range secrets {
		b := []byte(secret)
		for _, form := range []string{secret, hex.EncodeToString(b), base64.StdEncoding.EncodeToString(b), fmt.Sprintf("%d", b)} {
			if strings.Contains(logs, form) {
				t.Errorf("the logs hold %q as %q", secret, form)
			}
		}
	}
}

// sendRaw writes to a node's NATS port, and waits for the node to hang up.
func sendRaw(t *testing.T, n *harness.Node, text string) {
	t.Helper()
	conn, err := net.Dial("tcp", n.NATSAddr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(harness.Patience)); err != nil {
		t.Fatal(err)
	}
	if _, err := io.WriteString(conn, "CONNECT {}\r\n"+text); err != nil {
		t.Fatal(err)
	}
	if answer, err := io.ReadAll(conn); !strings.Contains(string(answer), "-ERR") {
		t.Fatalf("%q was answered with %q (error %v), want -ERR", text, answer, err)
	}
}

func TestLogsHoldNoBodyAndNoKey(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	const secret = "card-4929123456781234"
	c := harness.Start(t, harness.Options{Configure: func(_ int, n *harness.Node) {
		n.Env = []string{"FLOTILLA_LOG_LEVEL=debug"}
	}})
	drive.CreateStream(t, c.Nodes[0].JetStream(), "CARDS", 3)
	leader := c.AwaitCurrent("CARDS")
	gateway := c.Live(leader)[0]
	js := gateway.JetStream()

	// A body is most likely to be logged when something goes wrong with it.
	drive.PublishAt(t, js, "CARDS", 1, []byte(secret))
	if _, err := js.Publish(t.Context(), "CARDS", []byte(secret), jetstream.WithExpectLastSequence(9)); err == nil {
		t.Error("a publish that expected the wrong sequence was accepted")
	}
	if _, err := js.Conn().Request("$JS.API.STREAM.CREATE.BAD", []byte(secret), harness.Patience); err != nil {
		t.Errorf("a malformed request got no answer: %v", err)
	}
	sendRaw(t, gateway, "PUB CARDS 0\r\n"+secret+"\r\n")
	sendRaw(t, gateway, "PUB CARDS 2\r\nok\r\n"+secret+"\r\n")
	faults.FlipText(t, leader, []byte(secret))
	drive.WantBody(t, drive.OpenStream(t, js, "CARDS"), 1, []byte(secret))
	leader.Kill()
	c.Restart()
	drive.Confirm(t, drive.Fetch(t, drive.CreateWorker(t, js, "CARDS"), 1)...)
	for _, n := range c.Nodes {
		n.Stop()
	}

	// The first half is what the flipped bit left intact.
	wantUnlogged(t, c, secret, secret[:len(secret)/2], c.Key)
}
