package monitor

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/internal/httpguard"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// maxReports bounds the reports that are being made or sent. Others wait their turn.
	maxReports  = 4
	sendTimeout = 10 * time.Second
)

// Handler serves the routes that tools poll on nats-server's monitoring port. It
// changes nothing, and lets no web page of another origin read its answers.
func (m *Monitor) Handler() http.Handler {
	turns := make(chan struct{}, maxReports)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", m.serveHealth) // never waits behind a report
	for path, route := range map[string]struct {
		report report
		read   func(*options) query
	}{
		"/varz":  {(*Monitor).varz, func(*options) query { return query{} }},
		"/jsz":   {(*Monitor).jsz, (*options).jetStreamQuery},
		"/connz": {(*Monitor).connz, (*options).clientQuery},
	} {
		routes.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
			if !m.admit(w, r) {
				return
			}
			o := options{Values: r.URL.Query()}
			q := route.read(&o)
			if o.err != nil {
				http.Error(w, o.err.Error(), http.StatusBadRequest)
				return
			}
			select {
			case turns <- struct{}{}:
				defer func() { <-turns }()
				sendAnswer(w, route.report(m, r.Context(), &q))
			case <-r.Context().Done():
			}
		})
	}
	routes.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "Flotilla serves /healthz, /varz, /jsz and /connz here", http.StatusNotFound)
	})
	return routes
}

// admit reports whether the request may see all tenants, and has refused it if not.
func (m *Monitor) admit(w http.ResponseWriter, r *http.Request) bool {
	session, leave, err := m.config.Login(r.Context(), httpguard.Login(r, proto.DoorMonitor))
	if err == nil {
		defer leave()
		err = session.Allow(rules.Monitor)
	}
	if err == nil {
		return true
	}
	status := http.StatusServiceUnavailable
	switch proto.CodeOf(err) {
	case proto.CodeUnauthenticated, proto.CodeRevoked:
		status = http.StatusUnauthorized
		w.Header().Set("WWW-Authenticate", `Basic realm="Flotilla"`)
	case proto.CodeForbidden, proto.CodeSuspended:
		status = http.StatusForbidden
	default:
	}
	http.Error(w, err.Error(), status)
	return false
}

func (m *Monitor) serveHealth(w http.ResponseWriter, r *http.Request) {
	o := options{Values: r.URL.Query()}
	c := checkup{
		alive:   o.flag("js-enabled-only") || o.flag("js-enabled") || o.flag("js-server-only"),
		details: o.flag("details"), account: o.Get("account"), stream: o.Get("stream"), consumer: o.Get("consumer"),
	}
	if o.err != nil {
		http.Error(w, o.err.Error(), http.StatusBadRequest)
		return
	}
	if c.account != "" && !m.admit(w, r) { // the answer says which tenants and streams exist
		return
	}
	status, h := m.healthz(r.Context(), c)
	body, _ := json.Marshal(h) // strings cannot fail
	send(w, status, body)
}

func sendAnswer(w http.ResponseWriter, a *answer) {
	switch {
	case a == nil:
		http.Error(w, "this node is not the meta leader", http.StatusBadRequest)
	case a.Error != nil:
		http.Error(w, a.Error.Description, a.Error.Status)
	default:
		// Scripts search the text, and expect it to be laid out as nats-server's is.
		body, err := json.MarshalIndent(a.Data, "", "  ")
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		send(w, http.StatusOK, body)
	}
}

func send(w http.ResponseWriter, status int, body []byte) {
	httpguard.LimitStall(w, sendTimeout) // or a stuck reader would keep its turn
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(body) // fails only if the client has gone
}

// options reads a query string, and keeps the first error.
type options struct {
	url.Values
	err error
}

func option[T any](o *options, name, expected string, parse func(string) (T, error)) (value T) {
	text := o.Get(name)
	if text == "" {
		return value
	}
	value, err := parse(text)
	if err != nil && o.err == nil {
		o.err = fmt.Errorf("%s: %.100q is not %s", name, text, expected)
	}
	return value
}

func (o *options) flag(name string) bool  { return option(o, name, "true or false", strconv.ParseBool) }
func (o *options) number(name string) int { return option(o, name, "a whole number", strconv.Atoi) }

func (o *options) jetStreamQuery() query {
	return query{
		Account: o.Get("acc"), Accounts: o.flag("accounts"), Streams: o.flag("streams"), Consumers: o.flag("consumers"),
		Config: o.flag("config"), RaftGroups: o.flag("raft"), LeaderOnly: o.flag("leader-only"), LedOnly: o.flag("stream-leader-only"),
		Offset: o.number("offset"), Limit: o.number("limit"),
	}
}

func (o *options) clientQuery() query {
	q := query{
		Sort: o.Get("sort"), Offset: o.number("offset"), Limit: o.number("limit"), State: option(o, "state", "open, closed or any", parseState),
		Client:        option(o, "cid", "a connection's number", func(text string) (uint64, error) { return strconv.ParseUint(text, 10, 64) }),
		ClientAccount: o.Get("acc"), User: o.Get("user"), MQTTClient: o.Get("mqtt_client"), Details: strings.EqualFold(o.Get("subs"), "detail"),
	}
	q.Subscriptions, q.Auth = !q.Details && o.flag("subs"), o.flag("auth")
	return q
}

func parseState(text string) (connectionState, error) {
	state, known := map[string]connectionState{"open": openOnly, "closed": closedOnly, "any": openOrClosed, "all": openOrClosed}[strings.ToLower(text)]
	if !known {
		return 0, strconv.ErrSyntax
	}
	return state, nil
}
