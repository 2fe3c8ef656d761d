package client

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func refuse(status int, code proto.Code) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"error":{"code":%q,"message":"no"}}`, code)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func open(t *testing.T, timeout time.Duration, servers ...string) *Client {
	c, err := New(strings.Join(servers, ","), "", timeout)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func TestTheNextServerIsTriedOnlyWhenThatCannotActTwice(t *testing.T) {
	for name, c := range map[string]struct {
		first            string
		once, repeatable bool // whether such a request reaches the second server
	}{
		// The handshake fails, so the request is never sent.
		"no connection": {strings.Replace(serve(t, hangUp), "http:", "https:", 1), true, true},
		"unavailable":   {serve(t, refuse(503, proto.CodeUnavailable)), true, true},
		"hangs up":      {serve(t, hangUp), false, true},
		"unknown":       {serve(t, refuse(504, proto.CodeOutcomeUnknown)), false, true},
		"proxy":         {serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(502) }), false, true},
		"half a reply": {serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "10")
			fmt.Fprint(w, "{")
		}), false, true},
		"refuses": {serve(t, refuse(409, proto.CodeUnsafe)), false, false},
	} {
		for repeatable, want := range map[bool]bool{false: c.once, true: c.repeatable} {
			var reached atomic.Bool
			second := serve(t, func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				reached.Store(string(body) == `"body"`)
				fmt.Fprint(w, "{}")
			})
			request := Post("body", "x")
			request.Repeatable = repeatable
			_, err := open(t, time.Minute, c.first, second).Do(t.Context(), request, nil)
			if reached.Load() != want || (err == nil) != want {
				t.Errorf("%s, repeatable %v: reached the second server: %v; error: %v", name, repeatable, reached.Load(), err)
			}
		}
	}
}

func TestTheServerThatAnsweredIsAskedFirst(t *testing.T) {
	var asked atomic.Int32
	c := open(t, time.Minute,
		serve(t, func(w http.ResponseWriter, r *http.Request) { asked.Add(1); hangUp(w, r) }),
		serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") }))
	for range 3 {
		if _, err := c.Do(t.Context(), Get("x"), nil); err != nil {
			t.Fatal(err)
		}
	}
	if asked.Load() != 1 {
		t.Errorf("the broken server was asked %d times", asked.Load())
	}
}

func TestASilentServerTimesOut(t *testing.T) {
	silent := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	_, err := open(t, 20*time.Millisecond, silent).Do(t.Context(), Get("x"), nil)
	if !Transient(err) || BrokeOff(err) || !strings.Contains(err.Error(), "timed out after 20ms") {
		t.Errorf("got %v", err)
	}
}

func TestTheWrongPortIsExplained(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(conn, "INFO {}\r\n")
			conn.Close()
		}
	})
	if _, err := open(t, time.Minute, server).Do(t.Context(), Get("x"), nil); !strings.Contains(fmt.Sprint(err), "the NATS port") {
		t.Errorf("got %v", err)
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("followed") })
	server := serve(t, http.RedirectHandler(other, http.StatusTemporaryRedirect).ServeHTTP)
	if _, err := open(t, time.Minute, server).Do(t.Context(), Get("x"), nil); err == nil {
		t.Error("no error")
	}
}

func TestNamesReachTheServerUnchanged(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/v1/streams/{name}", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "[%q,%q]", r.PathValue("name"), r.URL.Query().Get("tenant"))
	})
	c, err := New(serve(t, mux.ServeHTTP)+"/", "a&b", time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	for _, name := range []string{"a/purge", "a?b#c", "50%", ".", "..", "é >"} {
		var got [2]string
		if _, err := c.Do(t.Context(), Get("streams", name), &got); err != nil || got != [2]string{name, "a&b"} {
			t.Errorf("%q arrived as %q: %v", name, got, err)
		}
	}
}

func TestParseServer(t *testing.T) {
	for text, want := range map[string]string{
		"a:9090": "http://a:9090", "https://a/": "https://a", "[::1]:1": "http://[::1]:1", "http://a/prefix": "http://a/prefix",
		"": "", "nats://a:4222": "", ":9090": "", "http://a?x": "", "http://user:secret@a": "",
	} {
		got, err := parseServer(text)
		if got != want || (err == nil) != (want != "") || strings.Contains(fmt.Sprint(err), "secret") {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}
