package cli

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

// script gives each route's replies in order. The last one repeats. A reply is a
// handler, an error of the API, raw bytes, or else a value to send as JSON.
type script map[string][]any

// mock is a scripted server, and a user who runs commands against it.
type mock struct {
	t        *testing.T
	url      string
	ctx      context.Context
	terminal bool
	typed    string

	mu       sync.Mutex
	script   script
	requests []string // as "METHOD /path?query body"
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func newMock(t *testing.T, s script) *mock {
	m := &mock{t: t, ctx: t.Context(), script: s}
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Connection", "close") // or the transport would repeat a GET by itself
	switch reply := m.next(r).(type) {
	case func(http.ResponseWriter, *http.Request):
		reply(w, r)
	case *proto.Error:
		w.WriteHeader(http.StatusConflict)
		_ = json.NewEncoder(w).Encode(schema.Failure{Error: reply})
	case []byte:
		_, _ = w.Write(reply)
	default:
		_ = json.NewEncoder(w).Encode(reply)
	}
}

func (m *mock) next(r *http.Request) any {
	body, _ := io.ReadAll(r.Body)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = append(m.requests, r.Method+" "+r.URL.RequestURI()+" "+string(body))
	route := r.Method + " " + r.URL.Path
	replies := m.script[route]
	if len(replies) == 0 {
		return proto.Errorf(schema.CodeNotFound, "no route %s", route)
	}
	if len(replies) > 1 {
		m.script[route] = replies[1:]
	}
	return replies[0]
}

// changes returns the requests so far that were not reads.
func (m *mock) changes() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.requests), func(r string) bool { return strings.HasPrefix(r, "GET ") })
}

type result struct {
	stdout, stderr string
	err            error
}

// run takes a command line whose words have spaces between.
func (m *mock) run(line string) result {
	args := strings.Fields(line)
	at := 0
	if args[0] == cobra.ShellCompRequestCmd {
		at, args[len(args)-1] = 1, strings.TrimSuffix(args[len(args)-1], "<tab>")
	}
	root := &cobra.Command{Use: "flotilla", SilenceErrors: true, SilenceUsage: true}
	a := &app{isTerminal: func(any) bool { return m.terminal }, interval: time.Millisecond}
	a.addCommands(root)
	var stdout, stderr strings.Builder
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	root.SetIn(strings.NewReader(m.typed))
	root.SetArgs(slices.Insert(args, at, "--server", m.url))
	err := root.ExecuteContext(m.ctx)
	return result{stdout.String(), stderr.String(), err}
}

func (m *mock) succeeds(line string, printed ...string) result {
	m.t.Helper()
	r := m.run(line)
	for _, part := range append(printed, "") {
		if r.err != nil || !strings.Contains(r.stdout, part) {
			m.t.Fatalf("%s: want %q, got %q and error %v", line, part, r.stdout, r.err)
		}
	}
	return r
}

func (m *mock) fails(line, because string) result {
	m.t.Helper()
	r := m.run(line)
	if r.err == nil || !strings.Contains(r.err.Error(), because) {
		m.t.Fatalf("%s: want an error with %q, got %v", line, because, r.err)
	}
	return r
}
