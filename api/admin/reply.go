package admin

import (
	"encoding/json"
	"net/http"

	"github.com/flotillamq/flotilla/proto"
)

// Codes that only this front door gives.
const (
	codeNotFound         proto.Code = "not_found"
	codeTenantNotFound   proto.Code = "tenant_not_found"
	codeMethodNotAllowed proto.Code = "method_not_allowed"
	codeCrossOrigin      proto.Code = "cross_origin"
	codeNotReady         proto.Code = "not_ready"
)

// endpoint returns the body of a reply, and may add to its header.
type endpoint func(header http.Header, r *http.Request) (any, error)

type errorReply struct {
	Error *proto.Error `json:"error"`
}

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	body, err := e(header, r)
	header.Set("Content-Type", "application/json")
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	if refusal := proto.AsError(err); refusal != nil {
		body = errorReply{refusal}
		w.WriteHeader(statusOf(refusal.Code))
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false) // subjects are full of ">"
	_ = encoder.Encode(body)     // it fails only once the client has gone
}

func statusOf(code proto.Code) int {
	switch code {
	case proto.CodeBadRequest:
		return http.StatusBadRequest
	case codeCrossOrigin:
		return http.StatusForbidden
	case codeNotFound, codeTenantNotFound, proto.CodeStreamNotFound:
		return http.StatusNotFound
	case codeMethodNotAllowed:
		return http.StatusMethodNotAllowed
	case proto.CodeUnsupported:
		return http.StatusNotImplemented
	case codeNotReady, proto.CodeBusy, proto.CodeUnavailable:
		return http.StatusServiceUnavailable
	case proto.CodeOutcomeUnknown:
		return http.StatusGatewayTimeout
	}
	return http.StatusInternalServerError
}
