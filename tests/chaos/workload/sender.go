package workload

import (
	"context"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	sdk "github.com/flotillamq/flotilla/client"
	"github.com/flotillamq/flotilla/tests/chaos/history"
)

// keys is enough to reach every partition.
const keys = 16

// sender is a publisher to a queue.
type sender struct {
	queue string
	keyed bool
	sends *[]history.Send
	numbering
}

func (s *sender) step(c *client) { s.deliver(c, sendWindow, s.send) }

// send makes one attempt at each message, and returns those that need another.
func (s *sender) send(c *client, numbers []int) (unconfirmed []int) {
	ctx, cancel := context.WithTimeout(c.load.ctx, c.via.patience)
	defer cancel()
	answers := make([]func() history.Send, len(numbers))
	for i, number := range numbers {
		answers[i] = c.send(ctx, s.compose(c, number))
	}
	for i, await := range answers {
		attempt := await()
		record(c.load, s.sends, attempt)
		if attempt.Outcome == history.Done {
			c.progress.Add(1)
		} else {
			unconfirmed = append(unconfirmed, numbers[i])
		}
	}
	return unconfirmed
}

func (s *sender) compose(c *client, number int) sdk.Message {
	label := fmt.Sprintf("%s-%d", c.name, number)
	m := sdk.Message{Queue: s.queue, ID: sdk.DeriveID(label), Body: c.queueBody(label, s.attempt(number))}
	if s.keyed {
		m.PartitionKey = fmt.Sprint("key", number%keys)
	}
	return m
}

// send starts a publish, and returns a function that waits for its confirmation.
func (c *client) send(ctx context.Context, m sdk.Message) func() history.Send {
	s := history.Send{Request: c.begin(), Key: m.PartitionKey}
	s.Content, _ = parseQueueBody(m.ID, m.Body)
	pending, err := c.sdk.PublishAsync(ctx, m)
	return func() history.Send {
		var confirmation sdk.Confirmation
		if err == nil {
			confirmation, err = pending.Wait(ctx)
		}
		s.Request, s.Duplicate = c.end(s.Request, err), confirmation.Duplicate
		return s
	}
}

// queueBody says what a message is, and when it was written. The history knows it by its
// label, since its id must be a UUID.
func (c *client) queueBody(label string, attempt int) []byte {
	return fmt.Appendf(nil, "%s %d %d %s", label, attempt, c.load.now(), strings.Repeat("x", c.random.IntN(smallBody)))
}

func parseQueueBody(id string, body []byte) (content history.Content, written time.Duration) {
	_, _ = fmt.Sscan(string(body), &content.ID, &content.Attempt, &written) // a garbled body fails by its sum
	content.Sum = crc32.Update(crc32.ChecksumIEEE([]byte(id)), crc32.IEEETable, body)
	return content, written
}

func entryOf(d *sdk.Delivery) history.Entry {
	content, _ := parseQueueBody(d.ID, d.Body)
	return history.Entry{Place: history.Place{Partition: d.Partition, Offset: d.Offset}, Content: content}
}
