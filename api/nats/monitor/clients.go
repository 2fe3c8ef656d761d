package monitor

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

const (
	defaultPage = 1024
	// maxListedBytes bounds the subscriptions of one answer, each counted with listedOverhead.
	maxListedBytes = 16 << 20
	listedOverhead = 128
)

// Flow is the messages that went one way, and the bytes of their headers and bodies.
type Flow struct {
	Messages uint64 `json:"msgs"`
	Bytes    uint64 `json:"bytes"`
}

// Counts is the flow from clients and the flow to them.
type Counts struct {
	InMessages  uint64 `json:"in_msgs"`
	OutMessages uint64 `json:"out_msgs"`
	InBytes     uint64 `json:"in_bytes"`
	OutBytes    uint64 `json:"out_bytes"`
}

// CountsOf joins two flows.
func CountsOf(in, out Flow) Counts { return Counts{in.Messages, out.Messages, in.Bytes, out.Bytes} }

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.InMessages += other.InMessages
	c.OutMessages += other.OutMessages
	c.InBytes += other.InBytes
	c.OutBytes += other.OutBytes
}

// Client is one connection.
type Client struct {
	ID      uint64    `json:"cid"`
	IP      string    `json:"ip"`
	Port    int       `json:"port"`
	Start   time.Time `json:"start"`
	Active  time.Time `json:"last_activity"`
	Stop    time.Time `json:"stop,omitzero"`
	Reason  string    `json:"reason,omitempty"`
	Pending int64     `json:"pending_bytes"`
	Counts
	Subscriptions int    `json:"subscriptions"`
	Name          string `json:"name,omitempty"`
	Language      string `json:"lang,omitempty"`
	Version       string `json:"version,omitempty"`
	// Identity is zero until it has logged in.
	Identity *proto.Identity `json:"-"`
	// List returns the subscriptions. It is nil once the connection has closed.
	List func() []Subscription `json:"-"`
}

// Subscription is one of a client's.
type Subscription struct {
	Subject   string `json:"subject"`
	Queue     string `json:"qgroup,omitempty"`
	SID       string `json:"sid"`
	Delivered int64  `json:"msgs"`
	Limit     int64  `json:"max,omitempty"`
	Client    uint64 `json:"cid"`
}

func (c *Client) subscriptions() []Subscription {
	if c.List == nil {
		return nil
	}
	return c.List()
}

type clientPage struct {
	ID      proto.NodeID  `json:"server_id"`
	Now     time.Time     `json:"now"`
	Count   int           `json:"num_connections"`
	Total   int           `json:"total"`
	Offset  int           `json:"offset"`
	Limit   int           `json:"limit"`
	Clients []clientEntry `json:"connections"`
}

type clientEntry struct {
	Client
	Kind     string         `json:"kind"`
	Type     string         `json:"type"`
	Uptime   string         `json:"uptime"`
	Idle     string         `json:"idle"`
	User     string         `json:"authorized_user,omitempty"`
	Account  string         `json:"account,omitempty"`
	Subjects []string       `json:"subscriptions_list,omitempty"`
	Details  []Subscription `json:"subscriptions_list_detail,omitempty"`
}

// connectionState selects clients, by the numbers that tools send.
type connectionState int

const (
	openOnly connectionState = iota
	closedOnly
	openOrClosed
)

type order func(a, b Client) int

func unordered(Client, Client) int { return 0 }

func mostFirst[T cmp.Ordered](figure func(Client) T) order {
	return func(a, b Client) int { return cmp.Compare(figure(b), figure(a)) }
}

// orders leaves ties to the order of connecting. Round trips are not timed.
var orders = map[string]order{
	"": unordered, "cid": unordered, "start": unordered, "rtt": unordered,
	"subs":       mostFirst(func(c Client) int { return c.Subscriptions }),
	"pending":    mostFirst(func(c Client) int64 { return c.Pending }),
	"msgs_to":    mostFirst(func(c Client) uint64 { return c.OutMessages }),
	"msgs_from":  mostFirst(func(c Client) uint64 { return c.InMessages }),
	"bytes_to":   mostFirst(func(c Client) uint64 { return c.OutBytes }),
	"bytes_from": mostFirst(func(c Client) uint64 { return c.InBytes }),
	"last":       func(a, b Client) int { return b.Active.Compare(a.Active) },
	"idle":       func(a, b Client) int { return a.Active.Compare(b.Active) },
	"uptime":     func(a, b Client) int { return b.Start.Compare(a.Start) },
	"stop":       func(a, b Client) int { return b.Stop.Compare(a.Stop) },
	"reason":     func(a, b Client) int { return cmp.Compare(a.Reason, b.Reason) },
}

