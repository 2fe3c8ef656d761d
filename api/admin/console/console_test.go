package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
)

func ask(method, target string, headers ...string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	Serve(w, r)
	return w
}

func TestEveryFileIsServedWithItsTypeAndItsOwnTag(t *testing.T) {
	tagged := map[string]string{}
	err := fs.WalkDir(static, "static", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(name, ".d.ts") {
			return err
		}
		content, err := static.ReadFile(name)
		target := strings.Replace(name, "static/", filePrefix, 1)
		if name == "static/index.html" {
			target = "/"
		}
		w := ask("GET", target, "Sec-Fetch-Site", "cross-site")
		if w.Code != http.StatusOK || w.Body.String() != string(content) {
			t.Errorf("%s: got %d %.100q", target, w.Code, w.Body)
		}
		for header, want := range map[string]string{
			"Content-Type": mediaTypes[path.Ext(name)], "Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-cache",
		} {
			if got := w.Header().Get(header); got != want {
				t.Errorf("%s: %s is %q, want %q", target, header, got, want)
			}
		}
		tag := w.Header().Get("ETag")
		if other, taken := tagged[tag]; taken {
			t.Errorf("%s has the tag of %s", target, other)
		}
		tagged[tag] = target
		for sent, want := range map[string]int{tag: http.StatusNotModified, `"of another release"`: http.StatusOK} {
			if got := ask("GET", target, "If-None-Match", sent).Code; got != want {
				t.Errorf("%s with the tag %s: got %d, want %d", target, sent, got, want)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestOtherRequests(t *testing.T) {
	for request, want := range map[string]int{
		"HEAD /": 200, "POST /": 405, "GET /index.html": 302, "GET /console": 302, "GET /console/": 302, "GET /console/index.html": 302,
		"GET /console/missing.js": 404, "GET /console/../console.go": 404, "GET /console/../static/index.html": 404,
	} {
		method, target, _ := strings.Cut(request, " ")
		w := ask(method, target)
		if location := w.Header().Get("Location"); w.Code != want || (want == 302) != (location == "/") {
			t.Errorf("%s: got %d to %q, want %d", request, w.Code, location, want)
		}
	}
	for target, want := range map[string]bool{"/": true, "/console": true, "/console/a/b.js": true, "/consoles": false, "/queues": false, "/v1/": false} {
		if Serves(httptest.NewRequest("GET", target, nil)) != want {
			t.Errorf("Serves(%s) is not %v", target, want)
		}
	}
}
