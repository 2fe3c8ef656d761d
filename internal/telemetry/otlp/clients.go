package otlp

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/flotillamq/flotilla/internal/config"
)

// The SDK's first pause would take half of the default timeout, and gRPC's last is two minutes.
const (
	firstPause = 500 * time.Millisecond
	lastPause  = 5 * time.Second
)

// clients speak one protocol. They connect only once they have something to send.
type clients struct {
	spans   sdktrace.SpanExporter
	metrics sdkmetric.Exporter
	close   func() error
}

func newClients(o *config.OTLP) (clients, error) {
	headers := map[string]string{}
	for name, value := range o.Headers {
		headers[name] = string(value)
	}
	secure := &tls.Config{RootCAs: o.Authorities}
	retry := otlptracegrpc.RetryConfig{Enabled: true, InitialInterval: firstPause, MaxInterval: lastPause, MaxElapsedTime: o.Timeout}
	if o.Protocol == config.OTLPOverGRPC {
		return overGRPC(o, headers, secure, retry)
	}
	return overHTTP(o, headers, secure, retry)
}

func overHTTP(o *config.OTLP, headers map[string]string, secure *tls.Config, retry otlptracegrpc.RetryConfig) (clients, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = secure
	// A redirect would take the headers along.
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	route := o.Endpoint.String() + "/v1/"
	spans, spansErr := otlptracehttp.New(context.Background(),
		otlptracehttp.WithHTTPClient(client), otlptracehttp.WithEndpointURL(route+config.OTLPTraces),
		otlptracehttp.WithHeaders(headers), otlptracehttp.WithRetry(otlptracehttp.RetryConfig(retry)))
	metrics, metricsErr := otlpmetrichttp.New(context.Background(),
		otlpmetrichttp.WithHTTPClient(client), otlpmetrichttp.WithEndpointURL(route+config.OTLPMetrics),
		otlpmetrichttp.WithHeaders(headers), otlpmetrichttp.WithRetry(otlpmetrichttp.RetryConfig(retry)))
	return clients{spans, metrics, func() error { client.CloseIdleConnections(); return nil }}, errors.Join(spansErr, metricsErr)
}

func overGRPC(o *config.OTLP, headers map[string]string, secure *tls.Config, retry otlptracegrpc.RetryConfig) (clients, error) {
	transport, port := credentials.NewTLS(secure), "443"
	if o.Endpoint.Scheme == "http" {
		transport, port = insecure.NewCredentials(), "80"
	}
	if o.Endpoint.Port() != "" {
		port = o.Endpoint.Port()
	}
	pauses := backoff.DefaultConfig
	pauses.MaxDelay = lastPause
	conn, err := grpc.NewClient("passthrough:///"+net.JoinHostPort(o.Endpoint.Hostname(), port),
		grpc.WithTransportCredentials(transport), grpc.WithConnectParams(grpc.ConnectParams{Backoff: pauses, MinConnectTimeout: o.Timeout}))
	if err != nil {
		return clients{}, err
	}
	spans, spansErr := otlptracegrpc.New(context.Background(),
		otlptracegrpc.WithGRPCConn(conn), otlptracegrpc.WithTimeout(o.Timeout),
		otlptracegrpc.WithHeaders(headers), otlptracegrpc.WithRetry(retry))
	metrics, metricsErr := otlpmetricgrpc.New(context.Background(),
		otlpmetricgrpc.WithGRPCConn(conn), otlpmetricgrpc.WithTimeout(o.Timeout),
		otlpmetricgrpc.WithHeaders(headers), otlpmetricgrpc.WithRetry(otlpmetricgrpc.RetryConfig(retry)))
	return clients{spans, metrics, conn.Close}, errors.Join(spansErr, metricsErr)
}
