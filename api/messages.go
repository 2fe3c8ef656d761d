package api

import (
	"context"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/wire"
)

// Publish stores a message as it is, in the stream that Route gave: a client's goes
// through Prepare first. It copies p, keeps one caller's order, and blocks only for
// back-pressure. done, unless it is nil, is called once, on any goroutine, and must
// not block.
func (t *Tenant) Publish(ctx context.Context, stream *proto.Assignment, p *proto.Publish, done func(proto.Receipt)) {
	t.remote(stream).Publish(ctx, p, done)
}

// PublishAll is Publish for a run that is stored whole or not at all. It modifies
// the run, and done gets the receipt of the last.
func (t *Tenant) PublishAll(ctx context.Context, stream *proto.Assignment, run []proto.Publish, done func(proto.Receipt)) {
	t.remote(stream).PublishAll(ctx, run, done)
}

// Scan reads a run of messages.
func (t *Tenant) Scan(ctx context.Context, stream string, scan proto.Scan) (*proto.Run, error) {
	answer, err := t.query(ctx, stream, wire.Query{Scan: &scan})
	if err != nil {
		return nil, err
	}
	return answer.Run, nil
}

// GetMessage reads one message.
func (t *Tenant) GetMessage(ctx context.Context, stream string, lookup proto.Lookup) (*proto.Stored, error) {
	answer, err := t.query(ctx, stream, wire.Query{Lookup: &lookup})
	if err != nil {
		return nil, err
	}
	return answer.Message, nil
}

// RemoveMessage deletes one message.
func (t *Tenant) RemoveMessage(ctx context.Context, stream string, remove proto.Remove) error {
	_, err := t.execute(ctx, stream, proto.Command{Remove: &remove})
	return err
}

// Purge deletes many messages.
func (t *Tenant) Purge(ctx context.Context, stream string, purge proto.Purge) (purged uint64, err error) {
	result, err := t.execute(ctx, stream, proto.Command{Purge: &purge})
	if err != nil {
		return 0, err
	}
	return result.Purged, nil
}
