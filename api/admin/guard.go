package admin

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

// guard keeps web pages out. An open cluster has no credentials, so a browser on
// its machine would otherwise lend every page an operator's rights.
func guard(view View, next http.Handler) http.Handler {
	protection := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Cache-Control", "no-store")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
		switch {
		case arrivedOnLoopback(r) && !isOwnHost(view, r.Host):
			refuse(w, proto.Errorf(schema.CodeUnknownHost,
				"host %.200q is not this node's: on loopback, use an IP address, localhost or the advertised host", r.Host))
		case protection.Check(withoutSafeMethods(r)) != nil:
			refuse(w, proto.Errorf(schema.CodeCrossOrigin, "a page of another origin may not send this request"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// withoutSafeMethods has reads of the API judged as writes are. A page could not
// see the reply, but could time it, or start a backup.
func withoutSafeMethods(r *http.Request) *http.Request {
	if !strings.HasPrefix(r.URL.Path, operatorPrefix) {
		return r
	}
	write := *r
	write.Method = http.MethodPost
	return &write
}

func arrivedOnLoopback(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return ok && local.IP.IsLoopback()
}

// isOwnHost defeats DNS rebinding, in which a page's own name comes to resolve to
// loopback, and its requests are of the same origin. Only Host gives them away.
func isOwnHost(view View, hostPort string) bool {
	host := hostOf(hostPort)
	// A browser always sends a Host; a load balancer's check may not.
	if _, err := netip.ParseAddr(host); err == nil || host == "localhost" || hostPort == "" {
		return true
	}
	own := view.Self().Addresses
	return host != "" && (host == hostOf(own.HTTP) || host == hostOf(own.Admin))
}

func hostOf(hostPort string) string {
	return strings.ToLower((&url.URL{Host: hostPort}).Hostname())
}
