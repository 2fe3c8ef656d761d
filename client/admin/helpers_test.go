package admin

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func reply(json string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, json) }
}

func refuse(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"error":{"code":%q,"message":"no"}}`, code)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func breakOff(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", "10")
	fmt.Fprint(w, "{")
}

// unreachable returns a server whose handshake fails, so that no request is sent.
func unreachable(t *testing.T) string {
	return strings.Replace(serve(t, hangUp), "http:", "https:", 1)
}

func open(t *testing.T, servers ...string) *Client { return openWith(t, Config{Servers: servers}) }

func openWith(t *testing.T, config Config) *Client {
	t.Helper()
	c, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// wantOutcome checks that err matches want and no other outcome. A nil want is success.
func wantOutcome(t *testing.T, what string, err, want error) {
	t.Helper()
	for _, outcome := range []error{nil, ErrRefused, ErrUnavailable, ErrOutcomeUnknown} {
		if errors.Is(err, outcome) != errors.Is(outcome, want) {
			t.Errorf("%s: want %v, got the error %v, of code %q", what, want, err, ErrorCode(err))
			return
		}
	}
}
