package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/chaos/history"
	"github.com/flotillamq/flotilla/tests/harness"
)

const readBatch = 500

// ReadBack stops the clients, and adds what each node says that the cluster holds.
func (l *Load) ReadBack() {
	l.t.Helper()
	h := l.History()
	nodes, streams := *l.nodes.Load(), h.Streams
	if l.features != nil {
		streams = append(slices.Clip(streams), l.features.Jobs)
	}
	for _, n := range nodes {
		js := n.JetStream()
		for _, s := range streams {
			harness.Await(l.t, "a reading of "+s.Name+" through "+n.Name, func() error {
				reading, err := read(context.Background(), js, s)
				if reading.Node = n.Name; err == nil {
					s.Readings = append(s.Readings, reading)
				}
				return err
			})
		}
		js.Conn().Close()
		scratch := scratchStreams(l.t, n, fmt.Sprintf("%s%d-", scratchPrefix, l.options.Round))
		h.Listings = append(h.Listings, history.Listing{Node: n.Name, Streams: scratch})
	}
	if l.features != nil {
		l.readFeatures(nodes[0])
		l.readQueues(nodes[0])
	}
}

func read(ctx context.Context, js jetstream.JetStream, s *history.Stream) (reading history.Reading, err error) {
	stream, err := js.Stream(ctx, s.Name)
	if err != nil {
		return reading, err
	}
	state := stream.CachedInfo().State
	reading.LastSeq = state.LastSeq
	if !s.WorkQueue {
		messages, err := readAll(ctx, stream)
		reading.Messages = each(messages, messageOf)
		return reading, err
	}
	if state.Msgs == 0 {
		return reading, nil
	}
	// A work queue admits no second consumer, and one message shows that it is not empty.
	msg, err := stream.GetMsg(ctx, state.FirstSeq)
	if err == nil {
		reading.Messages = []history.Message{{Seq: msg.Sequence, Content: contentOf(msg.Subject, msg.Header, msg.Data)}}
	}
	return reading, err
}

// readAll fails if an election loses or repeats a delivery, as it may without acks.
func readAll(ctx context.Context, stream jetstream.Stream) (messages []jetstream.Msg, err error) {
	reader, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{AckPolicy: jetstream.AckNonePolicy, InactiveThreshold: harness.Patience})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, stream.DeleteConsumer(ctx, reader.CachedInfo().Name)) }()
	for info := reader.CachedInfo(); info.NumPending > 0; {
		batch, err := reader.Fetch(int(min(info.NumPending, readBatch)))
		if err != nil {
			return nil, err
		}
		for msg := range batch.Messages() {
			d := deliveryOf(msg)
			if messages = append(messages, msg); d.ConsumerSeq != uint64(len(messages)) {
				return nil, fmt.Errorf("delivery %d came in place of %d", d.ConsumerSeq, len(messages))
			}
		}
		if info, err = reader.Info(ctx); err != nil {
			return nil, err
		}
		if info.Delivered.Consumer != uint64(len(messages)) {
			return nil, fmt.Errorf("%d of %d deliveries came", len(messages), info.Delivered.Consumer)
		}
	}
	return messages, nil
}
