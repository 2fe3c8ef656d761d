package metrics

import (
	"cmp"
	"slices"

	"github.com/flotillamq/flotilla/api/metrics/names"
	"github.com/flotillamq/flotilla/proto"
)

// These bound one reading. Those that are in trouble come first, so that no alert is missed for it.
const (
	maxStreams   = 1000
	maxConsumers = 2000
)

// addStreams reorders them.
func (s *samples) addStreams(led []proto.LedStream) {
	slices.SortFunc(led, func(a, b proto.LedStream) int {
		return cmp.Or(
			cmp.Compare(oneIf(troubled(&b)), oneIf(troubled(&a))), cmp.Compare(b.Bytes, a.Bytes),
			cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Name, b.Name))
	})
	shown := led[:min(len(led), maxStreams)]
	s.add(names.SeriesOmitted, float64(len(led)-len(shown)), "streams")
	for _, stream := range shown {
		s.add(names.StreamMessages, float64(stream.Messages), stream.Tenant, stream.Name)
		s.add(names.StreamBytes, float64(stream.Bytes), stream.Tenant, stream.Name)
		s.add(names.DeadLettersWaiting, float64(stream.DeadLetters), stream.Tenant, stream.Name)
		s.addFollowers(&stream)
	}
}

func troubled(stream *proto.LedStream) bool {
	return stream.DeadLetters > 0 || slices.ContainsFunc(stream.Replicas, func(r proto.ReplicaInfo) bool { return !r.Current })
}

// addFollowers shows one for each name, which a wiped node shares with its old self for a while.
func (s *samples) addFollowers(stream *proto.LedStream) {
	worst := map[string]proto.ReplicaInfo{}
	for _, r := range stream.Replicas {
		if other, twice := worst[r.Name]; !r.Leader && (!twice || other.Current) {
			worst[r.Name] = r
		}
	}
	for name, r := range worst {
		s.add(names.ReplicaLag, float64(r.Lag), stream.Tenant, stream.Name, name)
		s.add(names.ReplicaCurrent, oneIf(r.Current), stream.Tenant, stream.Name, name)
	}
}

func (s *samples) addConsumers(led []proto.LedStream) {
	type consumer struct {
		proto.ConsumerLag
		tenant string
	}
	var all []consumer
	for _, stream := range led {
		for _, lag := range stream.Consumers {
			all = append(all, consumer{lag, stream.Tenant})
		}
	}
	slices.SortFunc(all, func(a, b consumer) int {
		return cmp.Or(proto.WorstFirst(a.ConsumerLag, b.ConsumerLag), cmp.Compare(a.tenant, b.tenant))
	})
	shown := all[:min(len(all), maxConsumers)]
	s.add(names.SeriesOmitted, float64(len(all)-len(shown)), "consumers")
	for _, c := range shown {
		s.add(names.ConsumerLag, float64(c.Lag), c.tenant, c.Stream, c.Consumer)
		s.add(names.ConsumerUnacked, float64(c.Unacked), c.tenant, c.Stream, c.Consumer)
	}
}
