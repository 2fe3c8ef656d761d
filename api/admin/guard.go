package admin

import (
	"net/http"
	"slices"

	"github.com/flotillamq/flotilla/internal/httpguard"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

// guard keeps web pages out, but for those of the listed origins. Even those stay out where no
// credentials are needed: a browser on the node's machine would lend them an administrator's rights.
func guard(config Config, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		httpguard.SetHeaders(w.Header())
		w.Header().Set("Vary", "Origin")
		switch {
		case httpguard.ForeignHost(r, config.Node.Self):
			refuse(w, proto.Errorf(schema.CodeUnknownHost,
				"host %.200q is not this node's: on loopback, use an IP address, localhost or the advertised host", r.Host))
		case slices.Contains(config.AllowedOrigins, r.Header.Get("Origin")) && !config.Node.TakesGuests(proto.DoorAdmin):
			serveListedOrigin(w, r, next)
		case !readsWithoutLogin(r) && httpguard.CrossOrigin(r):
			refuse(w, proto.Errorf(schema.CodeCrossOrigin,
				"a page of another origin may send this request only if it is among the allowed origins, and the node requires credentials"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// serveListedOrigin never allows the browser's own credentials: the page must send its token.
func serveListedOrigin(w http.ResponseWriter, r *http.Request, next http.Handler) {
	header := w.Header()
	header.Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
	if r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "" {
		header.Set("Access-Control-Expose-Headers", "Content-Disposition, Location, Retry-After, "+schema.LeaderHeader)
		next.ServeHTTP(w, r)
		return
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
	// A publish may have headers of any name, and the wildcard does not cover Authorization.
	header.Set("Access-Control-Allow-Headers", "Authorization, *")
	header.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
}

// readsWithoutLogin is the one thing that any page may do, so that a link to a probe or the console works.
func readsWithoutLogin(r *http.Request) bool {
	return !forOperators(r.URL.Path) && (r.Method == http.MethodGet || r.Method == http.MethodHead)
}
