package admin

import (
	"context"
	"io"
	"math"
	"net/http"
	"time"
)

// RestoreOptions adapt an archive to the cluster.
type RestoreOptions struct {
	// Replicas, if set, is every stream's. Otherwise each keeps its own, or gets as many as
	// the cluster has nodes for.
	Replicas int
	// Stream, if set, refuses an archive that holds anything but this one stream.
	Stream string
}

// Restored is what a restore has put back.
type Restored struct {
	Streams   []RestoredStream   `json:"streams"`
	Exchanges []RestoredExchange `json:"exchanges,omitempty"`
	Tenants   []RestoredTenant   `json:"tenants,omitempty"`
}

// RestoredTenant is one tenant of an archive. One that existed keeps its own keys instead.
type RestoredTenant struct {
	Name      string `json:"name"`
	AccountID string `json:"account_id"`
	Keys      int    `json:"keys"`
}

// RestoredStream is one stream of an archive.
type RestoredStream struct {
	Tenant    string `json:"tenant"`
	Name      string `json:"name"`
	Replicas  int    `json:"replicas"`
	Messages  uint64 `json:"messages"`
	Consumers int    `json:"consumers"`
}

// RestoredExchange is one exchange of an archive.
type RestoredExchange struct {
	Tenant   string `json:"tenant"`
	Name     string `json:"name"`
	Type     string `json:"type"`
	Bindings int    `json:"bindings"`
}

// BackupCluster returns an archive of every tenant, which the caller must close. It lasts
// as long as reading that takes, and is whole only if reading ends with io.EOF. It holds
// the tenants' secret keys, in the clear unless the node has an encryption key.
func (c *Client) BackupCluster(ctx context.Context) (io.ReadCloser, error) {
	return c.download(ctx, get("backup"))
}

// BackupStream is BackupCluster for one stream and its consumers.
func (c *Client) BackupStream(ctx context.Context, name string) (io.ReadCloser, error) {
	return c.download(ctx, get("streams", name, "backup"))
}

// Restore puts an archive, such as an *os.File, into the cluster, and lasts as long as that
// takes. It never overwrites: if one of the streams exists, the whole archive is refused.
// Streams return to their own tenants, unless the client's Config names one.
func (c *Client) Restore(ctx context.Context, archive io.ReaderAt, options RestoreOptions) (Restored, error) {
	r := post(actsEachTime, nil, "restore").with("replicas", number(options.Replicas)).with("stream", options.Stream)
	r.header, r.unbounded = http.Header{"Content-Type": {"application/octet-stream"}}, true
	r.body = func() io.Reader { return io.NewSectionReader(archive, 0, math.MaxInt64) }
	return call[Restored](ctx, c, r)
}

// ImportStep is one step in copying a stream from another system.
type ImportStep struct {
	// Body is what "flotilla import" of the cluster's own release makes. Its format is not
	// public, and may change in any release.
	Body []byte
	// Wait is how long the step may take, on top of the client's timeout.
	Wait time.Duration
}

// ImportState is the copy of a stream after an ImportStep.
type ImportState struct {
	Stage    string `json:"stage"` // "absent", "foreign", "closed" or "open"
	Replicas int    `json:"replicas"`
	Messages uint64 `json:"messages"`
	LastSeq  uint64 `json:"last_seq"`
}

// Import takes one step. Any step may be repeated.
func (c *Client) Import(ctx context.Context, step ImportStep) (ImportState, error) {
	r := post(actsOnce, nil, "import").sending("application/cbor", step.Body)
	r.wait = step.Wait
	return call[ImportState](ctx, c, r)
}
