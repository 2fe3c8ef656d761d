package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/client/internal/fault"
	"github.com/flotillamq/flotilla/client/internal/lane"
	"github.com/flotillamq/flotilla/client/internal/link"
	"github.com/flotillamq/flotilla/client/internal/pool"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

var errClientClosed = fmt.Errorf("the client is %w", ErrClosed)

// Client is an application's link to a cluster. One is enough for a process.
type Client struct {
	dialer    *link.Dialer
	pool      *pool.Pool
	lanes     *lane.Dispatcher
	retryFor  time.Duration
	publishes lane.Ledger

	mu        sync.Mutex
	consumers map[*Consumer]struct{} // nil once closed
}

// Connect returns a Client as soon as one of the URL's hosts has let it in. It tries
// each of them once, and the context bounds only that. The URL has this form, where
// melons asks for TLS, and a port is 5672 unless given:
//
//	melon[s]://[user:password@|:token@]host[:port][,host[:port]...]
func Connect(ctx context.Context, url string, options Options) (*Client, error) {
	e, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	if err := options.complete(e); err != nil {
		return nil, err
	}
	dialer, err := options.dialer(e)
	if err != nil {
		return nil, err
	}
	c := &Client{dialer: dialer, retryFor: options.RetryFor, consumers: map[*Consumer]struct{}{}}
	c.pool = pool.New(c.dialer, e.addresses, !options.SeedsOnly)
	c.lanes = lane.New(c.dialer.Crew, c.pool, lane.Limits{Calls: options.MaxPending, Bytes: options.MaxPendingBytes, RetryFor: options.RetryFor})
	if err := c.pool.Start(ctx); err != nil {
		c.dialer.Crew.Stop(errClientClosed)
		return nil, err
	}
	return c, nil
}

// Close closes the consumers, waits for the calls that are under way, and hangs up. When
// ctx ends it stops waiting, and those calls fail. It reports what Flush would have, for
// the Client and for those consumers. No goroutine of the Client outlasts it.
func (c *Client) Close(ctx context.Context) error {
	c.mu.Lock()
	consumers := slices.Collect(maps.Keys(c.consumers))
	c.consumers = nil
	for _, consumer := range consumers { // so that they all wind down at once
		consumer.end(lane.Closed("client"))
	}
	c.mu.Unlock()

	var failures []error
	for _, consumer := range consumers {
		failures = append(failures, consumer.Close(ctx))
	}
	c.lanes.Close()
	_ = c.lanes.Drain(ctx, func(lane.Route, *lane.Call) bool { return true }) // each call reports its own failure
	c.dialer.Crew.Stop(errClientClosed)
	return gravest(append(failures, c.Flush(ctx)))
}

// gravest returns one of the errors, since a failure has one outcome. It is an unknown one if there is any.
func gravest(errs []error) error {
	if i := slices.IndexFunc(errs, func(err error) bool { return errors.Is(err, fault.ErrOutcomeUnknown) }); i >= 0 {
		return errs[i]
	}
	return cmp.Or(errs...)
}

// Node is a member of the cluster.
type Node struct {
	Name string
	// Address is the host and port of its queue listener.
	Address string
	Online  bool
}

// Nodes returns the nodes that have a queue listener, as the Client last heard of them.
func (c *Client) Nodes() []Node {
	var nodes []Node
	for _, n := range c.pool.Nodes() {
		nodes = append(nodes, Node{Name: n.Name, Address: n.Address, Online: n.Online})
	}
	return nodes
}

// Location says where a queue is, and of which kind.
type Location struct {
	// Leader is the name of a node.
	Leader string
	// Partitions is zero for a classic queue.
	Partitions int
}

// Locate asks the cluster about a queue. One that does not exist is refused with the code "queue_not_found".
func (c *Client) Locate(ctx context.Context, queue string) (Location, error) {
	var located queuewire.Located
	err := c.request(ctx, "locate", queue, queuewire.TypeLocate, &queuewire.Target{Queue: queue}, &located)
	if err != nil {
		return Location{}, err
	}
	c.pool.Hint(queue, located.Leader)
	return Location{Leader: located.Leader, Partitions: located.Partitions}, nil
}

// request makes a call that is safe to repeat, on any node. The reply may be nil, and must not be read after an error.
func (c *Client) request(ctx context.Context, verb, object string, t queuewire.Type, payload, reply queuewire.Payload) error {
	call := &lane.Call{Verb: verb, Object: object, Request: link.NewRequest(t, payload, 0)}
	if reply != nil {
		call.Read = func(_ *link.Conn, f queuewire.Frame) error { return f.Decode(reply) }
	}
	return c.lanes.Do(ctx, lane.Route{Alone: call.Request.ID}, call)
}
