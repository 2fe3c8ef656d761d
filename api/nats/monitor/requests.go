package monitor

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/flotillamq/flotilla/api/nats/share"
	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
)

const (
	serverPrefix = "$SYS.REQ.SERVER."
	everyNode    = "PING"
	// Any client may ask these, of its own tenant and of itself.
	tenantSubject = "$SYS.REQ.ACCOUNT.PING.CONNZ"
	userSubject   = "$SYS.REQ.USER.INFO"

	// surveyTenant has the subjects on which nodes pass requests on. No tenant can be given its
	// name, so no client can forge one or listen in.
	surveyTenant = "$SURVEY"

	maxWaiting      = 256 // in one lane
	maxRequestBytes = 4 << 10
)

// serverReports go by what follows the addressee in a subject.
var serverReports = map[string]report{
	"": (*Monitor).statsz, ".STATSZ": (*Monitor).statsz, ".JSZ": (*Monitor).jsz, ".VARZ": (*Monitor).varz, ".CONNZ": (*Monitor).connz,
}

// Subjects returns a pattern for each kind of request that is served.
func Subjects() []string {
	patterns := []string{userSubject, tenantSubject}
	for _, suffix := range slices.Sorted(maps.Keys(serverReports)) {
		patterns = append(patterns, serverPrefix+"*"+suffix)
	}
	return patterns
}

// IsRequest reports whether a message to the subject is for the nodes, and so is no core message.
func IsRequest(subject string) bool {
	rest, ok := strings.CutPrefix(subject, serverPrefix)
	if !ok {
		return subject == userSubject || subject == tenantSubject
	}
	addressee, _, _ := strings.Cut(rest, ".")
	return serverReports[rest[len(addressee):]] != nil
}

// Session is a client's login.
type Session interface {
	Identity() proto.Identity
	Allow(action proto.Action) error
	May(action proto.Action) bool
}

// asker is whom a request is from. It travels as the request's header.
type asker struct {
	Tenant, AccountID string
	// Monitors means that it may see all tenants.
	Monitors bool
}

type request struct {
	asker
	report report
	reply  string
	body   []byte
}

// lane answers requests in order. Operators have their own, so that tenants cannot hold them up.
type lane struct {
	room    *share.Pool
	waiting chan request
}

var onePlace = share.Amount{Count: 1}

func newLane() lane {
	return lane{share.NewPool(share.Amount{Count: maxWaiting}), make(chan request, maxWaiting)}
}

func (m *Monitor) laneOf(a asker) (lane, share.Owner) {
	if a.Monitors {
		return m.operators, share.Everyone
	}
	return m.tenants, share.Owner(a.Tenant)
}

// Handle takes a local client's request, whose subject IsRequest. It reports whether some node
// will answer, or why the client may not ask.
func (m *Monitor) Handle(client Session, message *proto.CoreMessage) (served bool, err error) {
	id, subject := client.Identity(), message.Subject
	from := asker{id.Tenant, id.AccountID, client.May(rules.Monitor)}
	switch {
	case subject == userSubject:
		return m.take(from, func(*Monitor, context.Context, *query) *answer { return describeUser(&id) }, message), nil
	case subject == tenantSubject, subject == serverPrefix+everyNode+".CONNZ" && !from.Monitors: // as in nats-server
		subject, err = tenantSubject, client.Allow(rules.Inspect)
	default:
		err = client.Allow(rules.Monitor)
	}
	if err != nil || !answerable(message) {
		return false, err
	}
	header, _ := json.Marshal(from) // strings cannot fail
	return m.nodes.Broadcast(&proto.CoreMessage{Subject: subject, Reply: message.Reply, Header: header, Body: message.Body}), nil
}

// Listen subscribes to the requests for every node and for this one. It returns
// the function that answers them until its context ends, which must be called.
func (m *Monitor) Listen() (serve func(context.Context), err error) {
	reports := map[string]report{tenantSubject: (*Monitor).tenantConnz}
	for suffix, report := range serverReports {
		reports[serverPrefix+everyNode+suffix] = report
		reports[serverPrefix+string(m.config.Cluster.Self().ID)+suffix] = report
	}
	var cancels []func()
	unsubscribe := func() {
		for _, cancel := range cancels {
			cancel()
		}
	}
	for subject, report := range reports {
		cancel, err := m.nodes.Subscribe(proto.Subscription{Pattern: subject}, func(message *proto.CoreMessage) bool {
			var from asker
			return json.Unmarshal(message.Header, &from) == nil && m.take(from, membersOnly(report), message)
		})
		if err != nil {
			unsubscribe()
			return nil, err
		}
		cancels = append(cancels, cancel)
	}
	return func(ctx context.Context) {
		defer unsubscribe()
		var workers sync.WaitGroup
		workers.Go(func() { m.pulse(ctx) })
		workers.Go(func() { m.serve(ctx, m.tenants) })
		m.serve(ctx, m.operators)
		workers.Wait()
	}, nil
}

// membersOnly silences a node that was removed and still runs. Tools stop listening
// after as many answers as there are members, so its own could displace the leader's.
func membersOnly(inner report) report {
	return func(m *Monitor, ctx context.Context, q *query) *answer {
		if !m.isMember() {
			return nil
		}
		return inner(m, ctx, q)
	}
}

func answerable(message *proto.CoreMessage) bool {
	return message.Reply != "" && len(message.Body) <= maxRequestBytes
}

func (m *Monitor) take(from asker, report report, message *proto.CoreMessage) bool {
	lane, owner := m.laneOf(from)
	if !answerable(message) || !lane.room.Take(owner, onePlace) {
		return false
	}
	lane.waiting <- request{from, report, strings.Clone(message.Reply), bytes.Clone(message.Body)}
	return true
}

func (m *Monitor) serve(ctx context.Context, l lane) {
	for {
		select {
		case req := <-l.waiting:
			_, owner := m.laneOf(req.asker)
			l.room.Give(owner, onePlace)
			if a := m.answer(ctx, req); a != nil {
				m.reply(req, a)
			}
		case <-ctx.Done():
			return
		}
	}
}

// reply sends nothing to a tenant that has taken the asker's name meanwhile.
func (m *Monitor) reply(req request, a *answer) {
	if tenant := m.config.Observer(req.Tenant); tenant.Identity().AccountID == req.AccountID {
		body, _ := json.Marshal(a) // strings, numbers and present times cannot fail
		tenant.Broadcast(&proto.CoreMessage{Subject: req.reply, Body: body})
	}
}

func (m *Monitor) answer(ctx context.Context, req request) (a *answer) {
	q, self := query{from: req.asker}, m.describeServer()
	if err := json.Unmarshal(req.body, &q); err != nil && len(req.body) > 0 {
		a = refuse(http.StatusBadRequest, "invalid JSON: "+err.Error())
	} else if q.selects(&self) {
		a = req.report(m, ctx, &q)
	}
	if a != nil {
		a.Server = self
	}
	return a
}
