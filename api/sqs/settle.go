package sqs

import (
	"github.com/flotillamq/flotilla/api/sqs/settings"
	"github.com/flotillamq/flotilla/api/sqs/wire"
	"github.com/flotillamq/flotilla/proto"
)

const handleParameter = "ReceiptHandle"

// judge makes the verdict that an action stands for.
type judge func(handle string, visibility int) (proto.LeaseVerdict, error)

func deletion(handle string, _ int) (proto.LeaseVerdict, error) {
	if handle == "" {
		return proto.LeaseVerdict{}, wire.Missing(handleParameter)
	}
	return proto.LeaseVerdict{Handle: handle}, nil
}

func hiding(handle string, visibility int) (proto.LeaseVerdict, error) {
	if handle == "" {
		return proto.LeaseVerdict{}, wire.Missing(handleParameter)
	}
	hideFor, err := seconds("VisibilityTimeout", &visibility, settings.MaxVisibility, 0)
	return proto.LeaseVerdict{Handle: handle, HideFor: &hideFor}, err
}

func (c *call) deleteMessage(r *wire.Settle) (*wire.Empty, error) {
	return c.settle(r.Queue, deletion, r.ReceiptHandle, 0)
}

func (c *call) changeVisibility(r *wire.Settle) (*wire.Empty, error) {
	if r.VisibilityTimeout == nil {
		return nil, wire.Missing("VisibilityTimeout")
	}
	return c.settle(r.Queue, hiding, r.ReceiptHandle, *r.VisibilityTimeout)
}

func (c *call) settle(target wire.Queue, judge judge, handle string, visibility int) (*wire.Empty, error) {
	queue, err := c.queue(target)
	if err != nil {
		return nil, err
	}
	verdict, err := judge(handle, visibility)
	if err != nil {
		return nil, err
	}
	outcomes, err := c.session.SettleLeases(c.ctx, queue, []proto.LeaseVerdict{verdict})
	if err != nil {
		return nil, err
	}
	return &wire.Empty{}, explain(verdict, outcomes[0])
}

func (c *call) deleteMessageBatch(r *wire.DeleteMessageBatch) (*wire.DeleteMessageBatchResult, error) {
	settled, failed, err := c.settleBatch(r.Queue, deletion, r.Entries)
	return &wire.DeleteMessageBatchResult{Successful: settled, Failed: failed}, err
}

func (c *call) changeVisibilityBatch(r *wire.ChangeMessageVisibilityBatch) (*wire.ChangeMessageVisibilityBatchResult, error) {
	settled, failed, err := c.settleBatch(r.Queue, hiding, r.Entries)
	return &wire.ChangeMessageVisibilityBatchResult{Successful: settled, Failed: failed}, err
}

func (c *call) settleBatch(target wire.Queue, judge judge, entries []wire.SettleEntry) ([]wire.Entry, []wire.FailedEntry, error) {
	queue, err := c.queue(target)
	if err == nil {
		err = checkBatch(entries)
	}
	if err != nil {
		return nil, nil, err
	}
	b := newBatch[proto.LeaseVerdict](len(entries))
	for _, e := range entries {
		verdict, err := judge(e.ReceiptHandle, e.VisibilityTimeout)
		b.add(e.Entry, verdict, err)
	}
	outcomes, err := c.session.SettleLeases(c.ctx, queue, b.jobs)
	if err != nil {
		return nil, nil, err
	}
	settled := make([]wire.Entry, 0, len(b.jobs))
	for i, err := range outcomes {
		if err != nil {
			b.fail(b.entries[i], explain(b.jobs[i], err))
			continue
		}
		settled = append(settled, b.entries[i])
	}
	return settled, b.failed, b.err(len(settled))
}

// explain words the engine's refusal of a verdict as AWS does. Some frameworks match the text.
func explain(verdict proto.LeaseVerdict, err error) error {
	switch code, hides := proto.CodeOf(err), verdict.HideFor != nil; {
	case code == proto.CodeBadHandle:
		return wire.ReceiptHandleIsInvalid.Errorf("The input receipt handle %.300q is not a valid receipt handle.", verdict.Handle)
	case code == proto.CodeStale:
		return wire.Invalid(handleParameter, verdict.Handle, "The receipt handle has expired")
	case code == proto.CodeFinished:
		return wire.Invalid(handleParameter, verdict.Handle, "Message does not exist or is not available for visibility timeout change")
	case code == proto.CodeLimit && hides:
		return wire.Invalid("VisibilityTimeout", verdict.HideFor.Seconds(), "Total VisibilityTimeout for the message is beyond the limit [%d seconds]", settings.MaxVisibility)
	}
	return err
}
