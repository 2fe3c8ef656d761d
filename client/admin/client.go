// Package admin is the Go client of Flotilla's operations API: it manages a cluster's
// nodes, streams, consumers, queues, exchanges, tenants, credentials and backups over HTTP.
//
// A call goes to any of several servers, and moves on to the next only if it cannot act
// twice: the first never got it, said that it did nothing, or repeating it is harmless.
// It tries each server once, and never follows a redirect: a node forwards what another must
// answer, so credentials go only to the servers that were named. A call that fails returns an
// [*Error], which matches one of [ErrRefused], [ErrUnavailable] and [ErrOutcomeUnknown].
//
// In a request, a field that is zero takes its default, and a limit of zero is no limit.
// Nodes go by name. Structs gain fields in later releases, so name the fields of a literal.
package admin

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"net"
	"net/http"
	"net/url"
	"slices"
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
	// Tenant is whose streams the calls are about. Empty is the credentials' own, and another
	// needs an admin of the cluster.
	Tenant string
	// Token, or else User and Password, go with every request. An API key is a token. If
	// they are set and one server is https, all must be.
	Token          string
	User, Password string
	// TLS is for https servers, and may have a client certificate to log in with. With nil,
	// they are checked against the system's roots.
	TLS *tls.Config
	// Timeout is how long one server has to answer. The default is 30 seconds. Calls that
	// last as long as their work does say so, and end only with their context.
	Timeout time.Duration
}

// Client is safe for concurrent use.
type Client struct {
	servers       []string
	tenant        string
	authorization string // the header
	timeout       time.Duration
	http          *http.Client
	first         atomic.Int64 // the server to try first
}

// New checks config. It connects to nothing until the first call.
func New(config Config) (*Client, error) {
	switch {
	case len(config.Servers) == 0:
		return nil, badRequest("there is no server to call")
	case config.Timeout < 0:
		return nil, badRequest("the timeout cannot be negative")
	}
	authorization, err := authorizationOf(config)
	if err != nil {
		return nil, err
	}
	c := &Client{
		tenant: config.Tenant, authorization: authorization,
		timeout: cmp.Or(config.Timeout, defaultTimeout), http: newHTTPClient(config.TLS),
	}
	for _, text := range config.Servers {
		server, err := parseServer(strings.TrimSpace(text), config.TLS != nil)
		if err != nil {
			return nil, err
		}
		c.servers = append(c.servers, server)
	}
	// Whoever could break a connection to one server could have the secret sent to the next.
	if authorization != "" && slices.ContainsFunc(c.servers, isHTTPS) && slices.ContainsFunc(c.servers, isPlain) {
		return nil, badRequest("some servers are https and some are not, so the credentials could be sent in the clear")
	}
	return c, nil
}

func isHTTPS(server string) bool { return strings.HasPrefix(server, "https:") }

func isPlain(server string) bool { return !isHTTPS(server) }

func authorizationOf(config Config) (string, error) {
	switch {
	case config.Token != "" && config.User+config.Password != "":
		return "", badRequest("give either a token, or a user and a password")
	case !validHeaderValue(config.Token):
		return "", badRequest("the token holds a control character")
	case (config.User == "") != (config.Password == ""):
		return "", badRequest("a user and a password go together")
	case strings.Contains(config.User, ":"):
		return "", badRequest("HTTP cannot carry a user name with a colon")
	case config.User != "":
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(config.User+":"+config.Password)), nil
	case config.Token != "":
		return "Bearer " + config.Token, nil
	}
	return "", nil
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
		// A redirect would take the credentials to a server that the caller never named.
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
