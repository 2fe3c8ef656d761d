package jetstream

import (
	"context"
	"io"

	"github.com/flotillamq/flotilla/api/nats/advisory"
	"github.com/flotillamq/flotilla/proto"
)

// Tenant is the engine, as one client may use it. Its errors are *proto.Error, and a call that
// blocks gives up by itself.
type Tenant interface {
	rights
	cluster
	streams
	consumers
	operations
	traffic
}

// rights are for a refusal that must come before the engine is asked, which checks them again.
type rights interface {
	Allow(action proto.Action) error
	May(action proto.Action) bool
	Limits() proto.TenantLimits
}

// cluster is the engine's part that no tenant owns. Nodes go by name.
type cluster interface {
	Cluster() proto.ClusterInfo
	StepDownMeta(ctx context.Context, to string) (leader string, err error)
	// RemoveNode blocks until the node is drained and gone.
	RemoveNode(ctx context.Context, name string) error
}

type streams interface {
	CreateStream(ctx context.Context, config proto.StreamConfig) (*proto.StreamInfo, error)
	UpdateStream(ctx context.Context, config proto.StreamConfig) (*proto.StreamInfo, error)
	DeleteStream(ctx context.Context, name string) error
	StreamInfo(ctx context.Context, name string, options proto.InfoOptions) (*proto.StreamInfo, error)
	// Streams is in order of name.
	Streams(ctx context.Context) ([]*proto.Assignment, error)
	// StreamInfos has nil for a stream that is unavailable or gone.
	StreamInfos(ctx context.Context, streams []*proto.Assignment) []*proto.StreamInfo
	// Stream is a local lookup, and nil when there is none.
	Stream(name string) *proto.Assignment
	// Mirrors is local too.
	Mirrors(origin string) []string
	Purge(ctx context.Context, stream string, purge proto.Purge) (purged uint64, err error)
	RemoveMessage(ctx context.Context, stream string, remove proto.Remove) error
	GetMessage(ctx context.Context, stream string, lookup proto.Lookup) (*proto.Stored, error)
	Scan(ctx context.Context, stream string, scan proto.Scan) (*proto.Run, error)
}

type consumers interface {
	PutConsumer(ctx context.Context, stream string, put proto.PutConsumer) (*proto.ConsumerInfo, error)
	PauseConsumer(ctx context.Context, stream, name string, until int64) (*proto.ConsumerInfo, error)
	Unpin(ctx context.Context, stream string, unpin proto.Unpin) error
	DeleteConsumer(ctx context.Context, stream, name string) error
	ConsumerInfo(ctx context.Context, stream, name string) (*proto.ConsumerInfo, error)
	Consumers(ctx context.Context, stream string, offset, limit int) (page []*proto.ConsumerInfo, total int, err error)
}

// In operations, an empty name of a node leaves the choice to the engine.
type operations interface {
	StepDown(ctx context.Context, stream, to string) (leader string, err error)
	ReplacePeer(ctx context.Context, stream, node, with string) error
	Backup(ctx context.Context, stream string, w io.Writer) error
	Restore(ctx context.Context, r io.Reader, options proto.RestoreOptions) (*proto.Restored, error)
}

// traffic is the hot path. The publishes and Ack block only for back-pressure, and
// call done, unless it is nil, once and on any goroutine. The rest never block.
type traffic interface {
	Route(subject string) *proto.Assignment
	Prepare(stream *proto.Assignment, p *proto.Publish) error
	Publish(ctx context.Context, stream *proto.Assignment, p *proto.Publish, done func(proto.Receipt))
	PublishAll(ctx context.Context, stream *proto.Assignment, run []proto.Publish, done func(proto.Receipt))
	Ack(ctx context.Context, stream string, ack proto.Ack, done func(error))
	Pull(stream string, pull proto.Pull, sink proto.PullSink) (cancel func())
	Broadcast(m *proto.CoreMessage) (matched bool)
	Emit(m *proto.CoreMessage)
	HasInterest(subject string) bool
	HasSubscriber(subject, group string) bool
}

// Client is the connection behind a Session. Its methods are safe for
// concurrent use, and never block.
type Client interface {
	// Congested returns nil if the client has room for a message, or else a
	// channel that closes when it may have.
	Congested() <-chan struct{}
	// NoResponders sends status 503 to reply, if the client asked for those.
	NoResponders(requested, reply, why string)
	// Forbid tells the client that it may not publish to the subject.
	Forbid(subject string)
	// Hold counts bytes that wait for the client's room, or with a negative number,
	// that no longer do. When a node holds too much, its slowest clients are cut off.
	Hold(bytes int)
	// HoldPulled is Hold for deliveries. When a node holds too many, its pulls wait.
	HoldPulled(bytes int)
	// CutOff ends the connection of a client that is too slow.
	CutOff()
	// Subscribes reports whether the client has a subscription with that very pattern.
	Subscribes(pattern string) bool
	TakesHeaders() bool
	Describe() advisory.Client
}
