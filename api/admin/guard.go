package admin

import (
	"net/http"
	"strings"

	"github.com/flotillamq/flotilla/internal/httpguard"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

// guard keeps web pages out. An open cluster has no credentials, so a browser on
// its machine would otherwise lend every page an operator's rights.
func guard(view View, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		httpguard.SetHeaders(w.Header())
		switch {
		case httpguard.ForeignHost(r, view.Self):
			refuse(w, proto.Errorf(schema.CodeUnknownHost,
				"host %.200q is not this node's: on loopback, use an IP address, localhost or the advertised host", r.Host))
		case !readsAProbe(r) && httpguard.CrossOrigin(r):
			refuse(w, proto.Errorf(schema.CodeCrossOrigin, "a page of another origin may not send this request"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// readsAProbe is the one thing that any page may do, so that a link to a probe works.
func readsAProbe(r *http.Request) bool {
	return !strings.HasPrefix(r.URL.Path, operatorPrefix) && (r.Method == http.MethodGet || r.Method == http.MethodHead)
}
