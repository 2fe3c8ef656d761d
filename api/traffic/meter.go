// Package traffic counts what a node's clients send and get, by tenant and by door.
//
// Invariants:
//   - Counting a message takes no lock and allocates nothing, unless it has failed.
//   - A node's totals never fall, even when a tenant is deleted.
//
// It is not for import outside Flotilla, and may change in any release.
package traffic

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// SizeBounds are the upper ends of the buckets of Reading.Sizes, in bytes.
var SizeBounds = [...]int{64, 256, 1 << 10, 4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20, 4 << 20}

// Meter counts one tenant's traffic through one door. It is safe for concurrent use.
type Meter struct {
	sizes                          [len(SizeBounds) + 1]atomic.Uint64
	latencies                      [len(proto.Latencies{})]atomic.Uint64
	bytesIn, messagesOut, bytesOut atomic.Uint64
	waited, connections            atomic.Int64
	rateLimited                    atomic.Uint64

	mu       sync.Mutex
	failures map[proto.Code]uint64
}

// Accepted counts a message that the cluster has taken.
func (m *Meter) Accepted(size int) {
	m.sizes[bucket(SizeBounds[:], size)].Add(1)
	m.bytesIn.Add(uint64(size))
}

// Committed counts the time from a publish's arrival until a majority had it on disk.
func (m *Meter) Committed(took time.Duration) {
	m.latencies[bucket(proto.LatencyBounds[:], took)].Add(1)
	m.waited.Add(int64(took))
}

// Failed counts a publish that was answered with an error.
func (m *Meter) Failed(code proto.Code) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failures == nil {
		m.failures = map[proto.Code]uint64{}
	}
	m.failures[code]++
}

// Delivered counts messages that went to a client.
func (m *Meter) Delivered(messages, bytes int) {
	m.messagesOut.Add(uint64(messages))
	m.bytesOut.Add(uint64(bytes))
}

// RateLimited counts one time that a rate limit held a client up, or refused it.
func (m *Meter) RateLimited() { m.rateLimited.Add(1) }

// Connected counts a connection that has logged in.
func (m *Meter) Connected() { m.connections.Add(1) }

// Disconnected counts the end of that.
func (m *Meter) Disconnected() { m.connections.Add(-1) }

func bucket[T int | time.Duration](bounds []T, value T) (i int) {
	for i < len(bounds) && value > bounds[i] {
		i++
	}
	return i
}

// Reading is the sum of some meters.
type Reading struct {
	proto.Activity
	// Sizes counts the messages in. Its last bucket has no upper end.
	Sizes       [len(SizeBounds) + 1]uint64
	Waited      time.Duration // the sum of the latencies
	Connections int64
	RateLimited uint64
	Failures    map[proto.Code]uint64
}

func (r *Reading) add(m *Meter) {
	for i := range m.sizes {
		count := m.sizes[i].Load()
		r.Sizes[i] += count
		r.Traffic.MessagesIn += count
	}
	for i := range m.latencies {
		r.Latencies[i] += m.latencies[i].Load()
	}
	r.Traffic.BytesIn += m.bytesIn.Load()
	r.Traffic.MessagesOut += m.messagesOut.Load()
	r.Traffic.BytesOut += m.bytesOut.Load()
	r.Waited += time.Duration(m.waited.Load())
	r.Connections += m.connections.Load()
	r.RateLimited += m.rateLimited.Load()

	// A copy, since the map may be shared with the reading that this one began as.
	failures := map[proto.Code]uint64{}
	maps.Copy(failures, r.Failures)
	m.mu.Lock()
	defer m.mu.Unlock()
	for code, count := range m.failures {
		failures[code] += count
	}
	r.Failures = failures
}
