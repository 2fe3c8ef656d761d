package admin

import (
	_ "embed" // for the OpenAPI document
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/api/admin/console"
	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/internal/httpguard"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

// Routes is a set of routes. Sets combine with |.
type Routes uint8

// The sets of routes.
const (
	Probes   Routes = 1 << iota // /livez and /readyz
	Operator                    // everything under /v1 and /debug
	Console                     // the web console's files
)

const apiPrefix = "/v1/"

// forOperators reports whether a path needs a login, be it a route's or not.
func forOperators(path string) bool {
	return strings.HasPrefix(path+"/", apiPrefix) || strings.HasPrefix(path+"/", "/debug/")
}

// Claims reports whether a request is for the handler of these routes, on a listener that it
// shares with another door. The operator routes are its to refuse, even where they are off.
func (routes Routes) Claims(r *http.Request) bool {
	return r.URL.Path == "/livez" || r.URL.Path == "/readyz" || forOperators(r.URL.Path) || routes&Console != 0 && console.Serves(r)
}

type route struct {
	pattern string // a method and a path, as the mux takes them
	// action is asked for first, so that a refusal tells nothing and waits for no upload. The
	// session still decides on each step.
	action   proto.Action
	endpoint endpoint
	query    []string // the parameters that it takes besides tenant
}

var routeTable = []route{
	{"GET /livez", "", takesJSON(live), nil},
	{"GET /readyz", "", takesJSON(ready), nil},
	{"GET /v1/openapi.yaml", rules.Inspect, download(getOpenAPI), nil},
	{"GET /v1/whoami", rules.Inspect, takesJSON(whoAmI), nil},
	{"GET " + livePath, rules.Inspect, liveFeed{}, []string{"stream"}},

	{"GET /v1/cluster", rules.Inspect, takesJSON(getCluster), nil},
	{"GET /v1/cluster/stats", rules.Monitor, takesJSON(getStats), nil},
	{"GET /v1/cluster/findings", rules.Monitor, takesJSON(getFindings), nil},
	{"POST /v1/cluster/stepdown", rules.StepDownMeta, takesJSON(stepDownMeta), nil},
	{"POST /v1/cluster/rebalance", rules.Rebalance, takesJSON(rebalance), nil},
	{"POST /v1/cluster/recover", rules.RecoverCluster, takesJSON(recoverCluster), nil},
	{"POST /v1/cluster/upgrade", rules.UpgradeCluster, takesJSON(upgrade), nil},
	{"POST /v1/placement/plan", rules.Monitor, takesJSON(planPlacement), nil},

	{"GET /v1/nodes/{node}", rules.Monitor, takesJSON(getNode), nil},
	{"DELETE /v1/nodes/{node}", rules.RemoveNode, takesJSON(removeNode), nil},
	{"POST /v1/nodes/{node}/drain", rules.DrainNode, takesJSON(drain), nil},
	{"POST /v1/nodes/{node}/undrain", rules.UndrainNode, takesJSON(undrain), nil},

	{"GET /v1/tenants", rules.Monitor, takesJSON(listTenants), listParameters},
	{"POST /v1/tenants", rules.CreateTenant, takesJSON(createTenant), nil},
	{"GET /v1/tenants/{name}", rules.ViewTenant, takesJSON(getTenant), nil},
	{"PATCH /v1/tenants/{name}", rules.ChangeTenant, takesJSON(patchTenant), nil},
	{"DELETE /v1/tenants/{name}", rules.DeleteTenant, takesJSON(deleteTenant), []string{"contents"}},
	{"POST /v1/tenants/{name}/suspend", rules.SuspendTenant, takesJSON(suspendTenant), nil},
	{"POST /v1/tenants/{name}/resume", rules.ResumeTenant, takesJSON(resumeTenant), nil},
	{"POST /v1/tenants/{name}/keys", rules.CreateCredential, takesJSON(createKey), nil},
	{"DELETE /v1/tenants/{name}/keys/{key}", rules.RevokeCredential, takesJSON(revokeKey), nil},
	{"GET /v1/tenants/{name}/credentials", rules.ListCredentials, takesJSON(listCredentials), nil},
	{"POST /v1/tenants/{name}/credentials", rules.CreateCredential, takesJSON(createCredential), nil},
	{"DELETE /v1/tenants/{name}/credentials/{credential}", rules.RevokeCredential, takesJSON(revokeCredential), nil},
	{"GET /v1/tenants/{name}/usage", rules.ViewTenant, reportsUsage(ofOneTenant), usageParameters},
	{"GET /v1/usage", rules.Monitor, reportsUsage(ofAllTenants), usageParameters},
	{"GET /v1/audit", rules.ReadAudit, takesJSON(readAudit), []string{"from", "since", "limit"}},

	{"GET /v1/streams", rules.Inspect, takesJSON(listStreams), listParameters},
	{"POST /v1/streams", rules.CreateStream, takesJSON(createStream), nil},
	{"GET /v1/streams/{stream}", rules.Inspect, takesJSON(getStream), nil},
	{"PATCH /v1/streams/{stream}", rules.UpdateStream, takesJSON(patchStream), []string{"wait"}},
	{"DELETE /v1/streams/{stream}", rules.DeleteStream, takesJSON(deleteStream), nil},
	{"POST /v1/streams/{stream}/stepdown", rules.StepDownStream, takesJSON(stepDownStream), nil},
	{"POST /v1/streams/{stream}/verify", rules.VerifyStream, takesJSON(verify), nil},
	{"POST /v1/streams/{stream}/move", rules.MoveStream, takesJSON(move), []string{"wait"}},
	{"POST /v1/streams/{stream}/replace", rules.MoveStream, takesJSON(replace), []string{"wait"}},
	{"POST /v1/streams/{stream}/recover", rules.RecoverStream, takesJSON(recoverStream), nil},

	{"POST /v1/publish/{subject}", rules.Publish, takesBytes(publish), nil},
	{"POST /v1/streams/{stream}/purge", rules.PurgeStream, takesJSON(purge), nil},
	{"GET /v1/streams/{stream}/messages", rules.ReadMessages, takesJSON(peek), []string{"from", "subject", "limit"}},
	{"GET /v1/streams/{stream}/messages/{seq}", rules.ReadMessages, takesJSON(getMessage), nil},
	{"DELETE /v1/streams/{stream}/messages/{seq}", rules.DeleteMessage, takesJSON(deleteMessage), nil},

	{"GET /v1/consumers", rules.Inspect, takesJSON(listDurables), listParameters},
	{"GET /v1/streams/{stream}/consumers", rules.Inspect, takesJSON(listConsumers), listParameters},
	{"GET /v1/streams/{stream}/consumers/{consumer}", rules.Inspect, takesJSON(getConsumer), nil},
	{"PUT /v1/streams/{stream}/consumers/{consumer}", rules.PutConsumer, takesJSON(putConsumer), nil},
	{"DELETE /v1/streams/{stream}/consumers/{consumer}", rules.DeleteConsumer, takesJSON(deleteConsumer), nil},
	{"POST /v1/streams/{stream}/consumers/{consumer}/pause", rules.PauseConsumer, takesJSON(pauseConsumer), nil},
	{"POST /v1/streams/{stream}/consumers/{consumer}/resume", rules.PauseConsumer, takesJSON(resumeConsumer), nil},
	{"POST /v1/streams/{stream}/consumers/{consumer}/unpin", rules.UnpinConsumer, takesJSON(unpinConsumer), nil},
	{"POST /v1/streams/{stream}/consumers/{consumer}/pull", rules.Consume, takesJSON(pull), nil},
	{"POST /v1/streams/{stream}/consumers/{consumer}/ack", rules.Settle, takesJSON(acknowledge), nil},

	{"GET /v1/dead-letters", rules.Inspect, takesJSON(listDeadLetterRoutes), nil},
	{"GET /v1/streams/{stream}/dead-letters", rules.ReadMessages, takesJSON(peekDeadLetters), []string{"from", "limit", "origin", "consumer", "subject"}},
	{"POST /v1/streams/{stream}/redrive", rules.Redrive, takesJSON(redrive), nil},

	{"GET /v1/queues", rules.Inspect, takesJSON(listQueues), listParameters},
	{"POST /v1/queues", rules.CreateQueue, takesJSON(declareQueue), nil},
	{"GET /v1/queues/{queue}", rules.Inspect, takesJSON(getQueue), nil},
	{"DELETE /v1/queues/{queue}", rules.DeleteQueue, takesJSON(deleteQueue), nil},
	{"DELETE /v1/queues/{queue}/groups/{group}", rules.DeleteQueue, takesJSON(deleteQueue), nil},
	{"POST /v1/queues/{queue}/purge", rules.PurgeQueue, takesJSON(purgeQueue), nil},
	{"POST /v1/queues/{queue}/send", rules.Publish, takesBytes(sendToQueue), []string{"id", "ttl", "partition", "partition_key"}},
	{"POST /v1/queues/{queue}/receive", rules.Consume, takesJSON(receive), nil},

	{"GET /v1/exchanges", rules.Inspect, takesJSON(listExchanges), listParameters},
	{"POST /v1/exchanges", rules.DeclareExchange, takesJSON(declareExchange), nil},
	{"GET /v1/exchanges/{exchange}", rules.Inspect, takesJSON(getExchange), nil},
	{"DELETE /v1/exchanges/{exchange}", rules.DeleteExchange, takesJSON(deleteExchange), nil},
	{"POST /v1/exchanges/{exchange}/bind", rules.Bind, takesJSON(bind), nil},
	{"POST /v1/exchanges/{exchange}/unbind", rules.Unbind, takesJSON(unbind), nil},
	{"POST /v1/exchanges/{exchange}/send", rules.Publish, takesBytes(sendToExchange), []string{"key", "id", "ttl", "partition", "partition_key"}},

	{"GET /v1/backup", rules.BackUpCluster, download(backUpCluster), nil},
	{"GET /v1/streams/{stream}/backup", rules.BackUpStream, download(backUpStream), nil},
	{"POST /v1/restore", rules.RestoreStream, takesBytes(restore), []string{"replicas", "stream"}},
	{"POST /v1/import", rules.ImportStream, takesBytes(importStep), nil},

	{"GET " + profilePrefix + "{$}", rules.ProfileNode, download(listProfiles), nil},
	{"GET " + profilePrefix + "{profile}", rules.ProfileNode, download(getProfile), []string{"seconds", "debug"}},
}

// NewHandler serves the given routes, and answers 404 for the rest.
func NewHandler(config Config, routes Routes) http.Handler {
	return newHandler(config, routes, maxBufferedBytes, defaultFeedLimits)
}

// door is what all requests of a handler share.
type door struct {
	Config
	routes        Routes
	bodies, feeds *httpguard.Pool
	feedLimits    feedLimits
}

func newHandler(config Config, routes Routes, bodyBudget int64, feeds feedLimits) http.Handler {
	d, mux := &door{
		Config: config, routes: routes, bodies: httpguard.NewPool(bodyBudget, httpguard.Half),
		feeds: httpguard.NewPool(feeds.open, httpguard.Half), feedLimits: feeds,
	}, http.NewServeMux()
	methods := map[string][]string{} // by path
	for _, route := range routeTable {
		if routes&route.set() != 0 {
			mux.Handle(route.pattern, d.handle(route.serve))
			method, path, _ := strings.Cut(route.pattern, " ")
			methods[path] = append(methods[path], method)
		}
	}
	// The mux's own refusals and redirects are not JSON.
	for path, allowed := range methods {
		mux.Handle(path, d.handle(wrongMethod(allowed)))
	}
	missing := d.handle(noRoute)
	mux.Handle("/", missing)
	return guard(config, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch p := r.URL.EscapedPath(); {
		case routes&Console != 0 && console.Serves(r):
			console.Serve(w, r)
		case p != path.Clean(p) && p != profilePrefix:
			missing(w, r)
		default:
			mux.ServeHTTP(w, r)
		}
	}))
}

