package nats

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/api/nats/monitor"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// maxDeparted is how many closed connections are remembered.
const maxDeparted = 1024

// traffic is what one connection has carried. Each counts for itself, so that busy
// ones share no memory that they write.
type traffic struct {
	start   time.Time
	in, out flow
	active  atomic.Int64 // when it last carried a message, by the monitor's clock
}

type flow struct{ messages, bytes atomic.Uint64 }

func (f *flow) read() monitor.Flow {
	return monitor.Flow{Messages: f.messages.Load(), Bytes: f.bytes.Load()}
}

// count records a message in one of the connection's flows.
func (c *conn) count(f *flow, header, body []byte) {
	f.messages.Add(1)
	f.bytes.Add(uint64(len(header) + len(body)))
	if now := c.server.monitor.Clock(); c.traffic.active.Load() != now {
		c.traffic.active.Store(now)
	}
}

func (c *conn) describe() monitor.Client {
	options := c.options.Load()
	client := monitor.Client{
		ID: c.id, Identity: c.identity.Load(), Name: options.Name, Language: options.Lang, Version: options.Version,
		Start: c.traffic.start, Active: time.Unix(0, max(c.traffic.active.Load(), c.traffic.start.UnixNano())).UTC(),
		Pending: c.out.unsent.Load(), Subscriptions: c.subs.count(), Counts: monitor.CountsOf(c.traffic.in.read(), c.traffic.out.read()),
	}
	client.IP, client.Port = splitAddr(c.socket.RemoteAddr())
	return client
}

func (s *subscriptions) describe() []monitor.Subscription {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := make([]monitor.Subscription, 0, len(s.bySID))
	for _, sub := range s.bySID {
		all = append(all, monitor.Subscription{
			Subject: sub.pattern, Queue: sub.queue, SID: sub.sid, Client: sub.conn.id, Delivered: sub.delivered.Load(), Limit: sub.limit.Load(),
		})
	}
	return all
}

// departures is what closed connections leave behind. Server.mu guards it.
type departures struct {
	counts monitor.Counts
	latest []monitor.Client
}

func (d *departures) add(c *conn, cause error) {
	client := c.describe()
	client.Stop, client.Reason, client.Pending = time.Now().UTC(), "Client Closed", 0
	if violation, ok := errors.AsType[*natswire.Violation](cause); ok {
		client.Reason = string(violation.Refusal)
	} else if c.out.wasCutOff() {
		client.Reason = "Slow Consumer"
	}
	d.counts.Add(client.Counts)
	d.latest = append(d.latest[max(len(d.latest)+1-maxDeparted, 0):], client)
}

func (s *Server) describeClients(wanted func(*proto.Identity) bool) (open, closed []monitor.Client) {
	s.mu.Lock()
	conns, closed := slices.Collect(maps.Keys(s.conns)), slices.Clone(s.departed.latest)
	s.mu.Unlock()
	conns = slices.DeleteFunc(conns, func(c *conn) bool { return !wanted(c.identity.Load()) })
	closed = slices.DeleteFunc(closed, func(c monitor.Client) bool { return !wanted(c.Identity) })
	open = make([]monitor.Client, len(conns))
	for i, c := range conns {
		open[i] = c.describe()
		open[i].List = c.subs.describe
	}
	return open, closed
}

func (s *Server) describeDoor() monitor.Door {
	door := monitor.Door{
		MaxConnections: s.config.MaxConnections, MaxSubscriptions: s.config.MaxSubscriptions, MaxPending: s.config.MaxPending,
		PingInterval: pingInterval, MaxPings: maxUnansweredPings, WriteDeadline: maxSilentTicks * writeTick, SlowConsumers: s.slowConsumers.Load(),
	}
	door.Calls.Total, door.Calls.Errors = s.jetStream.Requests()
	s.mu.Lock()
	defer s.mu.Unlock()
	door.Connections, door.TotalConnections, door.Traffic = len(s.conns), s.lastID, s.departed.counts
	for c := range s.conns {
		door.Subscriptions += c.subs.count()
		door.Traffic.Add(monitor.CountsOf(c.traffic.in.read(), c.traffic.out.read()))
	}
	door.TenantCalls = make(map[string]monitor.Calls, len(s.tenancies))
	for key, t := range s.tenancies {
		earlier := door.TenantCalls[key.tenant]
		answered, refused := t.jetStream.Requests()
		door.TenantCalls[key.tenant] = monitor.Calls{Total: earlier.Total + answered, Errors: earlier.Errors + refused}
	}
	return door
}

// Monitoring returns the handler of nats-server's monitoring routes.
func (s *Server) Monitoring() http.Handler {
	s.refreshInfo() // a request may come before Serve has begun
	return s.monitor.Handler()
}
