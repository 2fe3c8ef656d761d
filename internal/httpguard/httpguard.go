// Package httpguard has what the HTTP front doors share: their defences, and their ways to
// read a body and to send a reply.
//
// Invariants:
//   - Each door gives a refusal its own status and shape.
//   - Nothing here waits for another request.
//
// It is not for import outside Flotilla, and may change in any release.
package httpguard

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/flotillamq/flotilla/proto"
)

// SetHeaders keeps a reply out of caches, frames and the pages of other origins.
func SetHeaders(header http.Header) {
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
}

var protection http.CrossOriginProtection

// CrossOrigin reports whether a page of another origin sent the request. Reads are
// judged as writes are: a page could not see the reply, but could time it, and some
// reads have effects.
func CrossOrigin(r *http.Request) bool {
	write := *r
	write.Method = http.MethodPost
	return protection.Check(&write) != nil
}

// ForeignHost reports whether a request came over loopback for a name that is not the
// node's. That is DNS rebinding, in which a page's own name comes to resolve to
// loopback, and its requests are of the same origin. Only Host gives them away.
func ForeignHost(r *http.Request, self func() proto.NodeInfo) bool {
	if local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); !ok || !local.IP.IsLoopback() {
		return false
	}
	host := hostOf(r.Host)
	// A browser always sends a Host; a load balancer's check may not.
	if _, err := netip.ParseAddr(host); err == nil || host == "localhost" || r.Host == "" {
		return false
	}
	own := self().Addresses
	return host == "" || host != hostOf(own.HTTP) && host != hostOf(own.Admin)
}

func hostOf(hostPort string) string {
	return strings.ToLower((&url.URL{Host: hostPort}).Hostname())
}
