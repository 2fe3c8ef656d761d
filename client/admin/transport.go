package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"

	"github.com/flotillamq/flotilla/proto/schema"
)

const (
	maxReplyBytes   = 256 << 20
	maxFailureBytes = 1 << 20
)

// call sends a request, and decodes its reply.
func call[Reply any](ctx context.Context, c *Client, r request) (Reply, error) {
	var reply Reply
	var raw []byte
	err := c.tryServers(ctx, r, func(server int, r request) (err error) {
		if raw, err = c.readWhole(ctx, server, r); err != nil {
			return err
		}
		if err := json.Unmarshal(raw, &reply); err != nil {
			return &badReply{accepted: true, problem: fmt.Sprintf("the reply is not from Flotilla's operations API: %v", err)}
		}
		return nil
	})
	if err != nil {
		return *new(Reply), err
	}
	runHook(ctx, raw)
	return reply, nil
}

// do is call for a route that has nothing to report.
func (c *Client) do(ctx context.Context, r request) error {
	_, err := call[schema.Empty](ctx, c, r)
	return err
}

// tryServers gives each server an attempt, until one succeeds or another must not be made.
func (c *Client) tryServers(ctx context.Context, r request, attempt func(server int, r request) error) error {
	r, err := r.encoded()
	if err != nil {
		return err
	}
	var failures []error
	first := int(c.first.Load())
	for i := range c.servers {
		server := (first + i) % len(c.servers)
		err := attempt(server, r)
		if err == nil {
			return nil
		}
		if failures = append(failures, err); !passing(err) {
			break
		}
		c.passOver(server)
		if ctx.Err() != nil || (r.effect == actsEachTime && mayHaveActed(err)) {
			break
		}
	}
	return conclude(ctx, r.effect, failures)
}

// passOver has later calls start at the next server, if they would have started at this one.
func (c *Client) passOver(server int) {
	c.first.CompareAndSwap(int64(server), int64((server+1)%len(c.servers)))
}

func (c *Client) readWhole(ctx context.Context, server int, r request) ([]byte, error) {
	if !r.unbounded {
		var cancel context.CancelFunc
		limit := c.timeout + max(r.wait, 0)
		ctx, cancel = context.WithTimeoutCause(ctx, limit, timedOut(limit))
		defer cancel()
	}
	body, err := c.open(ctx, server, r)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	raw, err := io.ReadAll(io.LimitReader(body, maxReplyBytes+1))
	if len(raw) > maxReplyBytes {
		return nil, &badReply{accepted: true, problem: fmt.Sprintf("the reply is larger than %d MiB", maxReplyBytes>>20)}
	}
	return raw, err
}

// open returns the body of one server's reply, if that is a success.
func (c *Client) open(ctx context.Context, server int, r request) (io.ReadCloser, error) {
	address := c.servers[server]
	// The transport asks for a second connection only if using the first was harmless.
	var connected atomic.Bool
	built, err := c.build(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}), address, r)
	if err != nil {
		return nil, &silence{server: address, cause: err}
	}
	response, err := c.http.Do(built)
	if err != nil {
		return nil, &silence{server: address, sent: connected.Load(), cause: err}
	}
	body := replyBody{response.Body, address}
	if response.StatusCode/100 == 2 {
		return body, nil
	}
	defer body.Close()
	return nil, readFailure(response, body)
}

func readFailure(response *http.Response, body replyBody) error {
	raw, err := io.ReadAll(io.LimitReader(body, maxFailureBytes))
	if err != nil {
		return err
	}
	var failure schema.Failure
	if json.Unmarshal(raw, &failure) == nil && failure.Error != nil && failure.Error.Code != "" {
		return &answer{code: string(failure.Error.Code), message: failure.Error.Message, reply: raw}
	}
	if response.StatusCode >= http.StatusInternalServerError { // a proxy whose node has gone
		return &silence{server: body.server, sent: true, cause: errors.New(response.Status)}
	}
	if bytes.Contains(raw, []byte("HTTP request to an HTTPS server")) {
		return &badReply{problem: body.server + " does not take plain HTTP: is it https?"}
	}
	return &badReply{problem: fmt.Sprintf("%s answered %q, which is not from Flotilla's operations API", body.server, response.Status)}
}

// replyBody fails with a silence.
type replyBody struct {
	io.ReadCloser
	server string
}

func (b replyBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = &silence{server: b.server, sent: true, cause: err}
	}
	return n, err
}

// download returns a reply that has no bound on its size or its time.
func (c *Client) download(ctx context.Context, r request) (io.ReadCloser, error) {
	var file io.ReadCloser
	err := c.tryServers(ctx, r, func(server int, r request) error {
		body, err := c.open(ctx, server, r)
		if err == nil {
			file = &downloadBody{ReadCloser: body, broke: func(err error) error {
				c.passOver(server)
				return conclude(ctx, r.effect, []error{err})
			}}
		}
		return err
	})
	return file, err
}

// downloadBody fails with an Error.
type downloadBody struct {
	io.ReadCloser
	broke func(error) error
}

func (b *downloadBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if _, silent := errors.AsType[*silence](err); silent {
		err = b.broke(err)
	}
	return n, err
}
