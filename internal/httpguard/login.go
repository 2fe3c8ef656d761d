package httpguard

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// Login reads a request's credentials: X-Api-Key, a bearer key, a user and password, or a
// client certificate.
func Login(r *http.Request, door proto.Door) proto.Login {
	login := proto.Login{Door: door, Remote: r.RemoteAddr, Certified: proto.CertifiedNames(r.TLS)}
	login.User, login.Password, _ = r.BasicAuth()
	scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		bearer = ""
	}
	login.Token = cmp.Or(r.Header.Get("X-Api-Key"), strings.TrimSpace(bearer))
	return login
}

// SetRetryAfter tells a client that is over its rates when to come back, in whole seconds.
func SetRetryAfter(h http.Header, refusal *proto.Error) {
	if refusal.RetryAfter > 0 {
		h.Set("Retry-After", strconv.Itoa(int((refusal.RetryAfter+time.Second-1)/time.Second)))
	}
}
