package admin

import (
	"cmp"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"
)

func (f *fake) serve(t *testing.T, readTimeout time.Duration) *httptest.Server {
	server := httptest.NewUnstartedServer(f.handler(Operator))
	server.Config.ReadTimeout, server.Config.ReadHeaderTimeout = readTimeout, time.Minute
	server.Start()
	t.Cleanup(server.Close)
	return server
}

func exchange(server *httptest.Server, r *http.Request) (status int, body string, err error) {
	reply, err := server.Client().Do(r)
	if err != nil {
		return 0, "", err
	}
	defer reply.Body.Close()
	content, err := io.ReadAll(reply.Body)
	return reply.StatusCode, string(content), err
}

func TestBackup(t *testing.T) {
	f := newFake()
	f.assignment.Config.Name = `é";x=`
	w := f.ask("GET /v1/streams/"+url.PathEscape(f.assignment.Config.Name)+"/backup", "")
	_, parameters, err := mime.ParseMediaType(w.Header().Get("Content-Disposition"))
	if w.Body.String() != "archive" || err != nil || len(parameters) != 1 || parameters["filename"] != `é";x=.backup` {
		t.Errorf("got %s, %v, %v", w.Body, parameters, err)
	}
	wantHeader(t, f.ask("HEAD /v1/backup", ""), "Content-Type", archiveType)
	f.wantCalls(t, `Backup é";x=`)

	f.onBackup = func(context.Context, io.Writer) error { return errNoLeader }
	w = f.ask("GET /v1/backup", "")
	want(t, w, 503, refusal("unavailable"))
	wantHeader(t, w, "Content-Disposition", "")
}

func TestABackupThatFailsMidwayAbortsTheConnection(t *testing.T) {
	f := newFake()
	f.onBackup = func(_ context.Context, w io.Writer) error {
		_, err := w.Write(make([]byte, 64<<10))
		return cmp.Or(err, error(errNoLeader))
	}
	server := f.serve(t, 0)
	r, _ := http.NewRequest(http.MethodGet, server.URL+"/v1/backup", nil)
	if status, _, err := exchange(server, r); status != 200 || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %d, %v", status, err)
	}
}

// The timeout has passed before the handler starts, so nothing has to wait for it.
func TestArchivesOutlastTheReadTimeout(t *testing.T) {
	archive := strings.Repeat("x", 256<<10)
	f := newFake()
	f.onRestore = func(ctx context.Context, r io.Reader) error {
		got, err := io.ReadAll(r)
		if err == nil && string(got) != archive {
			err = errors.New("the archive is cut short")
		}
		return cmp.Or(err, ctx.Err())
	}
	f.onBackup = func(ctx context.Context, w io.Writer) error {
		_, err := io.WriteString(w, archive)
		return cmp.Or(err, ctx.Err())
	}
	server := f.serve(t, time.Nanosecond)
	server.Client().Transport.(*http.Transport).DisableKeepAlives = true

	r, _ := http.NewRequest(http.MethodPost, server.URL+"/v1/restore", strings.NewReader(archive))
	if status, body, err := exchange(server, r); status != 200 {
		t.Errorf("a restore gave %d %s, %v", status, body, err)
	}
	r, _ = http.NewRequest(http.MethodGet, server.URL+"/v1/backup", nil)
	if status, body, err := exchange(server, r); body != archive || err != nil {
		t.Errorf("a backup gave %d and %d bytes, %v", status, len(body), err)
	}
}
