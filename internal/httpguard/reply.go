package httpguard

import (
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// LimitStall bounds how long the client may keep what is written next waiting.
func LimitStall(w http.ResponseWriter, limit time.Duration) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(limit)) // not every writer has deadlines
}

// WriteJSON sends a whole reply.
func WriteJSON(w http.ResponseWriter, status int, contentType string, body any) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false) // subjects are full of ">"
	_ = encoder.Encode(body)     // it fails only once the client has gone
}

// SetRetryAfter tells a client that is over its rates when to come back, in whole seconds.
func SetRetryAfter(h http.Header, refusal *proto.Error) {
	if refusal.RetryAfter > 0 {
		h.Set("Retry-After", strconv.Itoa(int((refusal.RetryAfter+time.Second-1)/time.Second)))
	}
}