// handle logs in each request for operators, even one that has no route.
func (d *door) handle(serve func(*call)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := &call{door: d, w: w, r: r, status: http.StatusOK}
		defer c.meter.Release()
		if d.routes&Operator != 0 && forOperators(r.URL.Path) {
			var err error
			if c.session, err = d.logIn(r); err != nil {
				c.turnAway(err)
				return
			}
			defer c.session.Close()
		}
		serve(c)
	}
}

func (d *door) logIn(r *http.Request) (_ Session, err error) {
	if r.URL.Path == livePath {
		if r, err = withOfferedAuthorization(r); err != nil {
			return nil, err
		}
	}
	login := httpguard.Login(r, proto.DoorAdmin)
	// A browser shows its certificate for any page, and CORS keeps no page from a WebSocket.
	if httpguard.CrossOrigin(r) {
		login.Certified = nil
	}
	return d.Login(r.Context(), login)
}

func (rt route) set() Routes {
	if _, path, _ := strings.Cut(rt.pattern, " "); forOperators(path) {
		return Operator
	}
	return Probes
}

func (rt route) serve(c *call) {
	if rt.set() == Operator {
		if err := c.admit(rt); err != nil {
			c.turnAway(err)
			return
		}
	}
	rt.endpoint.serve(c)
}

func wrongMethod(methods []string) func(*call) {
	if slices.Contains(methods, http.MethodGet) {
		methods = append(methods, http.MethodHead)
	}
	allowed := strings.Join(slices.Sorted(slices.Values(methods)), ", ")
	return func(c *call) {
		c.w.Header().Set("Allow", allowed)
		refuse(c.w, proto.Errorf(schema.CodeMethodNotAllowed, "%.200s takes %s, not %.20s", c.r.URL.Path, allowed, c.r.Method))
	}
}

func noRoute(c *call) {
	refuse(c.w, proto.Errorf(schema.CodeNotFound, "this listener has no route %.200s", c.r.URL.Path))
}

//go:embed openapi.yaml
var openAPI string

func getOpenAPI(*call) (*file, error) { return textFile("application/yaml", openAPI), nil }
