package admin

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func (f *fake) Profile(ctx context.Context, name string, take func(context.Context) error) error {
	_ = f.note("Profile", name)
	return take(ctx)
}

func TestProfiles(t *testing.T) {
	const gzipped = "\x1f\x8b"
	for request, start := range map[string]string{
		"heap": gzipped, "allocs": gzipped, "goroutine?debug=2": "goroutine ", "profile?seconds=1": gzipped, "trace": "go 1.",
	} {
		t.Run(request, func(t *testing.T) {
			t.Parallel()
			f := newFake()
			if w := f.ask("GET "+profilePrefix+request, ""); w.Code != 200 || !strings.HasPrefix(w.Body.String(), start) {
				t.Errorf("got %d %.100q", w.Code, w.Body)
			}
			name, _, _ := strings.Cut(request, "?")
			f.wantCalls(t, "Profile "+name)
		})
	}
}

func TestRefusedProfiles(t *testing.T) {
	f := newFake()
	want(t, f.ask("GET /debug/pprof/cmdline", ""), 404, "only allocs, goroutine, heap")
	want(t, f.ask("GET /debug/vars", ""), 404)
	want(t, f.ask("GET /debug/pprof/profile?seconds=121", ""), 400, "from 1 to 120")
	want(t, f.ask("GET /debug/pprof/heap?seconds=1", ""), 400, "snapshot")
	want(t, f.ask("GET /debug/pprof/trace?debug=1", ""), 400, "as text")
	f.wantCalls(t)

	if pprof.StartCPUProfile(io.Discard) == nil {
		defer pprof.StopCPUProfile()
	}
	want(t, f.ask("GET /debug/pprof/profile", ""), 503, refusal(proto.CodeBusy))
	if _, pattern := http.DefaultServeMux.Handler(httptest.NewRequest("GET", profilePrefix, nil)); pattern != "" {
		t.Errorf("the default mux serves %s", pattern)
	}
}
