// Package console serves the web console, whose files are in the binary. The console is a
// client of the operations API like any other.
//
// Invariants:
//   - The files are the same for everyone and say nothing of the cluster. So they need no
//     login, and a link from any site opens them.
//   - The page can load and reach nothing but its own origin, cannot be framed, and cannot
//     turn a string into markup or code.
//   - A browser asks before it uses a copy, so no page mixes the files of two releases.
//
// It is not for import outside Flotilla, and may change in any release.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/internal/httpguard"
)

const (
	filePrefix = "/console/"
	// melonPath is where MelonMQ has its console, and where the queue HTTP API redirects to.
	melonPath = "/index.html"

	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

//go:embed static
var static embed.FS

// mediaTypes stands in for the system's table, which may call a script plain text. A file of
// any other kind is not served.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Serves reports whether a request's path is the console's.
func Serves(r *http.Request) bool {
	return r.URL.Path == "/" || r.URL.Path == melonPath || strings.HasPrefix(r.URL.Path+"/", filePrefix)
}

// Serve answers a request for which Serves is true.
func Serve(w http.ResponseWriter, r *http.Request) {
	httpguard.SetHeaders(w.Header())
	switch name := strings.TrimPrefix(r.URL.Path, filePrefix); {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "the console's files can only be read", http.StatusMethodNotAllowed)
	case name == "/":
		serveFile(w, r, "index.html")
	case name == "" || name == "index.html" || path.IsAbs(name): // the page has one address
		http.Redirect(w, r, "/", http.StatusFound)
	default:
		serveFile(w, r, name)
	}
}

func serveFile(w http.ResponseWriter, r *http.Request, name string) {
	content, err := static.ReadFile("static/" + name) // which refuses a path with ".."
	mediaType := mediaTypes[path.Ext(name)]
	if err != nil || mediaType == "" {
		http.Error(w, "the console has no such file", http.StatusNotFound)
		return
	}
	header := w.Header()
	header.Set("Content-Type", mediaType)
	header.Set("Content-Security-Policy", policy)
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%.16x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
