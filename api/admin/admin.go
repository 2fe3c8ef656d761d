// Package admin is the front door for operators: health probes, the operations
// API under /v1, profiles under /debug, and the web console.
//
// Invariants:
//   - Every reply of the API that is not a file is JSON, and every error but that of a
//     malformed WebSocket handshake is {"error":{"code","message"}}.
//   - A request under /v1 or /debug logs in, and has its route's action allowed, before its
//     parameters or its body are read. It reaches the cluster only through its Session.
//   - A request is checked in full before anything changes. A field or query
//     parameter that the route does not know is refused by name.
//   - The probes answer from this node's own state, and never wait for another.
//   - Connections, live feeds and buffered bodies are bounded, and a refusal does not wait.
//   - A web page of another origin can neither change nor read anything, unless
//     its origin is listed and the node takes no guests.
//
// It is not for import outside Flotilla, and may change in any release.
package admin

import (
	"context"
	"io"

	"github.com/flotillamq/flotilla/proto"
)

// Session is the cluster as one request's client may use it.
type Session interface {
	Operations
	Tenants
	Credentials
	Identity() proto.Identity
	// Allow leaves a refusal in the audit log, and May does not.
	Allow(action proto.Action) error
	May(action proto.Action) bool
	// Within refuses another's tenant alike, whether it exists or not.
	Within(ctx context.Context, tenant string) (Tenant, error)
	// Revoked closes when the credentials are no longer valid, and Err then says why.
	Revoked() <-chan struct{}
	Err() error
	Close()
}

// Node is what may be asked without a login. Its methods do not block.
type Node interface {
	Self() proto.NodeInfo
	// Ready says why the node cannot serve, or returns nil.
	Ready() error
	TakesGuests(door proto.Door) bool
}

// Operations examine and change the cluster. Nodes go by name.
type Operations interface {
	Cluster() proto.ClusterInfo
	Stats(ctx context.Context) (*proto.ClusterStats, error)
	Diagnose(ctx context.Context) ([]proto.Finding, error)
	PlanPlacement(ctx context.Context, config proto.StreamConfig) (*proto.PlacementPlan, error)
	StepDownMeta(ctx context.Context, to string) (leader string, err error)
	RecoverCluster(ctx context.Context, survivor string) error
	Upgrade(ctx context.Context) (version uint32, err error)
	Rebalance(ctx context.Context, dryRun bool) ([]proto.Move, error)
	Node(ctx context.Context, name string) (*proto.NodeStatus, error)
	Drain(ctx context.Context, name string) (*proto.NodeStatus, error)
	Undrain(ctx context.Context, name string) (*proto.NodeStatus, error)
	RemoveNode(ctx context.Context, name string) error
	// Profile runs take, under the audit log and until the session is revoked.
	Profile(ctx context.Context, name string, take func(context.Context) error) error
	BackUpCluster(ctx context.Context, w io.Writer) error
	RestoreCluster(ctx context.Context, r io.Reader, options proto.RestoreOptions) (*proto.Restored, error)
}

// Tenant is all that one tenant has.
type Tenant interface {
	Streams
	Replicas
	Messages
	Consumers
	DeadLetters
	Queues
	Exchanges
	// Pulse fails only once the session is revoked.
	Pulse(ctx context.Context, stream string) (*proto.Pulse, error)
	Import(ctx context.Context, step *proto.Import) (*proto.ImportState, error)
	Backup(ctx context.Context, stream string, w io.Writer) error
	Restore(ctx context.Context, r io.Reader, options proto.RestoreOptions) (*proto.Restored, error)
}

// Streams manages a tenant's streams.
type Streams interface {
	// Stream looks in this node's map, which may be behind. Streams brings it up to date.
	Stream(name string) *proto.Assignment
	Streams(ctx context.Context) ([]*proto.Assignment, error)
	StreamInfo(ctx context.Context, name string, options proto.InfoOptions) (*proto.StreamInfo, error)
	// StreamInfos has nil for each stream that does not answer.
	StreamInfos(ctx context.Context, streams []*proto.Assignment) []*proto.StreamInfo
	CreateStream(ctx context.Context, config proto.StreamConfig) (*proto.StreamInfo, error)
	UpdateStream(ctx context.Context, config proto.StreamConfig) (*proto.StreamInfo, error)
	DeleteStream(ctx context.Context, name string) error
}

// Replicas manages the copies of a stream.
type Replicas interface {
	Verify(ctx context.Context, stream string) (*proto.Verification, error)
	StepDown(ctx context.Context, stream, to string) (leader string, err error)
	// Move and ReplacePeer return once the target is recorded, and AwaitSettled
	// once it is reached.
	Move(ctx context.Context, stream string, nodes []string) error
	ReplacePeer(ctx context.Context, stream, node, with string) error
	AwaitSettled(ctx context.Context, stream string) error
	Recover(ctx context.Context, stream, survivor string, force bool) (*proto.StreamInfo, error)
}

// Messages writes, reads and removes a tenant's messages.
type Messages interface {
	// Route looks in the same map as Stream.
	Route(subject string) *proto.Assignment
	Prepare(stream *proto.Assignment, p *proto.Publish) error
	Publish(ctx context.Context, stream *proto.Assignment, p *proto.Publish, done func(proto.Receipt))
	Post(ctx context.Context, m *proto.CoreMessage, captured bool) (matched bool, err error)
	GetMessage(ctx context.Context, stream string, lookup proto.Lookup) (*proto.Stored, error)
	Scan(ctx context.Context, stream string, scan proto.Scan) (*proto.Run, error)
	RemoveMessage(ctx context.Context, stream string, remove proto.Remove) error
	Purge(ctx context.Context, stream string, purge proto.Purge) (purged uint64, err error)
}

// Consumers manages and serves a tenant's consumers.
type Consumers interface {
	Consumers(ctx context.Context, stream string, offset, limit int) (page []*proto.ConsumerInfo, total int, err error)
	Durables(ctx context.Context) ([]proto.Durable, error)
	// DescribeDurables has nil for each that does not answer.
	DescribeDurables(ctx context.Context, durables []proto.Durable) []*proto.ConsumerInfo
	ConsumerInfo(ctx context.Context, stream, name string) (*proto.ConsumerInfo, error)
	PutConsumer(ctx context.Context, stream string, put proto.PutConsumer) (*proto.ConsumerInfo, error)
	PauseConsumer(ctx context.Context, stream, name string, until int64) (*proto.ConsumerInfo, error)
	Unpin(ctx context.Context, stream string, unpin proto.Unpin) error
	DeleteConsumer(ctx context.Context, stream, name string) error
	Pull(stream string, pull proto.Pull, sink proto.PullSink) (cancel func())
	Ack(ctx context.Context, stream string, ack proto.Ack, done func(error))
}

// Config is what a handler serves.
type Config struct {
	Node  Node
	Login func(ctx context.Context, login proto.Login) (Session, error)
	// AllowedOrigins are those whose pages may call the API, as scheme://host[:port].
	AllowedOrigins []string
}
