package state

import (
	"cmp"
	"encoding/json"

	"github.com/flotillamq/flotilla/proto"
)

// These are part of the semantics version, like the limits in package proto.
const (
	// maxMapBytes keeps a snapshot that does not compress at all within the 60 MiB
	// that can be sent, with room for the peers, the receipts and the tombstones.
	maxMapBytes = 56 << 20
	// The overheads stand for all of an assignment or an exchange but its names and configuration.
	streamOverhead   = 1 << 10
	consumerOverhead = 128
	exchangeOverhead = 128
)

// usage is what counts against the limits.
type usage struct{ streams, consumers, exchanges, bindings, tenants, bytes int }

func (u usage) plus(v usage) usage {
	return usage{u.streams + v.streams, u.consumers + v.consumers, u.exchanges + v.exchanges, u.bindings + v.bindings, u.tenants + v.tenants, u.bytes + v.bytes}
}

func (u usage) minus(v usage) usage {
	return u.plus(usage{-v.streams, -v.consumers, -v.exchanges, -v.bindings, -v.tenants, -v.bytes})
}

func streamUsage(tenant string, c *proto.StreamConfig) usage {
	return usage{streams: 1, bytes: streamOverhead + len(marshal(tenant)) + len(marshal(c))}
}

func consumerUsage(c *proto.ConsumerConfig) usage {
	return usage{consumers: 1, bytes: consumerOverhead + len(marshal(c.Name)) + len(marshal(c))}
}

func totalUsage(a *proto.Assignment) usage {
	u := streamUsage(a.Tenant, &a.Config)
	for _, c := range a.Consumers {
		u = u.plus(consumerUsage(&c.Config))
	}
	return u
}

func exchangeUsage(tenant string, e *proto.Exchange) usage {
	return usage{exchanges: 1, bytes: exchangeOverhead + len(marshal(tenant)) + len(e.Name)}.plus(bindingUsage(e.Bindings...))
}

func bindingUsage(bindings ...proto.Binding) usage {
	u := usage{bindings: len(bindings)}
	for _, b := range bindings {
		u.bytes += len(marshal(b)) + len(",")
	}
	return u
}

func tenantUsage(t *proto.Tenant) usage {
	if t == nil {
		return usage{}
	}
	return usage{tenants: 1, bytes: len(marshal(t)) + len(",")}
}

// claim counts a change of usage, unless that would pass a limit. It must be an
// operation's last check.
func (s *State) claim(tenant string, more usage) error {
	if err := s.checkQuotas(tenant, more); err != nil {
		return err
	}
	next := s.usage.plus(more)
	switch {
	case more.streams > 0 && next.streams > proto.MaxStreams:
		return proto.Errorf(proto.CodeLimit, "the cluster has reached its limit of %d streams", proto.MaxStreams)
	case more.consumers > 0 && next.consumers > proto.MaxDurableConsumers:
		return proto.Errorf(proto.CodeLimit, "the cluster has reached its limit of %d durable consumers", proto.MaxDurableConsumers)
	case more.exchanges > 0 && next.exchanges > proto.MaxExchanges:
		return proto.Errorf(proto.CodeLimit, "the cluster has reached its limit of %d exchanges", proto.MaxExchanges)
	case more.bindings > 0 && next.bindings > proto.MaxBindings:
		return proto.Errorf(proto.CodeLimit, "the cluster has reached its limit of %d bindings", proto.MaxBindings)
	case more.tenants > 0 && next.tenants > proto.MaxTenants:
		return proto.Errorf(proto.CodeLimit, "the cluster has reached its limit of %d tenants", proto.MaxTenants)
	case more.bytes > 0 && next.bytes > maxMapBytes:
		return proto.Errorf(proto.CodeLimit, "the configurations of all tenants, streams, durable consumers and exchanges would pass their limit of %d MiB", maxMapBytes>>20)
	}
	s.count(tenant, more)
	return nil
}

func (s *State) checkQuotas(tenant string, more usage) error {
	t, used := s.Tenant(tenant), s.usageBy[tenant]
	if t == nil {
		return nil
	}
	check := func(what string, used, more int, limit uint64) error {
		if more > 0 && limit > 0 && uint64(used+more) > limit {
			return proto.OverQuota(what, limit)
		}
		return nil
	}
	return cmp.Or(
		check("streams and queues", used.streams, more.streams, t.Limits.Streams),
		check("consumers", used.consumers, more.consumers, t.Limits.Consumers),
		check("exchanges", used.exchanges, more.exchanges, t.Limits.Exchanges),
		check("bindings", used.bindings, more.bindings, t.Limits.Bindings),
	)
}

// count alone changes the usage. What is no tenant's goes by the empty name.
func (s *State) count(tenant string, more usage) {
	s.usage = s.usage.plus(more)
	if s.usageBy[tenant] = s.usageBy[tenant].plus(more); s.usageBy[tenant] == (usage{}) {
		delete(s.usageBy, tenant)
	}
}

func (s *State) release(tenant string, less usage) { s.count(tenant, usage{}.minus(less)) }

func marshal(v any) []byte {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err) // the map holds nothing that JSON cannot
	}
	return text
}
