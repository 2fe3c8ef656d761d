package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// effect says what a request does to the cluster, and so whether it may be sent again.
type effect int

const (
	actsEachTime effect = iota
	actsOnce            // however often it is sent
	onlyReads
)

// request is one call of a route.
type request struct {
	method string
	route  []string // the segments after /v1, unescaped
	probe  bool     // the route is not under /v1
	query  url.Values
	header http.Header
	effect effect

	// json is encoded as the body. body instead returns bytes from their start, once for each attempt.
	json any
	body func() io.Reader

	// wait is how long the server may hold the request, on top of the client's timeout.
	// An unbounded request has no timeout.
	wait      time.Duration
	unbounded bool
}

func get(route ...string) request {
	return request{method: http.MethodGet, route: route, effect: onlyReads}
}

// post sends body as JSON, unless it is nil.
func post(effect effect, body any, route ...string) request {
	return request{method: http.MethodPost, route: route, effect: effect, json: body}
}

// remove does not act once: sent again, it would delete a successor of the same name.
func remove(route ...string) request {
	return request{method: http.MethodDelete, route: route, effect: actsEachTime}
}

// with adds a query parameter, unless its value is empty.
func (r request) with(name, value string) request {
	if value != "" {
		query := url.Values{name: {value}}
		maps.Copy(query, r.query)
		r.query = query
	}
	return r
}

// number spells a query parameter, which is empty for zero.
func number[N int | uint64](n N) string {
	switch {
	case n == 0:
		return ""
	case n < 0:
		return strconv.FormatInt(int64(n), 10)
	}
	return strconv.FormatUint(uint64(n), 10)
}

// sending gives the request a body that is not JSON.
func (r request) sending(mediaType string, body []byte) request {
	r.header = http.Header{"Content-Type": {mediaType}}
	r.body = func() io.Reader { return bytes.NewReader(body) }
	return r
}

// encoded returns the request with its JSON turned into a body, or says what is wrong with it.
func (r request) encoded() (request, error) {
	if slices.Contains(r.route, "") {
		return r, badRequest("a name cannot be empty")
	}
	if r.json == nil {
		return r, nil
	}
	body, err := json.Marshal(r.json)
	if err != nil {
		return r, badRequest("the request cannot be encoded: %w", err)
	}
	return r.sending("application/json", body), nil
}

// path keeps each segment one segment, whatever it holds.
func (r request) path() string {
	var path strings.Builder
	if !r.probe {
		path.WriteString("/v1")
	}
	for _, segment := range r.route {
		escaped := url.PathEscape(segment)
		if segment == "." || segment == ".." {
			escaped = strings.ReplaceAll(segment, ".", "%2E")
		}
		path.WriteString("/" + escaped)
	}
	return path.String()
}

func (c *Client) build(ctx context.Context, server string, r request) (*http.Request, error) {
	var body io.Reader
	if r.body != nil {
		body = r.body()
	}
	built, err := http.NewRequestWithContext(ctx, r.method, server+r.path(), body)
	if err != nil {
		return nil, err
	}
	built.URL.RawQuery = r.with("tenant", c.tenant).query.Encode()
	maps.Copy(built.Header, r.header)
	if c.authorization != "" {
		built.Header.Set("Authorization", c.authorization)
	}
	return built, nil
}

func validHeaderName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}

func validHeaderValue(value string) bool {
	return !strings.ContainsFunc(value, func(r rune) bool { return (r < ' ' && r != '\t') || r == 0x7f })
}
