package node

import (
	"encoding/json"
	"net/http"

	"github.com/flotillamq/flotilla/api/admin"
	"github.com/flotillamq/flotilla/internal/auth"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

func (s *servers) operations(routes admin.Routes) http.Handler {
	handler := admin.NewHandler(admin.Config{Service: s.gateway, Tenant: func(name string) admin.Tenant {
		if tenant := s.gateway.Tenant(name); tenant != nil {
			return tenant
		}
		return nil
	}}, routes)
	if s.config.APIKeys == nil {
		return handler
	}
	return requireAdmin(s.config.APIKeys, handler)
}

// requireAdmin lets only the probes through without an admin's key.
func requireAdmin(keys *auth.Keys, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, refusal := http.StatusUnauthorized, proto.Errorf(schema.CodeUnauthenticated, "this route needs an API key in X-Api-Key, and it is missing or wrong")
		switch role := keys.Role(r.Header.Get("X-Api-Key")); {
		case role == auth.Admin || isProbe(r):
			next.ServeHTTP(w, r)
			return
		case role != auth.None:
			status, refusal = http.StatusForbidden, proto.Errorf(schema.CodeForbidden, "this route needs an API key with the role admin")
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(schema.Failure{Error: refusal}) // it fails only once the client has gone
	})
}
