package monitor

import (
	"context"
	"fmt"
	"net/http"

	"github.com/flotillamq/flotilla/proto"
)

// checkup is what a health check asks about.
type checkup struct {
	// alive asks only whether the process serves. Liveness probes do, and a restart
	// would not bring a quorum back.
	alive, details            bool
	account, stream, consumer string
}

type health struct {
	Status string    `json:"status"`
	Error  string    `json:"error,omitempty"`
	Errors []ailment `json:"errors,omitempty"`
}

type ailment struct {
	Type     string `json:"type"`
	Account  string `json:"account,omitempty"`
	Stream   string `json:"stream,omitempty"`
	Consumer string `json:"consumer,omitempty"`
	Error    string `json:"error"`
}

func (m *Monitor) healthz(ctx context.Context, c checkup) (status int, h health) {
	status, a := m.examine(ctx, c)
	switch {
	case status == http.StatusOK:
		return status, health{Status: "ok"}
	case c.details:
		return status, health{Status: "error", Errors: []ailment{a}}
	case status == http.StatusBadRequest:
		return status, health{Status: "error", Error: a.Error}
	}
	return status, health{Status: "unavailable", Error: a.Error}
}

func (m *Monitor) examine(ctx context.Context, c checkup) (status int, a ailment) {
	switch {
	case c.account == "" && c.stream != "":
		return http.StatusBadRequest, ailment{Type: "BAD_REQUEST", Error: `"account" must not be empty when checking stream health`}
	case c.stream == "" && c.consumer != "":
		return http.StatusBadRequest, ailment{Type: "BAD_REQUEST", Error: `"stream" must not be empty when checking consumer health`}
	case c.alive:
		return http.StatusOK, a
	}
	if err := m.config.Node.Ready(); err != nil {
		return http.StatusServiceUnavailable, ailment{Type: "JETSTREAM", Error: err.Error()}
	}
	if c.account == "" {
		return http.StatusOK, a
	}
	holdings, err := m.nodes.Holdings()
	switch _, known := holdings[c.account]; {
	case err != nil:
		return http.StatusServiceUnavailable, ailment{Type: "JETSTREAM", Error: err.Error()}
	case !known:
		return http.StatusNotFound, ailment{Type: "ACCOUNT", Account: c.account, Error: fmt.Sprintf("JetStream account %q not found", c.account)}
	case c.stream != "":
		return m.examineStream(ctx, c)
	}
	return http.StatusOK, a
}

func (m *Monitor) examineStream(ctx context.Context, c checkup) (status int, a ailment) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	err := m.config.Streams.Probe(ctx, c.account, c.stream, c.consumer)
	if err == nil {
		return http.StatusOK, a
	}
	a = ailment{Type: "STREAM", Account: c.account, Stream: c.stream, Error: err.Error()}
	switch proto.CodeOf(err) {
	case proto.CodeStreamNotFound:
		a.Error = fmt.Sprintf("JetStream stream %q not found on account %q", c.stream, c.account)
	case proto.CodeConsumerNotFound:
		a.Type, a.Consumer = "CONSUMER", c.consumer
		a.Error = fmt.Sprintf("JetStream consumer %q not found for stream %q on account %q", c.consumer, c.stream, c.account)
	default:
		return http.StatusServiceUnavailable, a
	}
	return http.StatusNotFound, a
}
