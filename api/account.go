package api

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/api/traffic"
	"github.com/flotillamq/flotilla/proto"
)

// direction is into the cluster, or out of it.
type direction int

const (
	inward direction = iota
	outward
)

// account is what one node keeps of a tenant that has had clients or streams there.
type account struct {
	service *Service
	name    string
	record  atomic.Pointer[proto.Tenant] // the last that there was
	// standIn is set if the map lacked the tenant, as it may when a stream is led before the node has caught up.
	standIn bool

	flows [2]rules.Flow
	// unshared is what this node has spent of the rates, and not yet told the others.
	unshared [2]tally
	// unstored is the traffic that no stream counts: core messages, and reads without a consumer.
	unstored [2]tally
	// storedBytes is of the whole cluster, and kept up only while it has a quota.
	storedBytes atomic.Uint64
	// These count the messages that no binding matched, and the queues that timed collections deleted.
	unroutable, collected atomic.Uint64

	mu          sync.Mutex
	reviewed    reviewed
	sessions    map[*Session]struct{}
	connections uint64
	byRemote    map[string]*[2]rules.Flow
	shared
}

type tally struct{ messages, bytes atomic.Uint64 }

func (t *tally) add(messages, bytes int) {
	t.messages.Add(uint64(messages))
	t.bytes.Add(uint64(bytes))
}

// reviewed is all that a session's validity depends on.
type reviewed struct {
	record *proto.Tenant
	local  *localAccess
	closed bool
}

var (
	bareDefault  = proto.BareDefaultTenant()
	systemRecord = &proto.Tenant{Name: proto.SystemAccount}
)

// record returns nil for a tenant that is not in this node's map.
func (s *Service) record(tenant string) *proto.Tenant {
	switch t := s.meta.Tenant(tenant); {
	case t != nil:
		return t
	case tenant == proto.DefaultTenant:
		return bareDefault
	case tenant == proto.SystemAccount:
		return systemRecord
	}
	return nil
}

// accountOf returns a new one for a tenant that has taken the name of a deleted one.
func (s *Service) accountOf(tenant string) *account {
	s.keeper.mu.Lock()
	defer s.keeper.mu.Unlock()
	a, record := s.keeper.accounts[tenant], s.record(tenant)
	if a != nil && (record == nil || a.record.Load().AccountID == record.AccountID) {
		return a
	}
	replaced := a
	a = &account{service: s, name: tenant, sessions: map[*Session]struct{}{}, byRemote: map[string]*[2]rules.Flow{}}
	a.shared = shared{peers: map[proto.NodeID]peerShare{}, stored: map[proto.StreamID]uint64{}}
	if record == nil {
		a.record.Store(&proto.Tenant{Name: tenant})
		a.standIn = true
		return a
	}
	a.record.Store(record)
	if s.keeper.accounts[tenant] = a; replaced != nil {
		s.retire(replaced)
	}
	return a
}

// forgetIfDeleted keeps the accounts from growing with every tenant that there has ever been.
func (s *Service) forgetIfDeleted(a *account) {
	s.keeper.mu.Lock()
	defer s.keeper.mu.Unlock()
	if s.keeper.accounts[a.name] == a && s.record(a.name) == nil {
		delete(s.keeper.accounts, a.name)
		s.retire(a)
	}
}

// retire is for an account that no review will find any more.
func (s *Service) retire(a *account) {
	a.mu.Lock()
	for session := range a.sessions {
		session.end(errRevoked)
	}
	a.mu.Unlock()
	s.meter.take(a)
	s.traffic.Retire(a.record.Load().AccountID)
}

// actual returns the account that a stand-in is for, once there is one.
func (a *account) actual() *account {
	if a.standIn && a.service.record(a.name) != nil {
		return a.service.accountOf(a.name)
	}
	return a
}

func (a *account) limits() *proto.TenantLimits { return &a.record.Load().Limits }

// refresh takes up the tenant's record, and returns the sessions that are in doubt.
func (a *account) refresh() []*Session {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.service
	now := reviewed{s.record(a.name), s.keeper.local.Load(), s.meta.Closed()}
	if now == a.reviewed {
		return nil
	}
	a.reviewed = now
	if was := a.record.Load(); now.record != nil && now.record.AccountID == was.AccountID {
		if a.record.Store(now.record); was.Limits != now.record.Limits {
			forgive(&a.flows)
			clear(a.byRemote)
			for session := range a.sessions {
				forgive(&session.flows)
			}
		}
	}
	return slices.Collect(maps.Keys(a.sessions))
}

func forgive(flows *[2]rules.Flow) {
	flows[inward].Forgive()
	flows[outward].Forgive()
}

func (a *account) join(session *Session) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if session.lasting {
		if limit := a.limits().Connections; limit > 0 && a.connections+a.peersConnections() >= limit {
			return proto.OverQuota("connections", limit)
		}
		a.connections++
		session.traffic.Connected()
	}
	a.sessions[session] = struct{}{}
	return nil
}

func (a *account) leave(session *Session) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, joined := a.sessions[session]; joined && session.lasting {
		a.connections--
		session.traffic.Disconnected()
	}
	delete(a.sessions, session)
}

// trafficAt returns the tenant's meter at a door. That of a stand-in is read by nobody.
func (a *account) trafficAt(door proto.Door) *traffic.Meter {
	if a = a.actual(); a.standIn {
		return new(traffic.Meter)
	}
	return a.service.traffic.Of(a.record.Load().AccountID, door)
}
