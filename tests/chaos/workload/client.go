package workload

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/nats-io/nats.go/jetstream"

	sdk "github.com/flotillamq/flotilla/client"
	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/tests/chaos/history"
)

const (
	retryPause = 50 * time.Millisecond
	// roaming is how many requests a client makes, on average, before it tries
	// another node. Without it, clients would gather on those that never failed.
	roaming = 100
)

// client is one goroutine's connection, through one node at a time.
type client struct {
	load   *Load
	name   string
	random *rand.Rand
	via    protocol

	choice      int // of the next node
	node        string
	connections int
	disconnect  func()      // nil between connections
	leaving     atomic.Bool // it wants another node

	// Its protocol sets one of these.
	js  jetstream.JetStream
	sdk *sdk.Client
	api *admin.Client
	sqs *sqs.Client

	progress  atomic.Int64
	lastError atomic.Value // a string
}

// connect reports false once the load is stopped.
func (c *client) connect() bool {
	if c.leaving.Swap(false) || c.js != nil && c.js.Conn().IsClosed() || c.connections > 0 && c.random.IntN(roaming) == 0 {
		c.hangUp()
	}
	for c.disconnect == nil && c.load.ctx.Err() == nil {
		if err := c.dial(); err != nil {
			c.lastError.Store(err.Error())
			c.pause(retryPause)
		}
	}
	return c.load.ctx.Err() == nil
}

func (c *client) dial() (err error) {
	nodes := *c.load.nodes.Load()
	n := nodes[c.choice%len(nodes)]
	c.choice = c.random.Int()
	if c.disconnect, err = c.via.dial(c, n); err == nil {
		c.node = n.Name
		c.connections++
	}
	return err
}

func (c *client) hangUp() {
	if c.disconnect != nil {
		c.disconnect()
		c.disconnect = nil
	}
}

func (c *client) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-c.load.ctx.Done():
	}
}

// do makes one request. It is safe for concurrent use on one connection.
func (c *client) do(request func(context.Context) error) history.Request {
	ctx, cancel := context.WithTimeout(c.load.ctx, c.via.patience)
	defer cancel()
	r := c.begin()
	return c.end(r, request(ctx))
}

func (c *client) begin() history.Request {
	return history.Request{Client: c.name, Node: c.node, Call: c.load.now()}
}

func (c *client) end(r history.Request, err error) history.Request {
	r.Return, r.Outcome = c.load.now(), outcomeOf(err)
	if err == nil {
		return r
	}
	r.Error = err.Error()
	c.lastError.Store(r.Error)
	// Those that stay after a refusal go on testing a node that is cut off.
	if r.Outcome == history.Unknown || rand.IntN(4) == 0 {
		c.leaving.Store(true)
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrConsumerNotFound) || sdk.ErrorCode(err) == "queue_not_found" || deniedBySQS(err) {
		record(c.load, &c.load.history.Denials, r)
	}
	return r
}

// outcomeOf takes the SDK at its word. For nats.go it goes by an error's text, since
// JetStream has one code for a request that was not served and for one that may have been.
func outcomeOf(err error) history.Outcome {
	var answer *jetstream.APIError
	switch {
	case err == nil:
		return history.Done
	case errors.Is(err, jetstream.ErrNoStreamResponse), errors.Is(err, sdk.ErrUnavailable), errors.Is(err, sdk.ErrRefused), refusedBySQS(err):
		return history.Refused
	case !errors.As(err, &answer), answer.Code == http.StatusInternalServerError, strings.Contains(answer.Description, "may or may not"):
		return history.Unknown
	default:
		return history.Refused
	}
}

// handle caches what a client has looked up on its present connection.
type handle[T any] struct {
	value      T
	connection int
}

func (h *handle[T]) get(c *client, lookUp func(context.Context) (T, error)) (value T, ok bool) {
	if h.connection != c.connections {
		r := c.do(func(ctx context.Context) (err error) {
			h.value, err = lookUp(ctx)
			return err
		})
		if r.Outcome != history.Done {
			c.pause(retryPause)
			return value, false
		}
		h.connection = c.connections
	}
	return h.value, true
}
