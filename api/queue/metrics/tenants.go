package metrics

import (
	"maps"
	"sync"

	"github.com/flotillamq/flotilla/proto"
)

// nobody, which no tenant can be called, has the errors of clients that are not logged in.
const nobody = "(none)"

// bounds are on one tenant's series.
type bounds struct {
	names int // of queues and exchanges with series of their own
	lags  int
}

// boundsOf gives less to the tenants of which there may be thousands.
func boundsOf(tenant string) bounds {
	if tenant == proto.DefaultTenant {
		return bounds{names: 1024, lags: 20_000}
	}
	return bounds{names: 128, lags: 2048}
}

// Client is the session of one whose traffic is counted.
type Client interface {
	Identity() proto.Identity
	// Unroutable is of the whole tenant, and outlasts the session.
	Unroutable() uint64
}

// Tenants has the Metrics of each that has had clients at this node.
type Tenants struct {
	exists func(accountID string) bool

	mu sync.Mutex
	// byAccount lets no tenant inherit the series of a deleted one whose name it has.
	byAccount map[string]*Metrics
	strangers *Metrics
}

// New returns Tenants with none. The function tells whether one other than the default is
// still there, and must not block.
func New(exists func(accountID string) bool) *Tenants {
	return &Tenants{exists: exists, byAccount: map[string]*Metrics{}}
}

// Of returns the Metrics of a client's tenant.
func (t *Tenants) Of(client Client) *Metrics {
	who := client.Identity()
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.byAccount[who.AccountID]
	if m == nil {
		t.dropDeleted()
		m = newMetrics(who.Tenant, client.Unroutable)
		t.byAccount[who.AccountID] = m
	}
	return m
}

// Strangers returns the Metrics for clients that are not logged in, which no tenant sees.
func (t *Tenants) Strangers() *Metrics {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.strangers == nil {
		t.strangers = newMetrics(nobody, func() uint64 { return 0 })
	}
	return t.strangers
}

// all returns the Metrics that there are, by their tenant's name.
func (t *Tenants) all() map[string]*Metrics {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dropDeleted()
	all := map[string]*Metrics{}
	for _, m := range t.byAccount {
		all[m.tenant] = m
	}
	if t.strangers != nil {
		all[nobody] = t.strangers
	}
	return all
}

// dropDeleted needs t.mu.
func (t *Tenants) dropDeleted() {
	maps.DeleteFunc(t.byAccount, func(id string, m *Metrics) bool { return m.tenant != proto.DefaultTenant && !t.exists(id) })
}
