// Package wire has the shapes of SQS's requests, replies and errors, and the two
// protocols that carry them. A field's json tag names it in the one, and its query
// tag in the other; without a tag, its own name does.
//
// Invariants:
//   - It checks syntax only. A message's text that is not Unicode arrives as invalid UTF-8,
//     and is never repaired, so that the caller can refuse it.
//   - A request's parameters are counted before they are decoded, which bounds their memory.
//   - A reply is well formed, whatever its strings hold.
//
// It is not for import outside Flotilla, and may change in any release.
package wire

import (
	"bytes"
	"net/http"
	"strings"
)

const (
	// MaxRequestBytes leaves room for 1 MiB of messages in which every byte is escaped.
	MaxRequestBytes = 7 << 20
	// maxParameters is ten times what a full batch needs.
	maxParameters = 4096
)

var errTooManyParameters = InvalidParameterValue.Errorf("A request can have at most %d parameters.", maxParameters)

// Protocol reads requests, and writes replies.
type Protocol interface {
	// Parse returns the action that a request names, and what fills in its shape.
	Parse(r *http.Request, body []byte) (action string, decode func(shape any) error, err error)
	// Result and Failure set the reply's headers, and return its body.
	Result(header http.Header, action, requestID string, result any) []byte
	Failure(header http.Header, requestID string, failure *Error) []byte
}

// ProtocolOf returns the protocol in which a request is to be read and answered.
func ProtocolOf(r *http.Request) Protocol {
	if r.Method == http.MethodPost && (r.Header.Get(targetHeader) != "" || strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-amz-json")) {
		return jsonProtocol{}
	}
	return queryProtocol{}
}

// TooLarge is the error for a request of more than MaxRequestBytes, of which only the start is known.
func TooLarge(r *http.Request, start []byte) *Error {
	const batch = "SendMessageBatch"
	fault := InvalidParameterValue
	if r.Header.Get(targetHeader) == targetPrefix+batch || bytes.Contains(start, []byte("Action="+batch+"&")) {
		fault = BatchRequestTooLong
	}
	return fault.Errorf("A request cannot be longer than %d bytes.", MaxRequestBytes)
}
