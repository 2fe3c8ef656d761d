package workload

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/chaos/history"
)

const (
	longestBatch = 6
	// spoilEvery is how rarely a batch is made to fail at its last message.
	spoilEvery = 8
	shortTTL   = time.Second
)

// batcher sends each batch once, so only the cluster keeps it from landing twice.
type batcher struct{ sent int }

func (b *batcher) step(c *client) {
	b.sent++
	messages := b.compose(c)
	var batch history.Batch
	for _, msg := range messages {
		batch.Contents = append(batch.Contents, contentOf(msg.Subject, msg.Header, msg.Data))
	}
	batch.Request = c.do(func(ctx context.Context) (err error) {
		batch.Seq, err = sendBatch(ctx, c.js.Conn(), messages)
		return err
	})
	record(c.load, &c.load.features.Batches, batch)
	if batch.Outcome == history.Done {
		c.progress.Add(1)
	}
}

func (b *batcher) compose(c *client) []*nats.Msg {
	messages := make([]*nats.Msg, 2+c.random.IntN(longestBatch-1))
	for i := range messages {
		messages[i] = nats.NewMsg(fmt.Sprintf("%s%d", c.load.prefix(batches), i))
		messages[i].Data = fmt.Appendf(nil, "0\n%s %d", c.name, b.sent)
		messages[i].Header.Set("Nats-Batch-Id", fmt.Sprintf("%s-%d", c.name, b.sent))
		messages[i].Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
	}
	last := messages[len(messages)-1]
	last.Header.Set("Nats-Batch-Commit", "1")
	if b.sent%spoilEvery == 0 {
		last.Header.Set(jetstream.ExpectedLastSubjSeqHeader, "4611686018427387904")
	}
	return messages
}

// sendBatch asks for an answer to the last message alone.
func sendBatch(ctx context.Context, conn *nats.Conn, messages []*nats.Msg) (lastSeq uint64, err error) {
	for _, msg := range messages[:len(messages)-1] {
		if err := conn.PublishMsg(msg); err != nil {
			return 0, err
		}
	}
	reply, err := conn.RequestMsgWithContext(ctx, messages[len(messages)-1])
	if err != nil {
		return 0, err
	}
	var ack struct {
		Seq   uint64
		Error *jetstream.APIError
	}
	if err = json.Unmarshal(reply.Data, &ack); err == nil && ack.Error != nil {
		return 0, ack.Error
	}
	return ack.Seq, err
}

type incrementer struct{ sent int }

func (i *incrementer) step(c *client) {
	i.sent++
	amount := c.random.Int64N(2001) - 1000
	msg := nats.NewMsg(c.load.counter())
	msg.Header.Set("Nats-Incr", fmt.Sprintf("%+d", amount))
	if ack, ok := c.store(msg, i.sent); ok {
		total, _ := strconv.ParseInt(ack.Value, 10, 64) // a garbled total fails the check
		record(c.load, &c.load.features.Increments, history.Increment{Seq: ack.Sequence, Amount: amount, Duplicate: ack.Duplicate, Total: total})
	}
}

func (l *Load) counter() string { return l.prefix(counters) + "total" }

// perisher gives every other message a TTL that passes within the round.
type perisher struct{ sent int }

func (p *perisher) step(c *client) {
	p.sent++
	perishable := history.Perishable{Subject: c.load.prefix(expiring) + strconv.Itoa(p.sent)}
	ttl := [...]string{"never", shortTTL.String(), lasting.String(), shortTTL.String()}[p.sent%4]
	if ttl == shortTTL.String() {
		perishable.TTL = shortTTL
	}
	msg := nats.NewMsg(perishable.Subject)
	msg.Header.Set(jetstream.MsgTTLHeader, ttl)
	if ack, ok := c.store(msg, p.sent); ok {
		perishable.Seq = ack.Sequence
		record(c.load, &c.load.features.Perishables, perishable)
	}
}

// store sends a client's numbered message until it is acknowledged, or the load is stopped.
func (c *client) store(msg *nats.Msg, number int) (ack *jetstream.PubAck, ok bool) {
	msg.Header.Set(jetstream.MsgIDHeader, fmt.Sprintf("%s-%d", c.name, number))
	for ; c.connect(); c.pause(retryPause) {
		r := c.do(func(ctx context.Context) (err error) {
			ack, err = c.js.PublishMsg(ctx, msg, jetstream.WithRetryAttempts(0))
			return err
		})
		if r.Outcome == history.Done {
			c.progress.Add(1)
			return ack, true
		}
	}
	return nil, false
}
