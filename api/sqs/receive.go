package sqs

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/flotillamq/flotilla/api/sqs/message"
	"github.com/flotillamq/flotilla/api/sqs/settings"
	"github.com/flotillamq/flotilla/api/sqs/wire"
	"github.com/flotillamq/flotilla/proto"
)

var errNoRoom = wire.ServiceUnavailable.Errorf("This node holds its limit of replies. Use another node, or try again.")

func (c *call) receiveMessage(r *wire.ReceiveMessage) (*wire.ReceiveMessageResult, error) {
	queue, err := c.queue(r.Queue)
	if err != nil {
		return nil, err
	}
	lease := queue.Config.Leased()
	request, err := leaseRequest(lease, r)
	if err != nil {
		return nil, err
	}
	deliveries, err := c.lease(queue, request)
	if err == nil {
		err = c.makeRoom(queue, deliveries)
	}
	if err != nil {
		return nil, err
	}
	names := slices.Concat(r.AttributeNames, r.MessageSystemAttributeNames)
	messages := make([]wire.Message, len(deliveries))
	for i := range deliveries {
		d := &deliveries[i]
		content := message.Read(d.Header, d.Body)
		message.Select(content.Attributes, r.MessageAttributeNames)
		messages[i] = wire.Message{
			MessageID: d.ID, ReceiptHandle: d.Handle, Body: content.Body, MD5OfBody: content.Digest,
			MessageAttributes: content.Attributes, MD5OfMessageAttributes: message.DigestAttributes(content.Attributes),
		}
		if len(names) > 0 {
			messages[i].Attributes = selected(c.systemAttributes(lease, d, content.Trace), names)
		}
	}
	return &wire.ReceiveMessageResult{Messages: messages}, nil
}

func leaseRequest(lease *proto.LeaseConfig, r *wire.ReceiveMessage) (request proto.LeaseRequest, err error) {
	var errs [4]error
	request.Max, errs[0] = bounded("MaxNumberOfMessages", r.MaxNumberOfMessages, 1, maxBatch, 1)
	request.For, errs[1] = seconds("VisibilityTimeout", r.VisibilityTimeout, settings.MaxVisibility, settings.VisibilityTimeout(lease))
	request.Wait, errs[2] = seconds("WaitTimeSeconds", r.WaitTimeSeconds, settings.MaxWait, settings.WaitTime(lease))
	// A standard queue ignores it, since frameworks send it to either type.
	if lease.FIFO && r.AttemptID != "" {
		request.Attempt, errs[3] = r.AttemptID, checkToken("ReceiveRequestAttemptId", &r.AttemptID)
	}
	return request, cmp.Or(errs[:]...)
}

// lease admits a receive, and ends its wait if the node is to leave.
func (c *call) lease(queue *proto.Assignment, request proto.LeaseRequest) ([]proto.LeasedDelivery, error) {
	switch {
	case c.replies.Share(c.caller.Tenant).Crowded(): // the rest is for the receives that are waiting
		return nil, errNoRoom
	case request.Wait == 0:
		return c.session.Lease(c.ctx, queue, request)
	case c.leaving.Err() != nil:
		// An empty reply would have the client ask again at once, without end.
		return nil, wire.ServiceUnavailable.Errorf("This node is leaving, and takes no more long polls. Use another node.")
	}
	places := c.longPolls.Share(c.caller.Tenant)
	defer places.Add(1)
	if places.Add(-1) < 0 {
		return nil, wire.ServiceUnavailable.Errorf("This node has its limit of long polls. Use another node, or try again.")
	}
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	defer context.AfterFunc(c.leaving, cancel)()
	deliveries, err := c.session.Lease(ctx, queue, request)
	if err != nil && c.leaving.Err() != nil {
		return nil, nil
	}
	return deliveries, err
}

// makeRoom charges deliveries before they are encoded, or else makes them visible again.
// Receives are admitted before their size is known, and one message that is hidden for no
// time can end every long poll at once.
func (c *call) makeRoom(queue *proto.Assignment, deliveries []proto.LeasedDelivery) error {
	size := 0
	for i := range deliveries {
		size += len(deliveries[i].Header) + len(deliveries[i].Body)
	}
	if c.chargeReply(size) {
		return nil
	}
	c.chargeReply(0)
	verdicts := make([]proto.LeaseVerdict, len(deliveries))
	for i := range deliveries {
		verdicts[i] = proto.LeaseVerdict{Handle: deliveries[i].Handle, HideFor: new(time.Duration)}
	}
	clear(deliveries)                                     // their bodies must not wait for the answer
	_, _ = c.session.SettleLeases(c.ctx, queue, verdicts) // if this fails, they come again when their lease ends
	return errNoRoom
}

// systemAttributes leaves empty those that the message lacks.
func (c *call) systemAttributes(lease *proto.LeaseConfig, d *proto.LeasedDelivery, trace string) map[string]string {
	values := map[string]string{
		"SenderId":                         c.caller.AccountID, // no other can send to the queue
		"SentTimestamp":                    timestamp(d.Sent, time.Millisecond),
		"ApproximateFirstReceiveTimestamp": timestamp(d.FirstReceived, time.Millisecond),
		"ApproximateReceiveCount":          strconv.FormatUint(d.Count, 10),
		"SequenceNumber":                   sequenceNumber(lease, d.Seq),
		groupParameter:                     d.Group,
		dedupParameter:                     d.DedupID,
		message.TraceAttribute:             trace,
	}
	if d.DeadLetterOf != "" {
		values["DeadLetterQueueSourceArn"] = c.owner().ARN(d.DeadLetterOf)
	}
	return values
}
