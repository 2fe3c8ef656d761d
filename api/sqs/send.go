package sqs

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/flotillamq/flotilla/api/sqs/message"
	"github.com/flotillamq/flotilla/api/sqs/settings"
	"github.com/flotillamq/flotilla/api/sqs/wire"
	"github.com/flotillamq/flotilla/proto"
)

const (
	groupParameter, dedupParameter = "MessageGroupId", "MessageDeduplicationId"
	maxTokenBytes                  = 128
)

func (c *call) sendMessage(r *wire.SendMessage) (*wire.SendMessageResult, error) {
	queue, err := c.queue(r.Queue)
	if err != nil {
		return nil, err
	}
	lease := queue.Config.Leased()
	if err := requireFIFOParameters(lease, &r.Outgoing, wire.MissingParameter); err != nil {
		return nil, err
	}
	m, err := c.prepare(lease, &r.Outgoing)
	if err != nil {
		return nil, err
	}
	receipts, err := c.session.Enqueue(c.ctx, queue, []proto.LeasedMessage{m})
	if err != nil {
		return nil, err
	}
	return new(describeSent(lease, &r.Outgoing, m.Body, receipts[0])), receipts[0].Err.Err()
}

func (c *call) sendMessageBatch(r *wire.SendMessageBatch) (*wire.SendMessageBatchResult, error) {
	queue, err := c.queue(r.Queue)
	if err != nil {
		return nil, err
	}
	lease := queue.Config.Leased()
	if err := checkSendBatch(lease, r.Entries); err != nil {
		return nil, err
	}
	b := newBatch[proto.LeasedMessage](len(r.Entries))
	accepted := make([]*wire.Outgoing, 0, len(r.Entries))
	for i := range r.Entries {
		e := &r.Entries[i]
		m, err := c.prepare(lease, &e.Outgoing)
		if b.add(e.Entry, m, err); err == nil {
			accepted = append(accepted, &e.Outgoing)
		}
	}
	receipts, err := c.session.Enqueue(c.ctx, queue, b.jobs)
	if err != nil {
		return nil, err
	}
	sent := make([]wire.SentEntry, 0, len(b.jobs))
	for i, receipt := range receipts {
		if receipt.Err != nil {
			b.fail(b.entries[i], receipt.Err)
			continue
		}
		sent = append(sent, wire.SentEntry{Entry: b.entries[i], SendMessageResult: describeSent(lease, accepted[i], b.jobs[i].Body, receipt)})
	}
	return &wire.SendMessageBatchResult{Successful: sent, Failed: b.failed}, b.err(len(sent))
}

// checkSendBatch finds what fails the whole request.
func checkSendBatch(lease *proto.LeaseConfig, entries []wire.SendEntry) error {
	if err := checkBatch(entries); err != nil {
		return err
	}
	size := 0
	for i := range entries {
		if err := requireFIFOParameters(lease, &entries[i].Outgoing, wire.InvalidParameterValue); err != nil {
			return err
		}
		size += message.Size(&entries[i].Outgoing)
	}
	if size > message.MaxBytes {
		return wire.BatchRequestTooLong.Errorf("Batch requests cannot be longer than %d bytes. You have sent %d bytes.", message.MaxBytes, size)
	}
	return nil
}

func requireFIFOParameters(lease *proto.LeaseConfig, m *wire.Outgoing, noGroup wire.Fault) error {
	switch {
	case !lease.FIFO:
	case m.GroupID == nil:
		return noGroup.Errorf("The request must contain the parameter %s.", groupParameter)
	case m.DeduplicationID == nil && !settings.DeduplicatesByContent(lease):
		return wire.InvalidParameterValue.Errorf("The queue should either have ContentBasedDeduplication enabled or %s provided explicitly.", dedupParameter)
	}
	return nil
}

// prepare checks a message, and puts it in the engine's terms.
func (c *call) prepare(lease *proto.LeaseConfig, out *wire.Outgoing) (m proto.LeasedMessage, err error) {
	const notForType = "The request includes a parameter that is not valid for this queue type"
	delay, err := seconds("DelaySeconds", out.DelaySeconds, settings.MaxDelay, 0)
	err = cmp.Or(message.Check(out, settings.MaxMessageSize(lease)), err, checkToken(groupParameter, out.GroupID), checkToken(dedupParameter, out.DeduplicationID))
	switch {
	case err != nil:
		return m, err
	case lease.FIFO && delay > 0:
		return m, wire.Invalid("DelaySeconds", *out.DelaySeconds, notForType)
	case !lease.FIFO && out.DeduplicationID != nil:
		return m, wire.Invalid(dedupParameter, *out.DeduplicationID, notForType)
	}
	m.Header, m.Body = message.Header(out.MessageAttributes, c.traceOf(out)), []byte(out.MessageBody)
	if out.GroupID != nil {
		m.Group = *out.GroupID
	}
	switch {
	case out.DeduplicationID != nil:
		m.DedupID = *out.DeduplicationID
	case lease.FIFO:
		sum := sha256.Sum256(m.Body)
		m.DedupID = hex.EncodeToString(sum[:])
	case out.DelaySeconds != nil:
		m.Delay = &delay
	}
	return m, nil
}

// checkToken checks the id of a group, a deduplication or a receive attempt, if there is one.
func checkToken(parameter string, token *string) error {
	if token != nil && (*token == "" || len(*token) > maxTokenBytes || strings.ContainsFunc(*token, func(r rune) bool { return r <= ' ' || r > '~' })) {
		return wire.Invalid(parameter, *token, "It can only have 1 to %d alphanumeric and punctuation characters", maxTokenBytes)
	}
	return nil
}

// traceOf prefers a message's own trace to its request's.
func (c *call) traceOf(m *wire.Outgoing) string {
	trace := cmp.Or(string(m.MessageSystemAttributes[message.TraceAttribute].StringValue), c.r.Header.Get("X-Amzn-Trace-Id"))
	if !message.IsTrace(trace) {
		return ""
	}
	return trace
}

// describeSent digests what this request held, even for a duplicate, since SDKs check that.
func describeSent(lease *proto.LeaseConfig, m *wire.Outgoing, body []byte, receipt proto.LeasedReceipt) wire.SendMessageResult {
	return wire.SendMessageResult{
		MessageID: receipt.ID, SequenceNumber: sequenceNumber(lease, receipt.Seq), MD5OfMessageBody: message.Digest(body),
		MD5OfMessageAttributes:       message.DigestAttributes(m.MessageAttributes),
		MD5OfMessageSystemAttributes: message.DigestAttributes(m.MessageSystemAttributes),
	}
}

// sequenceNumber is empty in a standard queue. Like AWS's it has 20 digits, so it sorts as
// text too, and a client that wrongly reads it as an int64 fails here as it would there.
func sequenceNumber(lease *proto.LeaseConfig, seq uint64) string {
	if !lease.FIFO {
		return ""
	}
	return strconv.FormatUint(1e19+seq, 10)
}
