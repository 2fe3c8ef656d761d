// Package admin is the front door for operators: health probes, and the
// operations API under /v1.
//
// Invariants:
//   - Every reply is JSON, and every error is {"error":{"code","message"}}.
//   - The probes answer from this node's own state, and never wait for another.
//   - A web page of another origin cannot make a browser change anything.
//
// It is not for import outside Flotilla, and may change in any release.
package admin

import (
	"context"
	"net/http"

	"github.com/flotillamq/flotilla/proto"
)

// Service is a node's view of the cluster. Its methods do not block.
type Service interface {
	Cluster() proto.ClusterInfo
	// Ready says why the node cannot serve, or returns nil.
	Ready() error
}

// Tenant is one tenant's streams.
type Tenant interface {
	StreamInfo(ctx context.Context, name string, options proto.InfoOptions) (*proto.StreamInfo, error)
	Verify(ctx context.Context, stream string) (*proto.Verification, error)
}

// Config is what a handler serves.
type Config struct {
	Service Service
	// Tenant returns the tenant with that name, or nil if there is none.
	Tenant func(name string) Tenant
}

// Routes is a set of routes. Sets combine with |.
type Routes uint8

// The sets of routes.
const (
	Probes   Routes = 1 << iota // /livez and /readyz
	Operator                    // everything under /v1
)

// NewHandler serves the given routes, and answers 404 for the rest.
func NewHandler(config Config, routes Routes) http.Handler {
	h := handler{config}
	mux := http.NewServeMux()
	if routes&Probes != 0 {
		handle(mux, http.MethodGet, "/livez", h.live)
		handle(mux, http.MethodGet, "/readyz", h.ready)
	}
	if routes&Operator != 0 {
		handle(mux, http.MethodGet, "/v1/cluster", h.cluster)
		handle(mux, http.MethodGet, "/v1/streams/{name}", h.stream)
		handle(mux, http.MethodPost, "/v1/streams/{name}/verify", h.verify)
	}
	mux.Handle("/", endpoint(noRoute))

	protection := http.NewCrossOriginProtection()
	protection.SetDenyHandler(endpoint(crossOrigin))
	return protection.Handler(mux)
}

type handler struct{ Config }

// handle adds a route, with a 405 for its other methods: the mux's own is not JSON.
func handle(mux *http.ServeMux, method, path string, e endpoint) {
	mux.Handle(method+" "+path, e)
	allowed := method
	if method == http.MethodGet {
		allowed += ", " + http.MethodHead
	}
	mux.Handle(path, endpoint(func(header http.Header, r *http.Request) (any, error) {
		header.Set("Allow", allowed)
		return nil, proto.Errorf(codeMethodNotAllowed, "%s takes %s, not %s", r.URL.Path, method, r.Method)
	}))
}

func noRoute(_ http.Header, r *http.Request) (any, error) {
	return nil, proto.Errorf(codeNotFound, "this listener has no route %s", r.URL.Path)
}

func crossOrigin(http.Header, *http.Request) (any, error) {
	return nil, proto.Errorf(codeCrossOrigin, "a page of another origin may not send this request")
}
