package web

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
)

// anyName is the segment of a route's path that names a queue.
const anyName = "{name}"

type route struct {
	method, path string
	// action is asked of the gateway first, so that a refusal reads no body and finds no queue.
	action proto.Action
	// operation labels the route's errors.
	operation string
	// serve returns the reply, or nil if it has written one.
	serve func(*call) (any, error)
}

var routes = []route{
	{http.MethodGet, "/health", rules.Inspect, "health", (*call).health},
	{http.MethodGet, "/stats", rules.Inspect, "stats", (*call).stats},
	{http.MethodGet, "/cluster/status", rules.Inspect, "cluster", (*call).cluster},

	{http.MethodGet, "/queues", rules.Inspect, "list", (*call).list},
	{http.MethodPost, "/queues/declare", rules.CreateQueue, "declare", (*call).declare},
	{http.MethodPost, "/queues/{name}/publish", rules.Publish, "publish", (*call).publish},
	{http.MethodGet, "/queues/{name}/consume", rules.Consume, "consume", (*call).consume}, // it removes a message
	{http.MethodPost, "/queues/{name}/purge", rules.PurgeQueue, "purge", (*call).purge},
	{http.MethodDelete, "/queues/{name}", rules.DeleteQueue, "delete", (*call).delete},

	{http.MethodGet, "/queues/inactive", rules.Inspect, "list", (*call).inactive},
	{http.MethodGet, "/queues/gc/status", rules.Inspect, "gc", (*call).gcStatus},
	{http.MethodPost, "/queues/gc", rules.CollectQueues, "gc", (*call).collect},
}

const consolePath, scrapeOperation = "/index.html", "metrics"

// Routes lists all that a Handler with that MetricsPath serves, each as "GET /queues/{name}/consume".
func Routes(metricsPath string) (list []string) {
	for _, rt := range routesWith(metricsPath) {
		list = append(list, rt.method+" "+rt.path)
	}
	return list
}

// ServeHTTP implements http.Handler.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !h.guard(w, r) {
		return
	}
	c := &call{Handler: h, w: w, r: r}
	rt, ok := c.route()
	if !ok {
		return
	}
	if err := c.logIn(rt); err != nil {
		c.metrics = h.config.Metrics.Strangers()
		c.fail(rt.operation, err)
		return
	}
	defer c.session.Close()
	defer c.meter.Release()
	if err := c.session.Allow(rt.action); err != nil {
		c.fail(rt.operation, err)
		return
	}
	switch reply, err := rt.serve(c); {
	case err != nil:
		c.fail(rt.operation, err)
	case reply != nil:
		writeJSON(w, http.StatusOK, reply)
	}
}

// route answers the request itself if no route takes it. As in MelonMQ, the case of a
// path does not count, but for a queue's name, and nor does a final slash.
func (c *call) route() (_ route, ok bool) {
	path := strings.TrimSuffix(c.r.URL.EscapedPath(), "/")
	var allowed []string
	for _, rt := range c.routes {
		name, matches := match(rt.path, path)
		// HEAD is no GET here: it would consume a message, and drop it.
		if matches && rt.method == c.r.Method {
			c.name = name
			return rt, true
		}
		if matches {
			allowed = append(allowed, rt.method)
		}
	}
	switch path = strings.ToLower(path); {
	case len(allowed) > 0:
		c.w.Header().Set("Allow", strings.Join(allowed, ", "))
		refuse(c.w, http.StatusMethodNotAllowed, "%.200s takes %s, not %.20s", c.r.URL.Path, strings.Join(allowed, " or "), c.r.Method)
	case path == "" || path == "/admin" || path == "/management":
		http.Redirect(c.w, c.r, consolePath, http.StatusFound)
	case path == consolePath:
		refuse(c.w, http.StatusNotFound, "this listener has no web console; it is on the one for operators, at --admin-addr")
	default:
		refuse(c.w, http.StatusNotFound, "this listener has no route %.200s", c.r.URL.Path)
	}
	return route{}, false
}

// match takes an escaped path, since a group's name may have a slash.
func match(pattern, path string) (name string, ok bool) {
	if strings.Count(pattern, "/") != strings.Count(path, "/") {
		return "", false
	}
	for want := range strings.SplitSeq(pattern, "/") {
		var escaped string
		escaped, path, _ = strings.Cut(path, "/")
		segment, _ := url.PathUnescape(escaped) // it has been parsed once
		if want == anyName {
			name = segment
		} else if !strings.EqualFold(want, segment) {
			return "", false
		}
	}
	return name, true
}

func routesWith(metricsPath string) []route {
	if metricsPath == "" {
		return routes
	}
	return append(slices.Clone(routes), route{http.MethodGet, strings.TrimSuffix(metricsPath, "/"), rules.Inspect, scrapeOperation, (*call).scrape})
}
