package state

import (
	"encoding/json"

	"github.com/flotillamq/flotilla/proto"
)

// These are part of the semantics version, like the limits in package proto.
const (
	// maxMapBytes keeps a snapshot that does not compress at all within the 60 MiB
	// that can be sent, with room for the peers and the receipts.
	maxMapBytes = 56 << 20
	// The overheads stand for all of an assignment but its names and configuration.
	streamOverhead   = 1 << 10
	consumerOverhead = 128
)

// usage is what counts against the limits.
type usage struct{ streams, consumers, bytes int }

func (u usage) plus(v usage) usage {
	return usage{u.streams + v.streams, u.consumers + v.consumers, u.bytes + v.bytes}
}

func (u usage) minus(v usage) usage { return u.plus(usage{-v.streams, -v.consumers, -v.bytes}) }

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

// claim counts a change of usage, unless that would pass a limit. It must be an
// operation's last check.
func (s *State) claim(more usage) error {
	next := s.usage.plus(more)
	switch {
	case more.streams > 0 && next.streams > proto.MaxStreams:
		return proto.Errorf(proto.CodeLimit, "the cluster has reached its limit of %d streams", proto.MaxStreams)
	case more.consumers > 0 && next.consumers > proto.MaxDurableConsumers:
		return proto.Errorf(proto.CodeLimit, "the cluster has reached its limit of %d durable consumers", proto.MaxDurableConsumers)
	case more.bytes > 0 && next.bytes > maxMapBytes:
		return proto.Errorf(proto.CodeLimit, "the configurations of all streams and durable consumers would pass their limit of %d MiB", maxMapBytes>>20)
	}
	s.usage = next
	return nil
}

func marshal(v any) []byte {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err) // the map holds nothing that JSON cannot
	}
	return text
}
