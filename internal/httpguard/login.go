package httpguard

import (
	"cmp"
	"net/http"
	"strings"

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
