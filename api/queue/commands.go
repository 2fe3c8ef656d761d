package queue

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

// requestTimeout bounds a request that has the connection to itself. MelonMQ's client
// has no timeout of its own.
const requestTimeout = 10 * time.Second

// command is what is done with one type of frame.
type command struct {
	// accept runs in the reader. It answers the request, or sets its run, or fails.
	accept    acceptor
	extension bool // it is unknown without HELLO
	public    bool // it needs no login
}

type acceptor func(*conn, *request, queuewire.Frame) error

var commands = map[queuewire.Type]command{
	queuewire.TypeHello:     {accept: (*conn).hello, public: true},
	queuewire.TypeAuth:      {accept: (*conn).auth, public: true},
	queuewire.TypeHeartbeat: {accept: (*conn).heartbeat, public: true},

	queuewire.TypeDeclareQueue:    {accept: alone(queuewire.DeclareQueue{}, (*conn).declareQueue)},
	queuewire.TypeDeclareExchange: {accept: alone(queuewire.DeclareExchange{}, (*conn).declareExchange)},
	queuewire.TypeBind:            {accept: alone(queuewire.Binding{}, (*conn).bind)},
	queuewire.TypeUnbind:          {accept: alone(queuewire.Binding{}, (*conn).unbind)},
	queuewire.TypeLocate:          {accept: alone(queuewire.Target{}, (*conn).locate), extension: true},

	queuewire.TypeSubscribe:   {accept: alone(queuewire.Subscribe{}, (*conn).subscribe)},
	queuewire.TypeUnsubscribe: {accept: alone(queuewire.Target{}, (*conn).unsubscribe), extension: true},
	queuewire.TypeSetPrefetch: {accept: pipelined(queuewire.SetPrefetch{}, (*conn).setPrefetch)},
	queuewire.TypeCredit:      {accept: pipelined(queuewire.Credit{}, (*conn).credit), extension: true},

	queuewire.TypePublish:    {accept: pipelined(queuewire.Publish{}, (*conn).publish)},
	queuewire.TypeAck:        {accept: pipelined(queuewire.Ack{}, (*conn).ack)},
	queuewire.TypeNack:       {accept: pipelined(queuewire.Nack{Requeue: true}, (*conn).nack)},
	queuewire.TypeStreamAck:  {accept: pipelined(queuewire.StreamAck{}, (*conn).streamAck)},
	queuewire.TypeTouch:      {accept: pipelined(queuewire.Ack{}, (*conn).touch), extension: true},
	queuewire.TypeAckPublish: {accept: (*conn).ackPublish, extension: true},
}

// FrameTypes lists all that a client may send, by name.
func FrameTypes() []queuewire.Type { return slices.Sorted(maps.Keys(commands)) }

// dispatch takes a frame that has parsed. The caller answers with its error.
func (c *conn) dispatch(r *request, frame queuewire.Frame) error {
	command, known := commands[frame.Type]
	switch r.known = known; {
	case !known:
		return proto.Errorf(queuewire.CodeBadFrame, "unknown frame type %.40q: it is not one that a client may send", frame.Type)
	case command.extension && !c.extended.Load():
		return proto.Errorf(queuewire.CodeBadFrame, "unknown frame type %q: it needs a connection that opened with HELLO", frame.Type)
	case !command.public:
		if err := c.requireLogin(); err != nil {
			return err
		}
	}
	err := command.accept(c, r, frame)
	if err == nil && r.run != nil {
		c.requests <- r
	}
	return err
}

// execute runs the requests until the reader has ended, and then winds up.
func (c *conn) execute() {
	for r := range c.requests {
		run := r.run
		r.run = nil // a reply that waits for the client must not keep a body
		run()
	}
	c.closeSubscriptions()
	_ = c.out.awaitTurn(c.wanted, nil) // else the last replies are not sent
}

type payload[T any] interface {
	*T
	queuewire.Payload
}

// pipelined makes a command that starts without waiting for earlier answers. Its handler
// fails, or sees to an answer.
func pipelined[T any, P payload[T]](defaults T, handle func(*conn, *request, P) error) acceptor {
	return func(c *conn, r *request, frame queuewire.Frame) error {
		p := P(new(defaults))
		if err := frame.Decode(p); err != nil {
			return err
		}
		r.run = func() {
			if err := handle(c, r, p); err != nil {
				c.refuse(r, err)
			}
		}
		return nil
	}
}

// alone makes a command that sees the effects of all earlier ones, and ends before any
// later one starts. Its handler returns what the reply has beside "success".
func alone[T any, P payload[T]](defaults T, handle func(*conn, context.Context, P) (queuewire.Payload, error)) acceptor {
	return pipelined(defaults, func(c *conn, r *request, p P) error {
		if err := c.out.awaitTurn(c.wanted, r); err != nil {
			return err
		}
		attempt := func() (queuewire.Payload, error) {
			ctx, cancel := context.WithTimeout(c.wanted, requestTimeout)
			defer cancel()
			return handle(c, ctx, p)
		}
		reply, err := attempt()
		for c.waitsOut(err) {
			reply, err = attempt()
		}
		if err == nil {
			c.succeed(r, reply)
			c.consumer.announced()
		}
		return err
	})
}

func (c *conn) succeed(r *request, reply queuewire.Payload) {
	c.out.answer(r, queuewire.Success(reply))
}
