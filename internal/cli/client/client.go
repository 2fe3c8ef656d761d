// Package client calls the operations API on any of several servers.
//
// Invariants:
//   - A request goes to a second server only if it cannot act twice: the first
//     never got it, said that it did nothing, or the request is repeatable.
//   - A request goes to the given servers alone. Redirects are not followed.
//
// It is not for import outside Flotilla, and may change in any release.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

const (
	connectTimeout = 3 * time.Second
	maxReplyBytes  = 256 << 20
)

// Client is safe for concurrent use.
type Client struct {
	servers []string
	tenant  string
	timeout time.Duration
	http    *http.Client
	first   atomic.Int64 // the server to try first
}

// New takes servers as URLs with commas between. The tenant may be empty. The
// timeout bounds one server's answer to one request.
func New(servers, tenant string, timeout time.Duration) (*Client, error) {
	c := &Client{tenant: tenant, timeout: timeout, http: &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSHandshakeTimeout: connectTimeout,
			DisableCompression:  true,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for text := range strings.SplitSeq(servers, ",") {
		server, err := parseServer(strings.TrimSpace(text))
		if err != nil {
			return nil, err
		}
		c.servers = append(c.servers, server)
	}
	return c, nil
}

func parseServer(text string) (string, error) {
	if strings.Contains(text, "@") {
		return "", errors.New("a server's URL cannot hold credentials")
	}
	full := text
	if !strings.Contains(text, "://") {
		full = "http://" + text
	}
	u, err := url.Parse(full)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") || strings.ContainsAny(text, "?#") {
		return "", fmt.Errorf("%q is not a node's HTTP address, such as http://127.0.0.1:9090", text)
	}
	return strings.TrimRight(u.String(), "/"), nil
}

// Close lets go of idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Request is one call.
type Request struct {
	Method string
	Path   string // from Path
	Query  url.Values
	Header http.Header
	// JSON is encoded as the body. Body instead returns raw bytes from their start,
	// once for each attempt.
	JSON any
	Body func() io.Reader
	// Repeatable says that acting twice is the same as acting once. A GET always is.
	Repeatable bool
	// Wait is how long the server may hold the request, on top of the timeout.
	// An Unbounded request has no timeout.
	Wait      time.Duration
	Unbounded bool
}

// Path returns the route under /v1 with these segments, whatever they hold.
func Path(segments ...string) string {
	var path strings.Builder
	path.WriteString("/v1")
	for _, segment := range segments {
		escaped := url.PathEscape(segment)
		if segment == "." || segment == ".." {
			escaped = strings.ReplaceAll(segment, ".", "%2E")
		}
		path.WriteString("/" + escaped)
	}
	return path.String()
}

// Get returns the request that reads a route.
func Get(segments ...string) Request {
	return Request{Method: http.MethodGet, Path: Path(segments...)}
}

// Post returns the request that sends body, unless it is nil, as JSON.
func Post(body any, segments ...string) Request {
	return Request{Method: http.MethodPost, Path: Path(segments...), JSON: body}
}

// Delete returns the request that deletes a route.
func Delete(segments ...string) Request {
	return Request{Method: http.MethodDelete, Path: Path(segments...)}
}

// Do returns the reply as it came, and decodes it into reply unless that is nil.
func (c *Client) Do(ctx context.Context, r Request, reply any) (raw []byte, err error) {
	err = c.Stream(ctx, r, func(body io.Reader) (err error) {
		raw, err = io.ReadAll(io.LimitReader(body, maxReplyBytes+1))
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(raw) > maxReplyBytes {
		return nil, fmt.Errorf("the reply is larger than %d MiB", maxReplyBytes>>20)
	}
	if reply == nil {
		reply = new(struct{})
	}
	if err := json.Unmarshal(raw, reply); err != nil {
		return nil, fmt.Errorf("the reply is not from Flotilla's operations API: %w", err)
	}
	return raw, nil
}

// Stream hands a successful reply's body to read. If the body breaks off, read
// may be called again with another server's, and must then start afresh.
func (c *Client) Stream(ctx context.Context, r Request, read func(io.Reader) error) error {
	if r.JSON != nil {
		encoded, err := json.Marshal(r.JSON)
		if err != nil {
			return err
		}
		r.Body = func() io.Reader { return bytes.NewReader(encoded) }
		r.Header = http.Header{"Content-Type": {"application/json"}}
	}
	var failures []error
	first := int(c.first.Load())
	for i := range c.servers {
		at := (first + i) % len(c.servers)
		err := c.attempt(ctx, c.servers[at], r, read)
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if !Transient(err) {
			c.first.Store(int64(at))
			return err
		}
		if MayHaveActed(err) && r.Method != http.MethodGet && !r.Repeatable {
			return fmt.Errorf("%w; the request may have taken effect, so it was not sent again", err)
		}
		failures = append(failures, err)
	}
	return summarize(failures)
}

func (c *Client) attempt(ctx context.Context, server string, r Request, read func(io.Reader) error) error {
	if !r.Unbounded {
		var cancel context.CancelFunc
		limit := c.timeout + r.Wait
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w after %v", errTimedOut, limit))
		defer cancel()
	}
	// The transport asks for a second connection only if using the first was harmless.
	var connected atomic.Bool
	request, err := c.build(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}), server, r)
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return &silence{server: server, sent: connected.Load(), cause: err}
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return readRefusal(server, response)
	}
	return read(replyBody{response.Body, server})
}

func (c *Client) build(ctx context.Context, server string, r Request) (*http.Request, error) {
	query := url.Values{}
	maps.Copy(query, r.Query)
	if c.tenant != "" {
		query.Set("tenant", c.tenant)
	}
	var body io.Reader
	if r.Body != nil {
		body = r.Body()
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, server+r.Path, body)
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = query.Encode()
	maps.Copy(request.Header, r.Header)
	return request, nil
}

// replyBody marks its failures as the server's, apart from those of whoever reads it.
type replyBody struct {
	io.Reader
	server string
}

func (b replyBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = &silence{server: b.server, sent: true, cause: err}
	}
	return n, err
}
