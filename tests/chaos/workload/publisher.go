package workload

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/chaos/history"
)

const (
	publishPause   = 15 * time.Millisecond // between all of a stream's waiting publishers
	pipelinePause  = 200 * time.Millisecond
	pipelineWindow = 12
	bulkPause      = 50 * time.Millisecond

	smallBody = 1 << 10
	bulkBody  = 512 << 10
	// bulkBytes passes a few checkpoints, and bounds a round however long it takes.
	bulkBytes = 56 << 20

	duplicateEvery = 5 // steps
	subjects       = 7

	delayHeader = "Nats-Msg-Deliver-After"
	delayEvery  = 3 // messages of a Keyed stream
	delayStep   = 100 * time.Millisecond
)

// publisher sends a window of messages at a time, and waits for them all.
type publisher struct {
	stream *history.Stream
	window int
	bulk   int // bytes that it has yet to send in large bodies
	numbering
}

func (p *publisher) step(c *client) { p.deliver(c, p.window, p.send) }

// numbering gives a client's messages the numbers in their ids, and counts the attempts at each.
type numbering struct {
	steps    int
	attempts []int // so far, by number
}

// deliver sends a window of new messages, and at times an old one again, until all are acknowledged.
func (n *numbering) deliver(c *client, window int, send func(c *client, numbers []int) (unacknowledged []int)) {
	var numbers []int
	if n.steps++; n.steps%duplicateEvery == 0 {
		numbers = append(numbers, c.random.IntN(len(n.attempts)))
	}
	for range window {
		numbers, n.attempts = append(numbers, len(n.attempts)), append(n.attempts, 0)
	}
	for numbers = send(c, numbers); len(numbers) > 0; numbers = send(c, numbers) {
		if c.pause(retryPause); !c.connect() {
			return
		}
	}
}

// attempt counts one more, and returns how many came before it.
func (n *numbering) attempt(number int) int {
	n.attempts[number]++
	return n.attempts[number] - 1
}

// send makes one attempt at each message, and returns those that need another.
func (p *publisher) send(c *client, numbers []int) (unacknowledged []int) {
	answers := make([]func() history.Publish, len(numbers))
	for i, number := range numbers {
		answers[i] = c.publish(p.compose(c, number))
	}
	for i, await := range answers {
		attempt := await()
		record(c.load, &p.stream.Publishes, attempt)
		if attempt.Outcome == history.Done {
			c.progress.Add(1)
		} else {
			unacknowledged = append(unacknowledged, numbers[i])
		}
	}
	return unacknowledged
}

func (p *publisher) compose(c *client, number int) *nats.Msg {
	msg := nats.NewMsg(fmt.Sprintf("%s.%d", p.stream.Name, number%subjects))
	msg.Header.Set(jetstream.MsgIDHeader, fmt.Sprintf("%s-%d", c.name, number))
	if p.stream.Keyed && number%delayEvery == 0 {
		msg.Header.Set(delayHeader, (time.Duration(1+c.random.IntN(15)) * delayStep).String())
	}
	size := c.random.IntN(smallBody)
	if p.bulk > 0 {
		size = c.random.IntN(bulkBody)
		p.bulk -= size
	}
	padding := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(number), byte(number >> 8)}).Read(padding) // documented never to fail
	msg.Data = append(fmt.Appendf(nil, "%d\n", p.attempt(number)), padding...)
	return msg
}

// publish sends a message, and returns a function that waits for the answer.
func (c *client) publish(msg *nats.Msg) func() history.Publish {
	p := history.Publish{Content: contentOf(msg.Subject, msg.Header, msg.Data), Connection: c.connections, Request: c.begin()}
	future, err := c.js.PublishMsgAsync(msg, jetstream.WithRetryAttempts(0))
	return func() history.Publish {
		if err == nil {
			select {
			case ack := <-future.Ok():
				p.Seq, p.Duplicate = ack.Sequence, ack.Duplicate
			case err = <-future.Err():
			case <-c.load.ctx.Done():
				err = c.load.ctx.Err()
			}
		}
		p.Request = c.end(p.Request, err)
		return p
	}
}

func contentOf(subject string, header nats.Header, body []byte) history.Content {
	content := history.Content{ID: header.Get(jetstream.MsgIDHeader)}
	_, _ = fmt.Sscanf(string(body[:min(len(body), 16)]), "%d\n", &content.Attempt) // a garbled body fails by its sum
	content.Delay, _ = time.ParseDuration(header.Get(delayHeader))
	content.Sum = crc32.Update(crc32.ChecksumIEEE([]byte(subject)), crc32.IEEETable, body)
	return content
}
