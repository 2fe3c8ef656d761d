package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// HTTPClient returns one with the node's TLS. It keeps no idle connections, which would outlive the process that they lead to.
func (n *Node) HTTPClient() *http.Client {
	return &http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: n.TLS}}
}

// StatusError is an HTTP answer that is not a success.
type StatusError struct {
	Status int
	Code   string // of Flotilla's error, if the body is one
	Body   string
}

func (e *StatusError) Error() string { return fmt.Sprintf("status %d: %s", e.Status, e.Body) }

// HTTP is Call for a request with no body.
func (n *Node) HTTP(method, path string, reply any) error { return n.Call(method, path, nil, reply) }

// MustCall is Call, and fails on an error.
func (n *Node) MustCall(method, path string, request, reply any) {
	n.cluster.t.Helper()
	if err := n.Call(method, path, request, reply); err != nil {
		n.cluster.t.Fatalf("%v", err)
	}
}

// Call makes an HTTP request. Both bodies are JSON, except that a []byte is sent
// as it is, a *[]byte gets the answer as it is, and nil is none. Any status but
// 2xx is a *StatusError.
func (n *Node) Call(method, path string, request, reply any) error {
	body, err := n.exchange(method, path, request)
	if err != nil {
		return fmt.Errorf("%s %s on %s: %w", method, path, n.Name, err)
	}
	switch reply := reply.(type) {
	case nil:
		return nil
	case *[]byte:
		*reply = body
		return nil
	default:
		return json.Unmarshal(body, reply)
	}
}

func (n *Node) exchange(method, path string, content any) ([]byte, error) {
	request, err := newRequest(method, n.HTTPURL()+path, content)
	if err != nil {
		return nil, err
	}
	if n.APIKey != "" {
		request.Header.Set("X-Api-Key", n.APIKey)
	}
	response, err := n.HTTPClient().Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode/100 == 2 {
		return body, err
	}
	var refusal struct{ Error struct{ Code string } }
	_ = json.Unmarshal(body, &refusal) // any other body has no code
	return nil, &StatusError{Status: response.StatusCode, Code: refusal.Error.Code, Body: string(bytes.TrimSpace(body))}
}

func newRequest(method, url string, content any) (request *http.Request, err error) {
	if content == nil {
		return http.NewRequest(method, url, http.NoBody)
	}
	contentType := "application/octet-stream"
	body, raw := content.([]byte)
	if !raw {
		contentType = "application/json"
		if body, err = json.Marshal(content); err != nil {
			return nil, err
		}
	}
	if request, err = http.NewRequest(method, url, bytes.NewReader(body)); err == nil {
		request.Header.Set("Content-Type", contentType)
	}
	return request, err
}
