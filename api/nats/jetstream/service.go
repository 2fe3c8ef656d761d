package jetstream

import (
	"sync/atomic"

	"github.com/flotillamq/flotilla/api/nats/share"
)

const (
	// ServerVersion is the nats-server release whose features clients may assume.
	// They choose their requests by it, so it is never Flotilla's own number.
	ServerVersion = "2.12.0"
	// APILevel is that release's JetStream feature level.
	APILevel = 2
	// ClusterName is what clients show as the cluster's name, unless it is given one.
	ClusterName = "flotilla"
)

// Service is what one node's sessions share. Of a tenant, that is only room in its budgets.
type Service struct {
	clusterName         string
	requests, transfers *share.Pool
	pulls, longReplies  *share.Pool
	staged              *share.Pool // of atomic batches
	calls               calls
}

// NewService returns a node's. Clients are shown the cluster by that name.
func NewService(clusterName string) *Service {
	return &Service{
		clusterName: clusterName,
		requests:    share.NewPool(share.Amount{Count: nodeRequests, Bytes: nodeRequestBytes}),
		transfers:   share.NewPool(share.Amount{Count: nodeTransfers}),
		pulls:       share.NewPool(share.Amount{Count: nodePulls, Bytes: nodePullBytes}),
		staged:      share.NewPool(share.Amount{Bytes: nodeBatchBytes}),
		longReplies: share.NewPool(share.Amount{Bytes: nodeLongReplyBytes}),
	}
}

// Requests counts the API requests that were answered, and those of them that failed.
func (s *Service) Requests() (answered, refused uint64) { return s.calls.read() }

// Account is what one tenant's sessions on a node share.
type Account struct {
	service  *Service
	owner    share.Owner
	throttle *throttle
	calls    calls
}

// NewAccount returns one whose pulls wait while pullRoom, the bytes of deliveries that the node
// can still hold for it, is not positive.
func (s *Service) NewAccount(owner share.Owner, pullRoom func() int) *Account {
	return &Account{service: s, owner: owner, throttle: newThrottle(pullRoom)}
}

// Requests is Service.Requests for the tenant alone.
func (a *Account) Requests() (answered, refused uint64) { return a.calls.read() }

// calls counts API requests since the node started.
type calls struct{ answered, refused atomic.Uint64 }

func (c *calls) add(refused bool) {
	if c.answered.Add(1); refused {
		c.refused.Add(1)
	}
}

func (c *calls) read() (answered, refused uint64) { return c.answered.Load(), c.refused.Load() }
