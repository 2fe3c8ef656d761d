package web

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/internal/auth"
	"github.com/flotillamq/flotilla/internal/httpguard"
)

// anyName is the segment of a route's path that names a queue.
const anyName = "{name}"

type route struct {
	method, path string
	role         auth.Role
	// operation labels the route's errors.
	operation string
	// serve returns the reply, or nil if it has written one.
	serve func(*call) (any, error)
}

var routes = []route{
	{http.MethodGet, "/health", auth.Read, "health", (*call).health},
	{http.MethodGet, "/stats", auth.Read, "stats", (*call).stats},
	{http.MethodGet, "/cluster/status", auth.Read, "cluster", (*call).cluster},

	{http.MethodGet, "/queues", auth.Read, "list", (*call).list},
	{http.MethodPost, "/queues/declare", auth.Operator, "declare", (*call).declare},
	{http.MethodPost, "/queues/{name}/publish", auth.Operator, "publish", (*call).publish},
	{http.MethodGet, "/queues/{name}/consume", auth.Operator, "consume", (*call).consume}, // it removes a message
	{http.MethodPost, "/queues/{name}/purge", auth.Operator, "purge", (*call).purge},
	{http.MethodDelete, "/queues/{name}", auth.Admin, "delete", (*call).delete},

	{http.MethodGet, "/queues/inactive", auth.Read, "list", (*call).inactive},
	{http.MethodGet, "/queues/gc/status", auth.Read, "gc", (*call).gcStatus},
	{http.MethodPost, "/queues/gc", auth.Admin, "gc", (*call).collect},
}

const consolePath = "/index.html"

// ServeHTTP implements http.Handler.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !h.guard(w, r) {
		return
	}
	c := &call{Handler: h, w: w, r: r, meter: httpguard.Meter{Room: &h.room}}
	defer c.meter.Release()
	rt, ok := c.route()
	if !ok || !c.authorize(rt.role) {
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
		refuse(c.w, http.StatusNotFound, "this release has no web console; use GET /queues, or the flotilla queue commands")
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

// routesWith returns the routes, with the paths and roles that config gives them.
func routesWith(config Config) []route {
	all := slices.Clone(routes)
	for i := range all {
		if all[i].role == auth.Read && config.OpenReads {
			all[i].role = auth.None
		}
	}
	if config.MetricsPath == "" {
		return all
	}
	scrape := route{http.MethodGet, strings.TrimSuffix(config.MetricsPath, "/"), auth.Read, "metrics", (*call).scrape}
	if config.OpenMetrics {
		scrape.role = auth.None
	}
	return append(all, scrape)
}
