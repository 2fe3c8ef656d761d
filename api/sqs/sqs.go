// Package sqs is the front door for Amazon SQS's API, in its JSON and query protocols.
// It shows leased queues only.
//
// Invariants:
//   - It only translates. Visibility, delays, order, deduplication and dead-lettering
//     are the engine's, and nothing is kept here between requests.
//   - A request under a known access key is always verified. It is checked in full
//     before anything changes, apart from the entries of a batch, which fail one by one.
//   - A stored policy or key never grants anything.
//   - Bodies, replies and long polls are bounded by counters, and no request waits for another.
//     No tenant can use up a bound for the others.
//   - A web page can do nothing without a tenant's signature.
//
// It is not for import outside Flotilla, and may change in any release.
package sqs

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/internal/httpguard"
	"github.com/flotillamq/flotilla/proto"
)

// Session is the cluster, as one request may use it.
type Session interface {
	Identity() proto.Identity
	May(action proto.Action) bool
	Close()

	CreateLeased(ctx context.Context, spec proto.QueueSpec, cooldown time.Duration) (*proto.Assignment, error)
	LeasedQueue(ctx context.Context, name string) (*proto.Assignment, error)
	CurrentLeasedQueue(ctx context.Context, name string) (*proto.Assignment, error)
	LeasedQueues(ctx context.Context) ([]*proto.Assignment, error)
	ReviseLeased(ctx context.Context, name string, change func(*proto.QueueSpec) error) error
	QueueInfo(ctx context.Context, name string) (*proto.QueueInfo, error)
	DeleteQueue(ctx context.Context, name, group string) error

	Enqueue(ctx context.Context, queue *proto.Assignment, messages []proto.LeasedMessage) ([]proto.LeasedReceipt, error)
	Lease(ctx context.Context, queue *proto.Assignment, request proto.LeaseRequest) ([]proto.LeasedDelivery, error)
	SettleLeases(ctx context.Context, queue *proto.Assignment, verdicts []proto.LeaseVerdict) ([]error, error)
	PurgeLeased(ctx context.Context, queue *proto.Assignment, cooldown time.Duration) error
	StartMove(ctx context.Context, queue *proto.Assignment, to string, rate int) (*proto.MoveTask, error)
	CancelMove(ctx context.Context, queue *proto.Assignment, id string) (*proto.MoveTask, error)
}

// Cluster is what is known without a login.
type Cluster interface {
	Self() proto.NodeInfo
	TakesGuests(door proto.Door) bool
	// AccessKeyHolder names no tenant only when it is certain that the key is unknown.
	AccessKeyHolder(ctx context.Context, accessKey string) (tenant string, err error)
	// HasAccountID reports whether the id is a tenant's. It does not block.
	HasAccountID(id string) bool
}

// Config is what a Handler serves.
type Config struct {
	Cluster Cluster
	Login   func(context.Context, proto.Login) (Session, error)

	// BaseURL starts every queue's URL. Without it, they follow the caller.
	BaseURL string
	Region  string // in ARNs; us-east-1, if empty
	// Cooldown is the least time between two purges, and from a queue's deletion until
	// its name is free. Zero is none, and AWS has a minute.
	Cooldown  time.Duration
	MaxMemory int // the node's, in bytes; zero if unknown
	Logger    zerolog.Logger
}

const (
	// MaxConnections is how many a Handler's listener should allow.
	MaxConnections = 16 << 10

	// maxLongPolls leaves connections for the sends that would end them.
	maxLongPolls = MaxConnections * 3 / 4
	// The bodies of all requests may take an eighth of the node's memory, within these
	// bounds, and those of all replies as much again.
	minBufferedBytes, maxBufferedBytes = 32 << 20, 256 << 20
)

// Handler serves the API.
type Handler struct {
	config Config

	bodies, replies, longPolls *httpguard.Pool

	// leaving ends with LameDuck.
	leaving context.Context
	leave   context.CancelFunc
}

// NewHandler returns a Handler that serves every path.
func NewHandler(config Config) *Handler {
	config.Region = cmp.Or(config.Region, "us-east-1")
	config.BaseURL = strings.TrimRight(config.BaseURL, "/")
	h := &Handler{config: config}
	h.leaving, h.leave = context.WithCancel(context.Background())
	budget := int64(min(max(cmp.Or(config.MaxMemory/8, maxBufferedBytes), minBufferedBytes), maxBufferedBytes))
	h.bodies, h.replies = httpguard.NewPool(budget, httpguard.Most), httpguard.NewPool(budget, httpguard.Most)
	h.longPolls = httpguard.NewPool(maxLongPolls, httpguard.Most)
	return h
}

// LameDuck ends the long polls with no messages, so that none is taken for a client
// whose connection is about to be closed.
func (h *Handler) LameDuck() { h.leave() }