func (m *Monitor) tenantConnz(ctx context.Context, q *query) *answer {
	q.confined = true
	return m.connz(ctx, q)
}

func (m *Monitor) connz(_ context.Context, q *query) *answer {
	by, known := orders[q.Sort]
	switch {
	case !known:
		return refuse(http.StatusBadRequest, fmt.Sprintf("invalid sorting option: %.100s", q.Sort))
	case (q.Sort == "stop" || q.Sort == "reason") && q.State != closedOnly:
		return refuse(http.StatusBadRequest, "sort by "+q.Sort+" only valid on closed connections")
	case q.Subject != "" && !subject.ValidPattern(q.Subject):
		return refuse(http.StatusBadRequest, "filter_subject is not a subject")
	}
	clients := m.selectClients(q)
	slices.SortFunc(clients, func(a, b Client) int { return cmp.Or(by(a, b), cmp.Compare(a.ID, b.ID)) })
	page := &clientPage{
		ID: m.config.Cluster.Self().ID, Now: time.Now().UTC(), Total: len(clients),
		Offset: max(q.Offset, 0), Limit: cmp.Or(max(q.Limit, 0), defaultPage), Clients: []clientEntry{},
	}
	clients = clients[min(page.Offset, len(clients)):]
	room := maxListedBytes
	for _, c := range clients[:min(page.Limit, len(clients))] {
		entry := clientEntry{
			Client: c, Kind: "Client", Type: "nats", Uptime: span(cmp.Or(c.Stop, page.Now).Sub(c.Start)), Idle: span(cmp.Or(c.Stop, page.Now).Sub(c.Active)),
		}
		if q.Auth {
			entry.User, entry.Account = c.Identity.Name, c.Identity.Tenant
		}
		if (q.Subscriptions || q.Details) && room > 0 {
			room = entry.list(q.Details, room)
		}
		page.Clients = append(page.Clients, entry)
	}
	page.Count = len(page.Clients)
	return &answer{Data: page}
}

// wants compares the account's id too: a deleted tenant's name can be taken again.
func (q *query) wants(id *proto.Identity) bool {
	return (!q.confined || id.Tenant == q.from.Tenant && id.AccountID == q.from.AccountID) &&
		(q.ClientAccount == "" || id.Tenant == q.ClientAccount) && (q.User == "" || id.Name == q.User)
}

func (m *Monitor) selectClients(q *query) []Client {
	if q.MQTTClient != "" {
		return nil
	}
	open, closed := m.config.Clients(q.wants)
	switch q.State {
	case closedOnly:
		open = nil
	case openOrClosed:
	default:
		closed = nil
	}
	hears := func(s Subscription) bool { return subject.Overlap(s.Subject, q.Subject) }
	return slices.DeleteFunc(append(open, closed...), func(c Client) bool {
		return q.Client != 0 && c.ID != q.Client || q.Subject != "" && !slices.ContainsFunc(c.subscriptions(), hears)
	})
}

// list adds the client's subscriptions as far as they fit, and returns the room that is left.
func (e *clientEntry) list(detailed bool, room int) int {
	all := e.subscriptions()
	slices.SortFunc(all, func(a, b Subscription) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.SID, b.SID))
	})
	for _, s := range all {
		if room -= len(s.Subject) + len(s.Queue) + len(s.SID) + listedOverhead; room < 0 {
			break
		}
		if detailed {
			e.Details = append(e.Details, s)
		} else {
			e.Subjects = append(e.Subjects, s.Subject)
		}
	}
	return room
}

// span writes a duration as tools parse it: whole seconds, with days and years.
func span(d time.Duration) (text string) {
	const day = 24 * time.Hour
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{365 * day, "y"}, {day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}, {time.Second, "s"}} {
		if n := max(d/unit.size, 0); n > 0 || text != "" || unit.size == time.Second {
			text += fmt.Sprintf("%d%s", n, unit.name)
		}
		d %= unit.size
	}
	return text
}
