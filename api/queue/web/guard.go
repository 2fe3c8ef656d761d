package web

import (
	"net/http"
	"slices"

	"github.com/flotillamq/flotilla/internal/httpguard"
	"github.com/flotillamq/flotilla/proto"
)

// guard keeps out web pages whose origin is not listed, and answers the preflights of
// those whose origin is. It reports whether the request is still to be served.
func (h *Handler) guard(w http.ResponseWriter, r *http.Request) bool {
	header, origin := w.Header(), r.Header.Get("Origin")
	httpguard.SetHeaders(header)
	header.Set("Vary", "Origin")
	listed := slices.Contains(h.config.AllowedOrigins, origin)
	switch {
	case httpguard.ForeignHost(r, h.config.Node.Self):
		refuse(w, http.StatusForbidden, "host %.200q is not this node's: on loopback, use an IP address, localhost or the advertised host", r.Host)
		return false
	case !listed && httpguard.CrossOrigin(r):
		refuse(w, http.StatusForbidden, "a page of another origin may not send this request, unless it is among the allowed origins")
		return false
	case !listed:
		return true
	}
	header.Set("Access-Control-Allow-Origin", origin)
	if r.Method != http.MethodOptions {
		header.Set("Access-Control-Expose-Headers", "Retry-After")
		return true
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	header.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, X-Api-Key, Traceparent, Tracestate")
	w.WriteHeader(http.StatusNoContent)
	return false
}

// logIn gives the call a session, and its tenant's part of what the Handler has.
func (c *call) logIn(rt route) (err error) {
	door := proto.DoorQueueHTTP
	if rt.operation == scrapeOperation {
		door = proto.DoorMetrics
	}
	if c.session, err = c.config.Login(c.r.Context(), httpguard.Login(c.r, door)); err != nil {
		return err
	}
	c.tenant, c.metrics = c.session.Identity().Tenant, c.config.Metrics.Of(c.session)
	c.meter.Room = c.bodies.Share(c.tenant)
	return nil
}
