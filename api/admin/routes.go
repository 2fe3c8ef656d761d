package admin

import (
	_ "embed" // for the OpenAPI document
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/flotillamq/flotilla/internal/httpguard"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

// Routes is a set of routes. Sets combine with |.
type Routes uint8

// The sets of routes.
const (
	Probes   Routes = 1 << iota // /livez and /readyz
	Operator                    // everything under /v1
)

const operatorPrefix = "/v1/"

type route struct {
	pattern  string // a method and a path, as the mux takes them
	endpoint endpoint
	query    []string // the parameters that it takes besides tenant
}

var routeTable = []route{
	{"GET /livez", takesJSON(live), nil},
	{"GET /readyz", takesJSON(ready), nil},
	{"GET /v1/openapi.yaml", download(getOpenAPI), nil},

	{"GET /v1/cluster", takesJSON(getCluster), nil},
	{"GET /v1/cluster/stats", takesJSON(getStats), nil},
	{"GET /v1/cluster/findings", takesJSON(getFindings), nil},
	{"POST /v1/cluster/stepdown", takesJSON(stepDownMeta), nil},
	{"POST /v1/cluster/rebalance", takesJSON(rebalance), nil},
	{"POST /v1/cluster/recover", takesJSON(recoverCluster), nil},
	{"POST /v1/cluster/upgrade", takesJSON(upgrade), nil},
	{"POST /v1/placement/plan", takesJSON(planPlacement), nil},

	{"GET /v1/nodes/{node}", takesJSON(getNode), nil},
	{"DELETE /v1/nodes/{node}", takesJSON(removeNode), nil},
	{"POST /v1/nodes/{node}/drain", takesJSON(drain), nil},
	{"POST /v1/nodes/{node}/undrain", takesJSON(undrain), nil},

	{"GET /v1/tenants", takesJSON(listTenants), nil},
	{"POST /v1/tenants", takesJSON(createTenant), nil},
	{"GET /v1/tenants/{name}", takesJSON(getTenant), nil},
	{"DELETE /v1/tenants/{name}", takesJSON(deleteTenant), nil},
	{"POST /v1/tenants/{name}/keys", takesJSON(createKey), nil},
	{"DELETE /v1/tenants/{name}/keys/{key}", takesJSON(revokeKey), nil},

	{"GET /v1/streams", takesJSON(listStreams), nil},
	{"POST /v1/streams", takesJSON(createStream), nil},
	{"GET /v1/streams/{stream}", takesJSON(getStream), nil},
	{"PATCH /v1/streams/{stream}", takesJSON(patchStream), []string{"wait"}},
	{"DELETE /v1/streams/{stream}", takesJSON(deleteStream), nil},
	{"POST /v1/streams/{stream}/stepdown", takesJSON(stepDownStream), nil},
	{"POST /v1/streams/{stream}/verify", takesJSON(verify), nil},
	{"POST /v1/streams/{stream}/move", takesJSON(move), []string{"wait"}},
	{"POST /v1/streams/{stream}/replace", takesJSON(replace), []string{"wait"}},
	{"POST /v1/streams/{stream}/recover", takesJSON(recoverStream), nil},

	{"POST /v1/publish/{subject}", takesBytes(publish), nil},
	{"POST /v1/streams/{stream}/purge", takesJSON(purge), nil},
	{"GET /v1/streams/{stream}/messages", takesJSON(peek), []string{"from", "subject", "limit"}},
	{"GET /v1/streams/{stream}/messages/{seq}", takesJSON(getMessage), nil},
	{"DELETE /v1/streams/{stream}/messages/{seq}", takesJSON(deleteMessage), nil},

	{"GET /v1/streams/{stream}/consumers", takesJSON(listConsumers), nil},
	{"GET /v1/streams/{stream}/consumers/{consumer}", takesJSON(getConsumer), nil},
	{"PUT /v1/streams/{stream}/consumers/{consumer}", takesJSON(putConsumer), nil},
	{"DELETE /v1/streams/{stream}/consumers/{consumer}", takesJSON(deleteConsumer), nil},
	{"POST /v1/streams/{stream}/consumers/{consumer}/pause", takesJSON(pauseConsumer), nil},
	{"POST /v1/streams/{stream}/consumers/{consumer}/resume", takesJSON(resumeConsumer), nil},
	{"POST /v1/streams/{stream}/consumers/{consumer}/unpin", takesJSON(unpinConsumer), nil},
	{"POST /v1/streams/{stream}/consumers/{consumer}/pull", takesJSON(pull), nil},
	{"POST /v1/streams/{stream}/consumers/{consumer}/ack", takesJSON(acknowledge), nil},

	{"GET /v1/dead-letters", takesJSON(listDeadLetterRoutes), nil},
	{"GET /v1/streams/{stream}/dead-letters", takesJSON(peekDeadLetters), []string{"from", "limit", "origin", "consumer", "subject"}},
	{"POST /v1/streams/{stream}/redrive", takesJSON(redrive), nil},

	{"GET /v1/queues", takesJSON(listQueues), nil},
	{"POST /v1/queues", takesJSON(declareQueue), nil},
	{"GET /v1/queues/{queue}", takesJSON(getQueue), nil},
	{"DELETE /v1/queues/{queue}", takesJSON(deleteQueue), nil},
	{"DELETE /v1/queues/{queue}/groups/{group}", takesJSON(deleteQueue), nil},
	{"POST /v1/queues/{queue}/purge", takesJSON(purgeQueue), nil},
	{"POST /v1/queues/{queue}/send", takesBytes(sendToQueue), []string{"id", "ttl", "partition", "partition_key"}},
	{"POST /v1/queues/{queue}/receive", takesJSON(receive), nil},

	{"GET /v1/exchanges", takesJSON(listExchanges), nil},
	{"POST /v1/exchanges", takesJSON(declareExchange), nil},
	{"GET /v1/exchanges/{exchange}", takesJSON(getExchange), nil},
	{"DELETE /v1/exchanges/{exchange}", takesJSON(deleteExchange), nil},
	{"POST /v1/exchanges/{exchange}/bind", takesJSON(bind), nil},
	{"POST /v1/exchanges/{exchange}/unbind", takesJSON(unbind), nil},
	{"POST /v1/exchanges/{exchange}/send", takesBytes(sendToExchange), []string{"key", "id", "ttl", "partition", "partition_key"}},

	{"GET /v1/backup", download(backUpCluster), nil},
	{"GET /v1/streams/{stream}/backup", download(backUpStream), nil},
	{"POST /v1/restore", takesBytes(restore), []string{"replicas", "stream"}},
	{"POST /v1/import", takesBytes(importStep), nil},
}

// NewHandler serves the given routes, and answers 404 for the rest.
func NewHandler(config Config, routes Routes) http.Handler {
	return newHandler(config, routes, maxBufferedBytes)
}

func newHandler(config Config, routes Routes, bodyBudget int64) http.Handler {
	mux := http.NewServeMux()
	room := new(atomic.Int64)
	room.Store(bodyBudget)
	methods := map[string][]string{} // by path
	for _, route := range routeTable {
		if routes&route.set() != 0 {
			mux.Handle(route.pattern, route.handler(config, room))
			method, path, _ := strings.Cut(route.pattern, " ")
			methods[path] = append(methods[path], method)
		}
	}
	// The mux's own refusals and redirects are not JSON.
	for path, allowed := range methods {
		mux.Handle(path, wrongMethod(allowed))
	}
	mux.HandleFunc("/", noRoute)
	return guard(config.Service, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p := r.URL.EscapedPath(); p != path.Clean(p) {
			noRoute(w, r)
			return
		}
		mux.ServeHTTP(w, r)
	}))
}

