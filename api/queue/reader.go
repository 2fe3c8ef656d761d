package queue

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

const (
	// amqpLength is what the start of AMQP's greeting reads as.
	amqpLength = 'A' | 'M'<<8 | 'Q'<<16 | 'P'<<24
	// maxExcess is by how much a frame may be too long, and still be skipped.
	maxExcess = 64 << 20
	// glimpseTimeout bounds the wait for the start of such a frame.
	glimpseTimeout = time.Second
	// stallCheck is how often a connection that we do not read is checked for life.
	stallCheck = time.Second
)

var errUnresponsive = errors.New("the client takes no replies")

// reader turns a connection's input into requests.
type reader struct {
	*conn
	ctx      context.Context
	frames   *queuewire.Reader
	deadline time.Time // for the frame that is arriving
	charge   charge    // for that frame, once it is taken
}

// read queues requests until the connection must end, and returns why.
func (c *conn) read(life lifetimes) error {
	ctx := c.reading
	defer context.AfterFunc(life.plain, func() {
		if !c.extended.Load() {
			c.stopReading(nil)
		}
	})()
	defer context.AfterFunc(ctx, func() { _ = c.raw.SetReadDeadline(time.Now()) })()

	c.greet()
	r := &reader{conn: c, ctx: ctx}
	r.frames = queuewire.NewReader(r, 0)
	r.frames.Reserve = r.reserve
	r.allow(c.server.config.IdleTimeout)
	for {
		if err := r.next(); err != nil {
			if ctx.Err() == nil && (errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, errUnresponsive)) {
				c.log(zerolog.InfoLevel).Err(err).Msg("closing an idle queue connection")
			}
			return err
		}
	}
}

func (r *reader) allow(d time.Duration) { r.deadline = time.Now().Add(d) }

// Read sets the deadline here, so that the frames in the buffer do not pay for it.
func (r *reader) Read(p []byte) (int, error) {
	if err := r.raw.SetReadDeadline(r.deadline); err != nil {
		return 0, err
	}
	if err := r.ctx.Err(); err != nil { // checked second: this deadline may have replaced the shutdown's
		return 0, err
	}
	return r.socket.Read(p)
}

func (r *reader) next() error {
	r.charge, r.frames.Max = charge{}, r.server.maxFrame
	if r.session == nil {
		r.frames.Max = min(r.frames.Max, queuewire.BufferBytes) // a stranger gets none of the shared memory
	}
	data, err := r.frames.Next()
	if bad, ok := errors.AsType[*queuewire.LengthError](err); ok {
		return r.refuseLength(bad)
	}
	if err == nil && r.charge.bytes == 0 {
		err = r.reserve(len(data))
	}
	if err != nil {
		return err
	}
	frame, err := queuewire.Parse(data)
	request := r.enqueue(frame)
	if err == nil {
		err = r.dispatch(request, frame)
	}
	if err != nil {
		r.refuse(request, err)
	}
	r.spoke = true
	return nil
}

// enqueue gives a frame its place among the replies, and restarts the idle clock.
func (r *reader) enqueue(frame queuewire.Frame) *request {
	request := &request{kind: frame.Type, corrID: frame.CorrID, arrived: time.Now(), charge: r.charge}
	r.deadline = request.arrived.Add(r.server.config.IdleTimeout)
	r.out.expect(request)
	return request
}

// reserve waits until there is room for a frame. That time is not the client's idleness.
func (r *reader) reserve(bytes int) (err error) {
	for {
		if r.charge, err = r.allowance.take(bytes, r.acquire); err != nil || r.charge.bytes > 0 {
			if bytes > queuewire.BufferBytes {
				r.allow(r.server.config.IdleTimeout)
			}
			return err
		}
		select {
		case <-r.allowance.freed:
		case <-r.ctx.Done():
			return r.ctx.Err()
		case <-time.After(stallCheck):
			if !r.keepInTouch() {
				return errUnresponsive
			}
		}
	}
}

// acquire waits its turn at a pool, which publishes to a full queue may hold for any time.
func (r *reader) acquire(pool *pool, bytes int64) error {
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	acquired := make(chan error, 1)
	go func() { acquired <- pool.acquire(ctx, bytes) }()
	for {
		select {
		case err := <-acquired:
			if err != nil && r.ctx.Err() == nil {
				return errUnresponsive
			}
			return err
		case <-time.After(stallCheck):
			if !r.keepInTouch() {
				cancel()
			}
		}
	}
}

// keepInTouch stands in for heartbeats while the client is not read, and reports whether it may be alive.
func (r *reader) keepInTouch() bool {
	alive := r.out.probe(r.server.config.IdleTimeout)
	if alive {
		r.showLife()
	}
	return alive
}

// refuseLength answers a frame whose length is out of range. One that starts as a frame
// should is skipped. Otherwise framing is lost, and the error is returned.
func (r *reader) refuseLength(bad *queuewire.LengthError) error {
	if bad.Length == amqpLength && !r.spoke {
		r.log(zerolog.WarnLevel).Msg("closing an AMQP client: this port speaks the MelonMQ protocol, not AMQP")
		return bad
	}
	if err := r.reserve(0); err != nil {
		return err
	}
	var frame queuewire.Frame
	if bad.Length > 0 && int64(bad.Length) <= int64(bad.Max)+maxExcess {
		r.allow(glimpseTimeout)
		frame = r.frames.Glimpse()
	}
	request := r.enqueue(frame)
	r.spoke = true
	switch {
	case frame.Type == "" && frame.CorrID == 0:
		r.refuse(request, proto.Errorf(queuewire.CodeBadFrame, "%v; closing the connection", bad))
		r.log(zerolog.InfoLevel).Err(bad).Msg("closing a queue connection that lost its framing, or speaks TLS or another protocol")
		return bad
	case r.session == nil:
		r.refuse(request, r.refusal)
	default:
		r.refuse(request, proto.Errorf(proto.CodeMessageTooLarge,
			"the frame is too large: %v, and a message's body may have %d bytes", bad, r.server.config.MaxMessageSize))
	}
	return r.frames.Discard(int(bad.Length))
}
