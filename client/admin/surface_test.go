package admin

import (
	"context"
	"encoding"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/flotillamq/flotilla/proto"
)

// documentedRoutes returns those under /v1 but the WebSocket. The server's tests
// hold its own to the same document.
func documentedRoutes(t *testing.T) (patterns []string) {
	var document struct{ Paths map[string]map[string]any }
	text, err := os.ReadFile("../../api/admin/openapi.yaml")
	if err == nil {
		err = yaml.Unmarshal(text, &document)
	}
	for route, item := range document.Paths {
		for method := range item {
			if method != "parameters" && strings.HasPrefix(route, "/v1/") && route != "/v1/live" {
				patterns = append(patterns, strings.ToUpper(method)+" "+route)
			}
		}
	}
	if len(patterns) == 0 {
		t.Fatalf("the document has no routes: %v", err)
	}
	return patterns
}

func TestEveryRouteHasAMethod(t *testing.T) {
	var called sync.Map
	routes, mux := append(documentedRoutes(t), "GET /readyz"), http.NewServeMux()
	for _, pattern := range routes {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			called.Store(pattern, true)
			fmt.Fprint(w, "{}")
		})
	}
	mux.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s %v is no route", r.Method, r.URL) })
	for _, method := range reflect.ValueOf(open(t, serve(t, mux.ServeHTTP))).Methods() {
		var args []reflect.Value
		for parameter := range method.Type().Ins() {
			args = append(args, sampleOf(t, parameter))
		}
		for _, result := range method.Call(args) {
			if download, ok := result.Interface().(io.Closer); ok {
				download.Close()
			}
		}
	}
	for _, pattern := range routes {
		if _, ok := called.Load(pattern); !ok {
			t.Errorf("no method calls %s", pattern)
		}
	}
}

func sampleOf(t *testing.T, parameter reflect.Type) reflect.Value {
	switch {
	case parameter == reflect.TypeFor[context.Context]():
		return reflect.ValueOf(t.Context())
	case parameter == reflect.TypeFor[io.ReaderAt]():
		return reflect.ValueOf(strings.NewReader("x"))
	case parameter.Kind() == reflect.String:
		return reflect.ValueOf("x").Convert(parameter)
	}
	return reflect.Zero(parameter)
}

// All that a signature reaches is permanent. So it must have a name here, and must not be
// a type that the engine would one day want to change.
func TestTheAPIReachesOnlyTypesThatItNames(t *testing.T) {
	var source []byte
	files, _ := filepath.Glob("*.go")
	for _, file := range files {
		text, _ := os.ReadFile(file) // without it, its aliases are reported missing
		source = append(source, text...)
	}
	reached := map[reflect.Type]bool{}
	for method := range reflect.TypeFor[*Client]().Methods() {
		reach(method.Type, reached)
	}
	for found := range reached {
		if !strings.Contains(found.PkgPath(), "flotilla/proto") {
			continue
		}
		if !regexp.MustCompile(`\b[A-Z]\w* += ` + regexp.QuoteMeta(found.String()) + `\b`).Match(source) {
			t.Errorf("%v has no alias", found)
		}
		if path.Base(found.PkgPath()) != "schema" && (found.Kind() != reflect.String || reflect.PointerTo(found).NumMethod() > 0) {
			t.Errorf("%v is the engine's, and more than a word", found)
		}
	}
}

func reach(t reflect.Type, reached map[reflect.Type]bool) {
	if reached[t] {
		return
	}
	reached[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		reach(t.Elem(), reached)
	case reflect.Func:
		for _, part := range slices.AppendSeq(slices.Collect(t.Ins()), t.Outs()) {
			reach(part, reached)
		}
	case reflect.Struct:
		for field := range t.Fields() {
			if field.IsExported() {
				reach(field.Type, reached)
			}
		}
	}
}

// The server answers some routes with the engine's types, of which this package has copies.
func TestCopiedTypesHaveTheServersFields(t *testing.T) {
	for _, pair := range [][2]any{
		{Cluster{}, proto.ClusterInfo{}}, {Stats{}, proto.ClusterStats{}}, {Finding{}, proto.Finding{}}, {Move{}, proto.Move{}},
		{PlacementPlan{}, proto.PlacementPlan{}}, {Verification{}, proto.Verification{}},
		{Restored{}, proto.Restored{}}, {ImportState{}, proto.ImportState{}},
		{AuditPage{}, proto.AuditPage{}}, {UsageReport{}, proto.UsageReport{}},
	} {
		if ours, theirs := shapeOf(reflect.TypeOf(pair[0])), shapeOf(reflect.TypeOf(pair[1])); ours != theirs {
			t.Errorf("%T is\n%s\nbut %T is\n%s", pair[0], ours, pair[1], theirs)
		}
	}
}

func shapeOf(t reflect.Type) string {
	if t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return "string"
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		return t.Kind().String() + " " + shapeOf(t.Elem())
	case reflect.Struct:
		var fields []string
		for field := range t.Fields() {
			fields = append(fields, field.Tag.Get("json")+" "+shapeOf(field.Type))
		}
		slices.Sort(fields)
		return "{" + strings.Join(fields, "; ") + "}"
	}
	return t.Kind().String()
}
