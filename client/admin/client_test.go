package admin

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

func TestParseServer(t *testing.T) {
	for text, want := range map[string]string{
		"a:9090": "http://a:9090", "https://a/": "https://a", "[::1]:1": "http://[::1]:1", "http://a/prefix": "http://a/prefix",
		"": "", "nats://a:4222": "", ":9090": "", "http://a?x": "", "http://user:secret@a": "",
	} {
		got, err := parseServer(text, false)
		if got != want || (err == nil) != (want != "") || strings.Contains(fmt.Sprint(err), "secret") {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestABadConfigIsRefused(t *testing.T) {
	servers := []string{"127.0.0.1:9090"}
	for want, config := range map[string]Config{
		"no server": {}, "timeout": {Servers: servers, Timeout: -1}, "control character": {Servers: servers, Token: "secret\n"},
		"either": {Servers: servers, Token: "secret", User: "al", Password: "secret"}, "together": {Servers: servers, Password: "secret"},
		"colon":        {Servers: servers, User: "al:secret", Password: "secret"},
		"in the clear": {Servers: []string{"HTTPS://127.0.0.1:1", "127.0.0.1:2"}, Token: "secret"},
	} {
		_, err := New(config)
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "secret") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestTheKeyGoesOnlyToAServerThatIsTrusted(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"id":%q}`, r.Header.Get("Authorization"))
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	config := Config{Servers: []string{server.Listener.Addr().String()}, Token: "key", TLS: &tls.Config{RootCAs: x509.NewCertPool()}}
	if _, err := openWith(t, config).Cluster(t.Context()); ErrorCode(err) != CodeUnreachable {
		t.Errorf("with no authority: %v", err)
	}
	config.TLS.RootCAs.AddCert(server.Certificate())
	if got, err := openWith(t, config).Cluster(t.Context()); err != nil || got.ID != "Bearer key" {
		t.Errorf("the server got the key %q: %v", got.ID, err)
	}
}

func TestNamesReachTheServerUnchanged(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/v1/streams/{name}", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"name":%q,"leader":%q}`, r.PathValue("name"), r.URL.Query().Get("tenant"))
	})
	c := openWith(t, Config{Servers: []string{serve(t, mux.ServeHTTP) + "/"}, Tenant: "a&b"})
	for _, name := range []string{"a/purge", "a?b#c", "50%", ".", "..", "é >"} {
		if got, err := c.Stream(t.Context(), name); err != nil || got.Name != name || got.Leader != "a&b" {
			t.Errorf("%q arrived as %q, for %q: %v", name, got.Name, got.Leader, err)
		}
	}
}

func TestWhatHTTPCannotCarryReachesNoServer(t *testing.T) {
	c := open(t, serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("got %v", r.URL) }))
	publish := func(options PublishOptions) error { return errorOf(c.Publish(t.Context(), "a", nil, options)) }
	for name, err := range map[string]error{
		"an empty name":  c.DeleteConsumer(t.Context(), "S", ""),
		"a header name":  publish(PublishOptions{Headers: map[string][]string{"a b": {"v"}}}),
		"a header value": publish(PublishOptions{Headers: map[string][]string{"a": {"v\r\nb: w"}}}),
		"a padded ID":    publish(PublishOptions{ID: "7 "}),
	} {
		wantOutcome(t, name, err, ErrRefused)
	}
}

func TestAMessagesHeadersAreNotTheRequests(t *testing.T) {
	c := open(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		got := []string{r.Header.Get("Cookie"), r.Header.Get("Flotilla-Header-Cookie"), r.Header.Get("Nats-TTL"), r.Header.Get("Nats-Msg-Id")}
		if !slices.Equal(got, []string{"", "c", "1s", "7"}) {
			t.Errorf("sent %q", r.Header)
		}
		fmt.Fprint(w, "{}")
	}))
	options := PublishOptions{ID: "7", Headers: map[string][]string{"Cookie": {"c"}, "nats-ttl": {"1s"}}}
	wantOutcome(t, "publish", errorOf(c.Publish(t.Context(), "a", nil, options)), nil)
}

func TestTheHookGetsOnlyTheReplyThatCounts(t *testing.T) {
	busy := serve(t, refuse(503, "busy"))
	for want, second := range map[string]http.HandlerFunc{
		`{"from_a_later_release":1}`:                 reply(`{"from_a_later_release":1}`),
		`{"error":{"code":"unsafe","message":"no"}}`: refuse(409, "unsafe"),
	} {
		var got []string
		ctx := WithReplyHook(context.Background(), func(reply []byte) { got = append(got, string(reply)) })
		if _, err := open(t, busy, serve(t, second)).Cluster(ctx); !slices.Equal(got, []string{want}) {
			t.Errorf("the hook got %q, and the call %v", got, err)
		}
	}
}
