// Package schema holds the JSON requests and replies of the operations API,
// for the server and its clients alike. Routes that are not named here answer
// with a type of package proto.
//
// Invariants:
//   - A field's name is permanent, and is in the OpenAPI document.
//   - Durations are Go duration strings, times are RFC 3339, and nodes go by name.
//   - In a request, a field that is zero takes its default. A limit of zero is no limit.
//   - A list in a reply is never null.
//   - Package client/admin exports most of these types under names of its own, so
//     the Go names and types of their fields are permanent too.
//
// It is not for import outside Flotilla, and may change in any release.
package schema

import (
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// The API's own HTTP headers.
const (
	LeaderHeader   = "Flotilla-Leader"   // in a reply: the node that leads the stream
	RedirectHeader = "Flotilla-Redirect" // in a request: "true" asks for a 307 to that node
	// MessageHeaderPrefix, in a publish, marks a header to store under the rest of its name.
	MessageHeaderPrefix = "Flotilla-Header-"
)

// Codes that only this API gives.
const (
	CodeNotFound         proto.Code = "not_found" // no such route
	CodeMethodNotAllowed proto.Code = "method_not_allowed"
	CodeCrossOrigin      proto.Code = "cross_origin"
	CodeUnknownHost      proto.Code = "unknown_host"
	CodeRedirect         proto.Code = "redirect" // with a 307 to the stream's leader
	CodeNotReady         proto.Code = "not_ready"
	CodeRequestTooLarge  proto.Code = "request_too_large"
	CodeWrongStream      proto.Code = "wrong_stream" // Nats-Expected-Stream names another
	CodeNotPinned        proto.Code = "not_pinned"   // a pull's pin is not the consumer's
)

// Failure is the body of every reply whose status is not 2xx.
type Failure struct {
	Error *proto.Error `json:"error"`
}

// Empty is the reply to a change that has nothing to report.
type Empty struct{}

// Probe is the reply of /livez and /readyz.
type Probe struct {
	Status string `json:"status"`
}

// StepDown asks a leader to hand over, to any node if To is empty.
type StepDown struct {
	To string `json:"to,omitempty"`
}

// Leader answers a StepDown or a RecoverCluster.
type Leader struct {
	Leader string `json:"leader"`
}

// Rebalance asks to even out leaders and replicas.
type Rebalance struct {
	DryRun bool `json:"dry_run,omitempty"`
}

// Moves answers a Rebalance.
type Moves struct {
	Moves []proto.Move `json:"moves"`
}

// RecoverStream asks to restart a stream from the replica on Survivor. With Force,
// that need not be the best one.
type RecoverStream struct {
	Survivor string `json:"survivor,omitempty"`
	Force    bool   `json:"force,omitempty"`
}

// RecoverCluster asks to restart the meta group from the member on Survivor.
type RecoverCluster struct {
	Survivor string `json:"survivor"`
}

// Version is the semantics version that a cluster runs at.
type Version struct {
	Version uint32 `json:"version"`
}

// Findings is all that is wrong with the cluster.
type Findings struct {
	Findings []proto.Finding `json:"findings"`
}

// Duration is a time.Duration that JSON spells as "30s".
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}
