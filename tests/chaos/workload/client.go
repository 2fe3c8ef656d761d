package workload

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/chaos/history"
)

const (
	// attemptTimeout outlasts an election, but not every fault, so that requests
	// meet answers, refusals and silence.
	attemptTimeout = 2 * time.Second
	retryPause     = 50 * time.Millisecond
	// roaming is how many requests a client makes, on average, before it tries
	// another node. Without it, clients would gather on those that never failed.
	roaming = 100
)

// client is one goroutine's connection to one node at a time.
type client struct {
	load   *Load
	name   string
	random *rand.Rand

	choice      int // of the next node
	node        string
	connections int
	js          jetstream.JetStream // nil between connections
	leaving     atomic.Bool         // it wants another node

	progress  atomic.Int64
	lastError atomic.Value // a string
}

// connect reports false once the load is stopped.
func (c *client) connect() bool {
	if c.leaving.Swap(false) || c.js != nil && c.js.Conn().IsClosed() || c.connections > 0 && c.random.IntN(roaming) == 0 {
		c.hangUp()
	}
	for c.js == nil && c.load.ctx.Err() == nil {
		if err := c.dial(); err != nil {
			c.lastError.Store(err.Error())
			c.pause(retryPause)
		}
	}
	return c.load.ctx.Err() == nil
}

func (c *client) dial() error {
	nodes := *c.load.nodes.Load()
	n := nodes[c.choice%len(nodes)]
	c.choice = c.random.Int()
	conn, err := nats.Connect(n.URL(), nats.NoReconnect(), nats.Timeout(attemptTimeout), nats.FlusherTimeout(attemptTimeout),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})) // requests get their own errors
	if err != nil {
		return err
	}
	if c.js, err = jetstream.New(conn, jetstream.WithPublishAsyncTimeout(attemptTimeout)); err != nil {
		conn.Close()
		return err
	}
	c.node = n.Name
	c.connections++
	return nil
}

func (c *client) hangUp() {
	if c.js != nil {
		c.js.Conn().Close()
		c.js = nil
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
	ctx, cancel := context.WithTimeout(c.load.ctx, attemptTimeout)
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
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrConsumerNotFound) {
		record(c.load, &c.load.history.Denials, r)
	}
	return r
}

// outcomeOf goes by an error's words, since JetStream has one code for a
// request that was not served and for one that may have been.
func outcomeOf(err error) history.Outcome {
	var answer *jetstream.APIError
	switch {
	case err == nil:
		return history.Done
	case errors.Is(err, jetstream.ErrNoStreamResponse):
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
