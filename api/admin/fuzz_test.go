package admin

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto/schema"
)

// Whatever a client sends, the fault is never the server's, and a refusal is JSON.
func FuzzRequest(f *testing.F) {
	for i, rt := range routeTable {
		_, body := sample(rt)
		f.Add(uint8(i), "", "", body)
		f.Add(uint8(i), "tenant=$G&wait=false", "1", `{"max_age":"1h","subjects":["a.>"],"replicas":3}`)
	}
	f.Fuzz(func(t *testing.T, pick uint8, query, header, body string) {
		request, _ := sample(routeTable[int(pick)%len(routeTable)])
		method, path, _ := strings.Cut(request, " ")
		r := httptest.NewRequest(method, path, strings.NewReader(body))
		r.URL.RawQuery = query
		r.Header.Set("Nats-Expected-Last-Sequence", header)
		w := httptest.NewRecorder()
		newFake().handler(Probes|Operator).ServeHTTP(w, r)
		if w.Code < http.StatusBadRequest {
			return
		}
		var failure schema.Failure
		if err := json.Unmarshal(w.Body.Bytes(), &failure); err != nil || failure.Error == nil || w.Code == http.StatusInternalServerError {
			t.Errorf("%s gave %d %s", request, w.Code, w.Body)
		}
	})
}

// What decode accepts, it reads as encoding/json does.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"null", `{"name":"S","max_age":"1h","tags":["a"],"max_bytes":7}`, `{"name":"S","name":"T"}`, `{"tags":[[]]}`,
		`{"mirror":{},"sources":[null,{"stream":"A","transforms":[{"dest":"b"}]},{"transforms":null}]}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var ours, theirs schema.StreamPatch
		if decode(body, &ours) != nil || json.Unmarshal(body, &theirs) != nil {
			return
		}
		if !reflect.DeepEqual(ours, theirs) {
			t.Errorf("got %+v, want %+v", ours, theirs)
		}
	})
}
