package admin

import (
	"cmp"
	"io"
	"mime"
	"net/http"
	"time"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/internal/httpguard"
	"github.com/flotillamq/flotilla/proto"
)

const archiveType = "application/octet-stream"

func backUpCluster(c *call) (*file, error) {
	return &file{mediaType: archiveType, name: "cluster.backup", write: func(w io.Writer) error {
		return c.session.BackUpCluster(c.ctx(), w)
	}}, nil
}

func backUpStream(c *call) (*file, error) {
	_, err := c.locate()
	return &file{mediaType: archiveType, name: c.stream + ".backup", write: func(w io.Writer) error {
		return c.tenant.Backup(c.ctx(), c.stream, w)
	}}, err
}

// restore gives each stream back to its own tenant, unless the request names one, or the
// client has only its own.
func restore(c *call) (*proto.Restored, error) {
	replicas, err := c.number("replicas", 0, 0, proto.MaxReplicas)
	only := c.query.Get("stream")
	if err := cmp.Or(err, checkName("stream", only)); err != nil {
		return nil, err
	}
	into := c.tenant.Restore
	if c.query.Get("tenant") == "" && c.session.May(rules.RestoreCluster) {
		into = c.session.RestoreCluster
	}
	body := &upload{body: c.r.Body, control: http.NewResponseController(c.w)}
	restored, err := into(c.ctx(), body, proto.RestoreOptions{Replicas: int(replicas), Only: only})
	if err != nil {
		return nil, err
	}
	restored.Streams = orEmpty(restored.Streams)
	return restored, nil
}

// upload trades the server's timeout for a whole request for one on each read.
type upload struct {
	body    io.Reader
	control *http.ResponseController
	ended   bool
}

func (u *upload) Read(p []byte) (int, error) {
	if u.ended {
		return 0, io.EOF
	}
	_ = u.control.SetReadDeadline(time.Now().Add(maxStall)) // not every writer has deadlines
	n, err := u.body.Read(p)
	if u.ended = err == io.EOF; u.ended {
		// The server now reads to learn if the client goes, and a timeout would cancel the request.
		_ = u.control.SetReadDeadline(time.Time{})
	}
	return n, err
}

// file is a reply that is not JSON.
type file struct {
	mediaType string
	name      string // to save it under; without one it is shown
	write     func(io.Writer) error
}

func textFile(mediaType, text string) *file {
	return &file{mediaType: mediaType, write: func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}}
}

// download is safe from the read timeout, which the server lifts for a request
// without a body.
type download func(*call) (*file, error)

func (d download) serve(c *call) {
	f, err := d(c)
	if err != nil {
		refuse(c.w, err)
		return
	}
	out := &fileWriter{file: f, w: c.w}
	if c.r.Method != http.MethodHead {
		err = f.write(out)
	}
	switch {
	case err == nil:
		out.start()
	case !out.started:
		refuse(c.w, err)
	default:
		panic(http.ErrAbortHandler) // the only way left to say that the file is incomplete
	}
}

// fileWriter holds the headers back until the first byte, so that a refusal can
// still be JSON.
type fileWriter struct {
	*file
	w       http.ResponseWriter
	started bool
}

func (f *fileWriter) start() {
	if f.started {
		return
	}
	f.started = true
	f.w.Header().Set("Content-Type", f.mediaType)
	if f.name != "" {
		f.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": f.name}))
	}
}

func (f *fileWriter) Write(p []byte) (int, error) {
	f.start()
	httpguard.LimitStall(f.w, maxStall)
	return f.w.Write(p)
}
