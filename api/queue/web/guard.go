package web

import (
	"net/http"
	"slices"

	"github.com/flotillamq/flotilla/internal/auth"
	"github.com/flotillamq/flotilla/internal/httpguard"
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
		return true
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	header.Set("Access-Control-Allow-Headers", "Content-Type, X-Api-Key")
	w.WriteHeader(http.StatusNoContent)
	return false
}

// authorize answers the request itself if its key lacks the role.
func (c *call) authorize(needed auth.Role) bool {
	if c.config.Authorize == nil || needed == auth.None {
		return true
	}
	role := c.config.Authorize(c.r.Header.Get("X-Api-Key"))
	switch {
	case role == auth.None:
		c.w.WriteHeader(http.StatusUnauthorized)
	case role < needed:
		refuse(c.w, http.StatusForbidden, "this route needs an API key with the role %s", [...]string{auth.Operator: "operator or admin", auth.Admin: "admin"}[needed])
	}
	return role >= needed
}
