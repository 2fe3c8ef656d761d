package security

import (
	"errors"
	"net/http"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/melon"
)

// What is used through one node counts at another.
func TestLimitsHoldOverAllNodes(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{InMemory: true, Closed: true})
	here, there := c.Nodes[0], c.Nodes[1]
	fill := func(name string, limits melon.Fields) (token string) {
		token = newQueueTenant(t, here, name, limits).token("operator")
		here.As(token).MustCall(http.MethodPost, "/v1/queues", melon.Fields{"name": "Q"}, nil)
		here.As(token).MustCall(http.MethodPost, "/v1/queues/Q/send", make([]byte, 100_000), nil)
		return token
	}
	awaitSend := func(n *harness.Node, token, code string) {
		harness.Await(t, "a send to end in "+code, func() error {
			err := n.As(token).Call(http.MethodPost, "/v1/queues/Q/send", []byte("x"), nil)
			refusal, refused := errors.AsType[*harness.StatusError](err)
			return unless(refused && refusal.Code == code || err == nil && code == "")
		})
	}
	// A send of one byte at a time would take far longer than the test waits to reach either limit.
	awaitSend(there, fill("fast", melon.Fields{"rates": melon.Fields{"bytes_in": 1000}}), "rate_limited")
	full := fill("full", melon.Fields{"storage_bytes": 100_000})
	for _, n := range c.Nodes {
		awaitSend(n, full, "over_quota")
	}
	there.As(full).MustCall(http.MethodPost, "/v1/queues/Q/purge", nil, nil)
	awaitSend(there, full, "")

	token := newQueueTenant(t, here, "lone", melon.Fields{"connections": 1}).token("app")
	held := here.As(token).Connect()
	admits := func() bool {
		conn, err := there.Dial(nats.Token(token))
		if err == nil {
			conn.Close()
		}
		return err == nil
	}
	harness.Await(t, "a second connection to be refused", func() error { return unless(!admits()) })
	held.Close()
	harness.Await(t, "its place to be free", func() error { return unless(admits()) })
}