func (rt route) set() Routes {
	if strings.Contains(rt.pattern, " "+operatorPrefix) {
		return Operator
	}
	return Probes
}

func (rt route) handler(config Config, room *atomic.Int64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := &call{service: config.Service, w: w, r: r, status: http.StatusOK, meter: httpguard.Meter{Room: room}}
		defer c.meter.Release()
		if rt.set() == Operator {
			if err := c.admit(config, rt.query); err != nil {
				refuse(w, err)
				return
			}
		}
		rt.endpoint.serve(c)
	}
}

func wrongMethod(methods []string) http.HandlerFunc {
	if slices.Contains(methods, http.MethodGet) {
		methods = append(methods, http.MethodHead)
	}
	allowed := strings.Join(slices.Sorted(slices.Values(methods)), ", ")
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Allow", allowed)
		refuse(w, proto.Errorf(schema.CodeMethodNotAllowed, "%.200s takes %s, not %.20s", r.URL.Path, allowed, r.Method))
	}
}

func noRoute(w http.ResponseWriter, r *http.Request) {
	refuse(w, proto.Errorf(schema.CodeNotFound, "this listener has no route %.200s", r.URL.Path))
}

//go:embed openapi.yaml
var openAPI string

func getOpenAPI(*call) (*file, error) {
	return &file{mediaType: "application/yaml", write: func(w io.Writer) error {
		_, err := io.WriteString(w, openAPI)
		return err
	}}, nil
}
