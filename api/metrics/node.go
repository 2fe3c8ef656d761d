package metrics

import (
	"slices"
	"time"

	"github.com/flotillamq/flotilla/api/metrics/names"
	"github.com/flotillamq/flotilla/api/traffic"
	"github.com/flotillamq/flotilla/proto"
)

// protocols are the doors that carry messages. Each has its series from the start, so that a
// scraper sees the first rise.
var protocols = []proto.Door{proto.DoorNATS, proto.DoorQueue, proto.DoorQueueHTTP, proto.DoorSQS, proto.DoorAdmin}

// alarming are the codes that mean trouble in the cluster, and so have series from the start too.
var alarming = []proto.Code{proto.CodeUnavailable, proto.CodeOutcomeUnknown, proto.CodeNoRoom}

var (
	latencyBounds = floats(proto.LatencyBounds[:], time.Duration.Seconds)
	sizeBounds    = floats(traffic.SizeBounds[:], func(bytes int) float64 { return float64(bytes) })
)

func floats[T any](values []T, convert func(T) float64) (converted []float64) {
	for _, value := range values {
		converted = append(converted, convert(value))
	}
	return converted
}

func (s *samples) addNode(v *proto.Vitals, version string, expiries map[string]time.Time) {
	s.add(names.BuildInfo, 1, version)
	s.add(names.Ready, oneIf(v.Ready))
	s.add(names.Nodes, float64(v.Online), "online")
	s.add(names.Nodes, float64(v.Offline), "offline")
	s.add(names.DiskFree, float64(v.FreeBytes))
	const everything = ^proto.Shortage(0)
	for _, resource := range everything.Names() {
		s.add(names.Shortage, oneIf(slices.Contains(v.Shortage.Names(), resource)), resource)
	}
	for listener, expiry := range expiries {
		s.add(names.CertificateExpiry, float64(expiry.Unix()), listener)
	}
}

func (s *samples) addRaft(v *proto.Vitals) {
	meta, replicas := &v.Meta, &v.Replicas
	s.add(names.MetaHasLeader, oneIf(meta.HasLeader))
	s.add(names.MetaIsLeader, oneIf(meta.Leading))
	s.add(names.Replicas, float64(replicas.Held))
	s.add(names.Leaders, float64(replicas.Leading))
	s.add(names.Leaderless, float64(replicas.Leaderless))
	s.add(names.ReplicasDamaged, float64(replicas.Damaged))
	s.add(names.Elections, float64(meta.Elections), "meta")
	s.add(names.Elections, float64(replicas.Elections), "stream")
	s.add(names.Repairs, float64(replicas.Repairs), "store")
	s.add(names.Repairs, float64(replicas.Rebuilds), "rebuild")
	s.add(names.Repairs, float64(meta.Repairs), "meta")
	s.add(names.DeadLetters, float64(replicas.DeadLetters))
}

func (s *samples) addTraffic(byDoor map[proto.Door]traffic.Reading, heldBack uint64) {
	var rateLimited uint64
	for _, door := range protocols {
		r, protocol := byDoor[door], string(door)
		if door == proto.DoorNATS || door == proto.DoorQueue {
			s.add(names.Connections, float64(r.Connections), protocol)
		}
		s.add(names.MessagesIn, float64(r.Traffic.MessagesIn), protocol)
		s.add(names.MessagesOut, float64(r.Traffic.MessagesOut), protocol)
		s.add(names.BytesOut, float64(r.Traffic.BytesOut), protocol)
		s.addHistogram(names.MessageSize, sizeBounds, r.Sizes[:], float64(r.Traffic.BytesIn), protocol)
		s.addHistogram(names.PublishDuration, latencyBounds, r.Latencies[:], r.Waited.Seconds(), protocol)
		s.addFailures(r.Failures, protocol)
		rateLimited += r.RateLimited
	}
	s.add(names.Throttled, float64(rateLimited), "rate_limit")
	s.add(names.Throttled, float64(heldBack), "backpressure")
}

func (s *samples) addFailures(failures map[proto.Code]uint64, protocol string) {
	for code, count := range failures {
		s.add(names.PublishErrors, float64(count), protocol, string(code))
	}
	for _, code := range alarming {
		if _, counted := failures[code]; !counted {
			s.add(names.PublishErrors, 0, protocol, string(code))
		}
	}
}
