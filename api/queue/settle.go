package queue

import (
	"fmt"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

func (c *conn) ack(r *request, p *queuewire.Ack) error {
	return c.settle(r, p, proto.Settlement{Kind: proto.Acknowledge})
}

func (c *conn) nack(r *request, p *queuewire.Nack) error {
	kind := proto.Nak
	switch unread := p.Unread && c.extended.Load(); {
	case unread && !p.Requeue:
		return badRequest(`"unread" gives a message back, so it cannot go with "requeue":false`)
	case unread:
		kind = proto.Return
	case !p.Requeue:
		kind = proto.Terminate
	}
	return c.settle(r, &p.Ack, proto.Settlement{Kind: kind})
}

func (c *conn) touch(r *request, p *queuewire.Ack) error {
	return c.settle(r, p, proto.Settlement{Kind: proto.Progress})
}

// ackPublish checks its messages in the reader: empty ones would cost far more to keep than their frame.
func (c *conn) ackPublish(r *request, frame queuewire.Frame) error {
	var p queuewire.AckPublish
	if err := frame.Decode(&p); err != nil {
		return err
	}
	verdict := proto.Settlement{Kind: proto.Acknowledge, Then: make([]proto.QueueMessage, len(p.Messages))}
	for i := range p.Messages {
		if err := c.translate(&verdict.Then[i], &p.Messages[i]); err != nil {
			return fmt.Errorf("messages[%d]: %w", i, err)
		}
	}
	ack := p.Ack
	r.run = func() {
		if err := c.settle(r, &ack, verdict); err != nil {
			c.refuse(r, err)
		}
	}
	return nil
}

// settle completes a verdict with the delivery that p names, and passes it on.
func (c *conn) settle(r *request, p *queuewire.Ack, verdict proto.Settlement) error {
	byReceipt, spend := p.Receipt != "" && c.extended.Load(), verdict.Kind != proto.Progress
	var held tagged
	var isHeld bool
	if byReceipt {
		if err := aim(&verdict, p.Receipt); err != nil {
			return err
		}
		held, isHeld = c.consumer.claim(0, &verdict.Handle, spend)
	} else if held, isHeld = c.consumer.claim(p.DeliveryTag, nil, spend); isHeld {
		verdict.Handle, verdict.Check = held.handle, proto.IfCurrent
	} else {
		return errForeignTag
	}

	reply := &queuewire.Settled{}
	reply.Applied.Valid = byReceipt || r.kind == queuewire.TypeAckPublish
	for i := range verdict.Then {
		reply.MessageIDs = append(reply.MessageIDs, verdict.Then[i].ID)
	}
	refundable := isHeld && spend
	c.session.Settle(c.work, verdict, func(err error) {
		if err == nil || proto.CodeOf(err) == proto.CodeStale {
			reply.Success, reply.Applied.Value = err == nil || byReceipt, err == nil
			c.out.answer(r, reply)
			return
		}
		if refundable {
			c.consumer.refund(held)
		}
		c.refuse(r, err)
	})
	if isHeld {
		c.removeIfSpent(held.from)
	}
	return nil
}

// aim directs a verdict at a receipt. One that finishes the message counts even if the
// delivery has been lost since, as the work was done. The others would disturb its next holder.
func aim(verdict *proto.Settlement, receipt string) (err error) {
	if verdict.Handle, err = proto.ParseHandle(receipt); err != nil {
		return err
	}
	if verdict.Handle.Seq == 0 && verdict.Kind != proto.Acknowledge {
		return badRequest("an entry of a stream queue can only be acknowledged")
	}
	verdict.Check = proto.IfCurrent
	if verdict.Kind == proto.Acknowledge || verdict.Kind == proto.Terminate {
		verdict.Check = proto.IfUnfinished
	}
	return nil
}
