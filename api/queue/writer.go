package queue

import (
	"time"

	"github.com/flotillamq/flotilla/api/queue/metrics"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

// flushBytes is how much is gathered for one write, when more is ready.
const flushBytes = 64 << 10

// writer encodes what the outbox has, and writes it in batches.
type writer struct {
	*conn
	buffer  []byte
	deliver queuewire.Deliver // reused
}

// write empties the outbox until it closes. After a failed write it discards, and leaves
// the socket open: the reader may yet find verdicts there.
func (c *conn) write() {
	w := writer{conn: c}
	for items := c.out.take(nil); len(items) > 0; items = c.out.take(items) {
		for _, item := range items {
			w.encode(item)
		}
		w.flush()
	}
}

func (w *writer) encode(item outgoing) {
	switch r := item.request; {
	case r != nil:
		w.append(r.kind, r.corrID, r.reply)
		w.allowance.release(r.charge)
	case item.parcel != nil:
		w.encodeParcel(item.parcel)
	case item.push != nil:
		w.append(item.kind, 0, item.push)
		w.out.arrears.remove(frameOverhead)
	default:
		// Writing nothing sends nothing, but fails on a socket that was reset.
		if _, err := w.raw.Write(nil); err != nil {
			w.out.broken.Store(true)
		}
	}
}

func (w *writer) encodeParcel(p *parcel) {
	defer p.release()
	source := metrics.TCP
	if p.from.stream {
		source = metrics.TCPStream
	}
	took := time.Since(p.arrived)
	for i := 0; i < len(p.deliveries) && !w.out.broken.Load(); i++ {
		d := &p.deliveries[i]
		w.deliver = p.from.describe(d, p.firstTag+uint64(i))
		w.metrics.Consumed(source, p.from.queue, d.Redelivered, took)
		w.append(queuewire.TypeDeliver, 0, &w.deliver)
		// A parcel is owed until all of it is written, which may take a steady reader long.
		if flushed := len(w.buffer) == 0; flushed || i == len(p.deliveries)-1 {
			w.out.arrears.progress()
		}
	}
	w.deliver.Body = nil
}

func (s *subscription) describe(d *proto.QueueDelivery, tag uint64) queuewire.Deliver {
	frame := queuewire.Deliver{Queue: s.key, MessageID: d.ID, Body: d.Body}
	if h := d.Handle; s.stream {
		frame.Offset = queuewire.Some(queuewire.JoinOffset(h.Partition, h.Offset))
		frame.Partition, frame.PartitionOffset = queuewire.Some(int32(h.Partition)), queuewire.Some(int64(h.Offset))
	} else {
		frame.DeliveryTag, frame.Redelivered = tag, d.Redelivered
	}
	if s.conn.extended.Load() {
		frame.DeliveryCount, frame.TimestampMs, frame.Trace = d.Count, time.Unix(0, d.Time).UnixMilli(), d.Trace
		if !s.stream || s.group != "" {
			frame.Receipt = d.Handle.String()
		}
	}
	return frame
}

func (w *writer) append(kind queuewire.Type, corrID uint64, payload queuewire.Payload) {
	if w.buffer = queuewire.Append(w.buffer, kind, corrID, payload); len(w.buffer) >= flushBytes {
		w.flush()
	}
}

func (w *writer) flush() {
	if len(w.buffer) > 0 && !w.out.broken.Load() {
		w.out.writing.Store(new(time.Now()))
		if _, err := w.socket.Write(w.buffer); err != nil {
			w.out.broken.Store(true)
		}
		w.out.writing.Store(nil)
	}
	if w.buffer = w.buffer[:0]; cap(w.buffer) > 4*flushBytes {
		w.buffer = nil
	}
}
