package remote

import (
	"cmp"
	"context"
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

const (
	// A batch is full at maxBatchBytes. Each write counts writeOverhead beyond its
	// own bytes, which bounds their number too.
	maxBatchBytes = 512 << 10
	writeOverhead = 64
)

// batch is a proto.Batch, and those who wait for it.
type batch struct {
	proto.Batch
	size      int
	cost      int                   // to the budget
	buffer    *[]byte               // lent to Publishes
	onReceipt []func(proto.Receipt) // one for each publish, or nil
	onAck     []func(error)         // one for each ack, or nil
	// over is made when someone waits for the whole batch, and closed when result or err is final.
	over chan struct{}

	attempts int
	doubts   int // attempts that may have been applied
	result   *proto.BatchResult
	err      *proto.Error
}

func (b *batch) full() bool { return b.size >= maxBatchBytes || b.Command != nil }

// Publish copies p, and blocks only while too much is waiting already. done may
// be nil, and must not block.
func (s *Stream) Publish(ctx context.Context, p *proto.Publish, done func(proto.Receipt)) {
	size, err := p.Weight()+writeOverhead, checkSize(p)
	if err == nil {
		err = s.forwarder.add(ctx, size, func(b *batch) {
			b.grow(size)
			b.addPublish(p, done)
		})
	}
	if err != nil && done != nil {
		done(proto.Receipt{Err: err})
	}
}

// PublishAll is Publish for a run that is stored whole or not at all. It sets their
// More, and done gets the receipt of the last.
func (s *Stream) PublishAll(ctx context.Context, run []proto.Publish, done func(proto.Receipt)) {
	var err *proto.Error
	size := 0
	for i := range run {
		run[i].More = i < len(run)-1
		size += run[i].Weight()
		err = cmp.Or(err, checkSize(&run[i]))
	}
	if len(run) == 0 || len(run) > proto.MaxAtomicMessages || size > proto.MaxAtomicBytes {
		err = proto.Errorf(proto.CodeLimit, "an atomic publish takes 1 to %d messages, and %d MiB at most", proto.MaxAtomicMessages, proto.MaxAtomicBytes>>20)
	}
	if size += len(run) * writeOverhead; err == nil {
		err = s.forwarder.add(ctx, size, func(b *batch) {
			b.grow(size)
			for i := range run[1:] {
				b.addPublish(&run[i], nil)
			}
			b.addPublish(&run[len(run)-1], done)
		})
	}
	if err != nil && done != nil {
		done(proto.Receipt{Err: err})
	}
}

func checkSize(p *proto.Publish) *proto.Error {
	if p.Size() > proto.MaxMessageBytes {
		return proto.Errorf(proto.CodeMessageTooLarge, "a message cannot exceed %d bytes", proto.MaxMessageBytes)
	}
	return nil
}

func (b *batch) addPublish(p *proto.Publish, done func(proto.Receipt)) {
	b.Publishes, b.onReceipt = p.AppendTo(b.Publishes), append(b.onReceipt, done)
}

// Ack is like Publish.
func (s *Stream) Ack(ctx context.Context, ack proto.Ack, done func(error)) {
	err := s.forwarder.add(ctx, ack.Weight()+writeOverhead*(1+len(ack.Forwards)), func(b *batch) {
		b.Acks, b.onAck = append(b.Acks, ack), append(b.onAck, done)
	})
	if err != nil && done != nil {
		done(err)
	}
}

// Execute waits for a command's result, whose Err it returns.
func (s *Stream) Execute(ctx context.Context, command proto.Command) (*proto.BatchResult, error) {
	var own *batch
	var over <-chan struct{}
	err := s.forwarder.add(ctx, len(proto.Encode(&command)), func(b *batch) {
		own, b.Command, over = b, &command, b.watch()
	})
	if err != nil {
		return nil, err
	}
	select {
	case <-over:
	case <-ctx.Done():
		return nil, unknownOutcome(s.silent())
	}
	if own.err != nil {
		return nil, own.err
	}
	return own.result, own.result.Err.Err()
}

// watch needs the forwarder's lock.
func (b *batch) watch() <-chan struct{} {
	if b.over == nil {
		b.over = make(chan struct{})
	}
	return b.over
}

// report tells everyone who waits. The batch must have left the forwarder.
func (b *batch) report() {
	// Only an answer to its one attempt shows that no link still holds the buffer.
	if b.attempts == 1 && b.result != nil {
		b.recycle()
	}
	for i, done := range b.onReceipt {
		switch {
		case done == nil:
		case b.err != nil:
			done(proto.Receipt{Err: b.err})
		default:
			done(b.result.Receipts[i])
		}
	}
	for i, done := range b.onAck {
		if done != nil {
			done(b.ackError(i))
		}
	}
	if b.over != nil {
		close(b.over)
	}
}

func (b *batch) ackError(i int) error {
	if b.err != nil {
		return b.err
	}
	if _, orphan := slices.BinarySearch(b.result.Orphans, i); orphan {
		return proto.ConsumerNotFound(b.Acks[i].Consumer)
	}
	return b.result.Declined[i].Err()
}

func unknownOutcome(cause *proto.Error) *proto.Error {
	return proto.Errorf(proto.CodeOutcomeUnknown, "%s; the write may or may not have been committed", cause)
}
