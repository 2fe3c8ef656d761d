package workload

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/chaos/history"
)

const (
	registerPause = 15 * time.Millisecond // between all users
	registerKeys  = 3
)

// registerUser reads a register, and then writes or swaps it. Its writes have no
// ids and are never resent, so only the cluster keeps them from landing twice.
type registerUser struct {
	stream handle[jetstream.Stream]
	seen   [registerKeys]uint64 // each register's sequence, when it last looked
	writes int
}

func (u *registerUser) step(c *client) {
	key := c.random.IntN(registerKeys)
	stale := u.seen[key]
	if !u.read(c, key) {
		return
	}
	switch c.random.IntN(4) {
	case 0:
		u.write(c, key, history.Write, 0)
	case 1:
		u.write(c, key, history.Swap, stale)
	default:
		u.write(c, key, history.Swap, u.seen[key])
	}
}

func (c *client) registerSubject(key int) string {
	return c.load.prefix(Registers) + strconv.Itoa(key)
}

func (u *registerUser) read(c *client, key int) (ok bool) {
	stream, ok := u.stream.get(c, func(ctx context.Context) (jetstream.Stream, error) { return c.js.Stream(ctx, Registers) })
	if !ok {
		return false
	}
	op := history.RegisterOp{Access: history.Read, Key: c.registerSubject(key)}
	op.Request = c.do(func(ctx context.Context) error {
		msg, err := stream.GetLastMsgForSubject(ctx, op.Key)
		if err == nil {
			op.Value, op.Seq = string(msg.Data), msg.Sequence
		} else if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		}
		return err
	})
	record(c.load, &c.load.history.Registers, op)
	u.seen[key] = op.Seq
	return op.Outcome == history.Done
}

func (u *registerUser) write(c *client, key int, access history.Access, expect uint64) {
	u.writes++
	op := history.RegisterOp{Access: access, Key: c.registerSubject(key), Value: fmt.Sprintf("%s-%d", c.name, u.writes), Expect: expect}
	options := []jetstream.PublishOpt{jetstream.WithRetryAttempts(0)}
	if access == history.Swap {
		options = append(options, jetstream.WithExpectLastSequencePerSubject(expect))
	}
	op.Request = c.do(func(ctx context.Context) error {
		ack, err := c.js.Publish(ctx, op.Key, []byte(op.Value), options...)
		if err == nil {
			op.Seq = ack.Sequence
		} else if op.Seq, op.Mismatch = sequenceFound(err); op.Mismatch {
			return nil
		}
		return err
	})
	record(c.load, &c.load.history.Registers, op)
	if op.Outcome == history.Done {
		c.progress.Add(1)
	}
}

// sequenceFound returns what a swap found in place of the sequence that it expected.
func sequenceFound(err error) (seq uint64, mismatch bool) {
	var answer *jetstream.APIError
	if !errors.As(err, &answer) {
		return 0, false
	}
	_, err = fmt.Sscanf(answer.Description, "wrong last sequence: %d", &seq)
	return seq, err == nil
}
