// Package admin is the Go client of Flotilla's operations API: it manages a cluster's
// nodes, streams, consumers, queues, exchanges and backups over HTTP.
//
// A call goes to any of several servers, and moves on to the next only if it cannot act
// twice: the first never got it, said that it did nothing, or repeating it is harmless.
// It tries each server once, and never follows a redirect. A call that fails returns an
// [*Error], which matches one of [ErrRefused], [ErrUnavailable] and [ErrOutcomeUnknown].
//
// In a request, a field that is zero takes its default, and a limit of zero is no limit.
// Nodes go by name. Structs gain fields in later releases, so name the fields of a literal.
package admin

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

const (
	defaultTimeout = 30 * time.Second
	connectTimeout = 3 * time.Second
	// idleTimeout is below a node's own, so that no request meets a connection as it closes.
	idleTimeout = 30 * time.Second
)

// Config says which cluster a Client calls, and as whom.
type Config struct {
	// Servers are nodes' HTTP addresses, such as "http://127.0.0.1:9090". The scheme is
	// optional: it is https if TLS is set, and otherwise http.
	Servers []string
	// Tenant is whose streams the calls are about. Empty is the default tenant.
	Tenant string
	// APIKey is sent with every request, if it is set.
	APIKey string
	// TLS is for https servers. With nil, they are checked against the system's roots.
	TLS *tls.Config
	// Timeout is how long one server has to answer. The default is 30 seconds. Calls that
	// last as long as their work does say so, and end only with their context.
	Timeout time.Duration
}

// Client is safe for concurrent use.
type Client struct {
	servers []string
	tenant  string
	apiKey  string
	timeout time.Duration
	http    *http.Client
	first   atomic.Int64 // the server to try first
}

// New checks config. It connects to nothing until the first call.
func New(config Config) (*Client, error) {
	switch {
	case len(config.Servers) == 0:
		return nil, badRequest("there is no server to call")
	case config.Timeout < 0:
		return nil, badRequest("the timeout cannot be negative")
	case !validHeaderValue(config.APIKey):
		return nil, badRequest("the API key holds a control character")
	}
	c := &Client{
		tenant: config.Tenant, apiKey: config.APIKey,
		timeout: cmp.Or(config.Timeout, defaultTimeout), http: newHTTPClient(config.TLS),
	}
	for _, text := range config.Servers {
		server, err := parseServer(strings.TrimSpace(text), config.TLS != nil)
		if err != nil {
			return nil, err
		}
		c.servers = append(c.servers, server)
	}
	return c, nil
}

func newHTTPClient(config *tls.Config) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSClientConfig:     config.Clone(),
			TLSHandshakeTimeout: connectTimeout,
			IdleConnTimeout:     idleTimeout,
			DisableCompression:  true,
		},
		// A redirect would take the API key to a server that the caller never named.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func parseServer(text string, secure bool) (string, error) {
	if strings.Contains(text, "@") {
		return "", badRequest("a server's URL cannot hold credentials")
	}
	full := text
	switch {
	case strings.Contains(text, "://"):
	case secure:
		full = "https://" + text
	default:
		full = "http://" + text
	}
	u, err := url.Parse(full)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") || strings.ContainsAny(text, "?#") {
		return "", badRequest("%q is not a node's HTTP address, such as http://127.0.0.1:9090", text)
	}
	return strings.TrimRight(u.String(), "/"), nil
}

// Close lets go of idle connections. Calls that are under way go on.
func (c *Client) Close() { c.http.CloseIdleConnections() }

type hookKey struct{}

// WithReplyHook returns a context under which a call hands hook the JSON that it was
// answered with, an error's too, with any fields that this release does not know. The
// hook runs on the caller's goroutine, once for each page, and may keep reply.
func WithReplyHook(ctx context.Context, hook func(reply []byte)) context.Context {
	return context.WithValue(ctx, hookKey{}, hook)
}

func runHook(ctx context.Context, reply []byte) {
	if hook, _ := ctx.Value(hookKey{}).(func([]byte)); hook != nil {
		hook(reply)
	}
}
