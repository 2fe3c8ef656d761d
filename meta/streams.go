package meta

import (
	"context"
	"time"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

// CreateStream places and assigns a stream. If one with an equal configuration
// exists, it returns that one.
//
// Like every write, it works on any node, rides out a change of leader, and
// returns once this node and all that it reaches have applied it. Errors are
// *proto.Error.
func (g *Group) CreateStream(ctx context.Context, tenant string, c proto.StreamConfig) (*proto.Assignment, error) {
	return g.writeStream(ctx, within(tenant, state.Entry{CreateStream: &state.CreateStream{Tenant: tenant, Config: c}}))
}

// CreateQueue assigns a stream together with its consumer, if it has one. If the name
// is taken it returns that stream, whatever its configuration. A positive maxQueues
// bounds the tenant's classic queues that are not leased.
func (g *Group) CreateQueue(ctx context.Context, tenant string, c proto.StreamConfig, consumers []proto.ConsumerConfig, maxQueues int) (*proto.Assignment, error) {
	return g.declare(ctx, tenant, c, state.Declaration{Consumers: consumers, MaxQueues: maxQueues})
}

// CreateLeased is CreateQueue for a leased queue. It fails with proto.CodeTooSoon within
// cooldown of the deletion of one of that name.
func (g *Group) CreateLeased(ctx context.Context, tenant string, c proto.StreamConfig, consumers []proto.ConsumerConfig, cooldown time.Duration) (*proto.Assignment, error) {
	return g.declare(ctx, tenant, c, state.Declaration{Consumers: consumers, Cooldown: cooldown})
}

func (g *Group) declare(ctx context.Context, tenant string, c proto.StreamConfig, d state.Declaration) (*proto.Assignment, error) {
	return g.writeStream(ctx, within(tenant, state.Entry{CreateStream: &state.CreateStream{Tenant: tenant, Config: c, Declare: &d}}))
}

// ReviseQueue replaces a classic queue's configuration and its own consumer's in one entry.
// It fails with proto.CodeConflict if the stream is no longer as old shows it.
func (g *Group) ReviseQueue(ctx context.Context, old *proto.Assignment, c proto.StreamConfig, consumer proto.ConsumerConfig) (*proto.Assignment, error) {
	return g.writeStream(ctx, state.Entry{ReviseQueue: &state.ReviseQueue{Stream: old.ID, Revision: old.Revision, Config: c, Consumer: consumer}})
}

// UpdateStream replaces the configuration of the stream that c names. A change of
// its replicas or placement reassigns it in the same entry, or else is refused
// whole: with proto.CodeNoPlacement, with proto.CodeUnsafe if its group could not
// carry the change out, or with proto.CodeConflict if another got in between.
func (g *Group) UpdateStream(ctx context.Context, tenant string, c proto.StreamConfig) (*proto.Assignment, error) {
	return g.writeStream(ctx, state.Entry{UpdateStream: &state.UpdateStream{Tenant: tenant, Config: c}})
}

// DeleteStreamByID removes that very stream with its consumers, and no successor to its name.
func (g *Group) DeleteStreamByID(ctx context.Context, a *proto.Assignment) error {
	_, err := g.write(ctx, state.Entry{DeleteStream: &state.DeleteStream{Tenant: a.Tenant, Name: a.Config.Name, ID: a.ID}})
	return err
}

// FinishRestore is UpdateStream for a stream that has this proto.RestoreMarker.
func (g *Group) FinishRestore(ctx context.Context, tenant string, c proto.StreamConfig, restore string) (*proto.Assignment, error) {
	return g.writeStream(ctx, state.Entry{UpdateStream: &state.UpdateStream{Tenant: tenant, Config: c, Restore: restore}})
}

// FinishImport is FinishRestore that also records what the stream is a copy of.
func (g *Group) FinishImport(ctx context.Context, tenant string, c proto.StreamConfig, restore string, of proto.Imported) (*proto.Assignment, error) {
	return g.writeStream(ctx, state.Entry{UpdateStream: &state.UpdateStream{Tenant: tenant, Config: c, Restore: restore, Imported: &of}})
}

// AbandonRestore deletes an unfinished stream, unless it has since been opened or replaced.
func (g *Group) AbandonRestore(ctx context.Context, a *proto.Assignment) error {
	restore := a.Config.Metadata[proto.RestoreMarker]
	if restore == "" {
		return proto.Errorf(proto.CodeConflict, "stream %q is not being restored", a.Config.Name)
	}
	_, err := g.write(ctx, state.Entry{DeleteStream: &state.DeleteStream{Tenant: a.Tenant, Name: a.Config.Name, Restore: restore}})
	return err
}

// PutConsumer creates or updates a durable consumer, and returns its stream.
func (g *Group) PutConsumer(ctx context.Context, stream proto.StreamID, put proto.PutConsumer) (*proto.Assignment, error) {
	return g.writeStream(ctx, state.Entry{PutConsumer: &state.PutConsumer{Stream: stream, Put: put}})
}

// DeleteConsumer removes a durable consumer, and returns its stream. An id of
// zero means whichever consumer has the name.
func (g *Group) DeleteConsumer(ctx context.Context, stream proto.StreamID, name string, id uint64) (*proto.Assignment, error) {
	return g.writeStream(ctx, state.Entry{DeleteConsumer: &state.DeleteConsumer{Stream: stream, Name: name, ID: id}})
}

// writeStream is write for an entry that leaves its stream in place.
func (g *Group) writeStream(ctx context.Context, e state.Entry) (*proto.Assignment, error) {
	a, err := g.write(ctx, e)
	if err == nil && a == nil {
		// The outcome came in a snapshot, which also held a later deletion.
		return nil, proto.Errorf(proto.CodeStreamNotFound, "stream not found: it was deleted right after this request")
	}
	return a, err
}
