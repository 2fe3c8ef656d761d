package api

import (
	"context"
	"maps"
	"time"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

// A tenant's limits hold over all nodes, but no request waits for another node. Each keeps the whole
// allowance, and the nodes tell one another what they have used. So a limit can be passed
// by what the others take within one round, and a rate makes up for that afterwards.
const (
	shareSubject  = "limits"
	shareInterval = 200 * time.Millisecond
	// shareLife is how long a silent node's connections count.
	shareLife = 3 * time.Second
)

// share is what a node has of one tenant's limits.
type share struct {
	AccountID   string                    `cbor:"1,keyasint"`
	Spent       proto.Traffic             `cbor:"2,keyasint,omitzero"` // since its last share
	Connections uint64                    `cbor:"3,keyasint,omitempty"`
	Stored      map[proto.StreamID]uint64 `cbor:"4,keyasint,omitempty"` // bytes of the streams that it leads
}

type shares struct {
	Node     proto.NodeID      `cbor:"1,keyasint"`
	ByTenant map[string]*share `cbor:"2,keyasint"`
}

// shared is what an account has heard, under its lock.
type shared struct {
	peers map[proto.NodeID]peerShare
	// stored has each stream's last known bytes, so that a change of leader neither loses nor doubles them.
	stored          map[proto.StreamID]uint64
	toldConnections uint64
}

type peerShare struct {
	connections uint64
	heard       time.Time
}

func (s *shared) peersConnections() (n uint64) {
	for _, peer := range s.peers {
		if time.Since(peer.heard) < shareLife {
			n += peer.connections
		}
	}
	return n
}

// RunLimits keeps the tenants' limits in step with the other nodes, until ctx ends.
func (s *Service) RunLimits(ctx context.Context) {
	defer s.bus.Subscribe(proto.InternalTenant, proto.Subscription{Pattern: shareSubject}, func(m *proto.CoreMessage) bool {
		var heard shares
		if proto.DecodeTransient(m.Body, &heard) == nil && heard.Node != s.mesh.Self() {
			s.takeShares(&heard)
		}
		return true
	})()
	for ctx.Err() == nil {
		changed, limited := s.meta.Changed(), s.limitedTenants()
		for stale := false; !stale; {
			var tick <-chan time.Time // a cluster without limits stays asleep
			if len(limited) > 0 {
				s.shareLimits(ctx, limited)
				tick = time.After(shareInterval)
			}
			select {
			case <-tick:
			case <-changed:
				stale = len(limited) == 0 || wake.Sleep(ctx, shareInterval)
			case <-ctx.Done():
				return
			}
		}
	}
}

func (s *Service) limitedTenants() (accounts []*account) {
	for _, t := range s.meta.Tenants() {
		if l := t.Limits; l.StorageBytes > 0 || l.Connections > 0 || l.Rates != (proto.Traffic{}) || l.ConnectionRates != (proto.Traffic{}) {
			accounts = append(accounts, s.accountOf(t.Name))
		}
	}
	return accounts
}

func (s *Service) shareLimits(ctx context.Context, accounts []*account) {
	own, led := shares{s.mesh.Self(), map[string]*share{}}, s.ledBytes(ctx, accounts)
	for _, a := range accounts {
		if mine := a.takeOwnShare(led[a.name]); mine != nil {
			own.ByTenant[a.name] = mine
		}
	}
	if len(own.ByTenant) > 0 {
		s.bus.Publish(proto.InternalTenant, &proto.CoreMessage{Subject: shareSubject, Body: proto.Encode(&own)})
	}
}

// ledBytes has, by tenant, the streams that this node leads, if any tenant has a storage quota.
func (s *Service) ledBytes(ctx context.Context, accounts []*account) map[string]map[proto.StreamID]uint64 {
	led := map[string]map[proto.StreamID]uint64{}
	for _, a := range accounts {
		if a.limits().StorageBytes > 0 {
			led[a.name] = map[proto.StreamID]uint64{}
		}
	}
	if len(led) == 0 {
		return nil
	}
	reports, _ := s.streams.Census(ctx, s.mesh.Self()) // without them, the last figures stand
	for _, r := range reports {
		if stream := s.meta.StreamByID(r.Stream); r.Leading && stream != nil && led[stream.Tenant] != nil {
			led[stream.Tenant][r.Stream] = r.Bytes
		}
	}
	return led
}

// takeOwnShare returns nil if the others need hear nothing.
func (a *account) takeOwnShare(led map[proto.StreamID]uint64) *share {
	in, out := &a.unshared[inward], &a.unshared[outward]
	own := &share{AccountID: a.record.Load().AccountID, Stored: led, Spent: proto.Traffic{
		MessagesIn: in.messages.Swap(0), BytesIn: in.bytes.Swap(0), MessagesOut: out.messages.Swap(0), BytesOut: out.bytes.Swap(0),
	}}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.dropRestedFlows(time.Now())
	a.noteStored(led)
	if a.limits().Connections > 0 {
		own.Connections = a.connections
	}
	told := a.toldConnections
	if a.toldConnections = own.Connections; own.Spent == (proto.Traffic{}) && own.Connections+told == 0 && len(led) == 0 {
		return nil
	}
	return own
}

func (s *Service) takeShares(heard *shares) {
	now := time.Now()
	for tenant, theirs := range heard.ByTenant {
		a := s.accountOf(tenant)
		if theirs == nil || a.record.Load().AccountID != theirs.AccountID {
			continue
		}
		rates := &a.limits().Rates
		a.flows[inward].Spend(theirs.Spent.MessagesIn, theirs.Spent.BytesIn, rateOf(rates, inward), now)
		a.flows[outward].Spend(theirs.Spent.MessagesOut, theirs.Spent.BytesOut, rateOf(rates, outward), now)
		a.mu.Lock()
		a.peers[heard.Node] = peerShare{theirs.Connections, now}
		a.noteStored(theirs.Stored)
		a.mu.Unlock()
	}
}

// noteStored needs a.mu.
func (a *account) noteStored(latest map[proto.StreamID]uint64) {
	maps.Copy(a.stored, latest)
	var total uint64
	for id, bytes := range a.stored {
		if a.service.meta.StreamByID(id) == nil {
			delete(a.stored, id)
		} else {
			total += bytes
		}
	}
	a.storedBytes.Store(total)
}
