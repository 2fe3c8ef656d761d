package admin

import (
	"context"
	"time"
)

// AuditOptions select records.
type AuditOptions struct {
	From  uint64    // the least sequence
	Since time.Time // counts only without From
	Limit int       // the default is 100, and the most 1,000
}

// AuditPage is a run of records, oldest first.
type AuditPage struct {
	Records []AuditRecord `json:"records"`
	// Next is the From that goes on after them, and More says that it has something now.
	Next uint64 `json:"next"`
	More bool   `json:"more"`
}

// AuditRecord says who did what, and when.
type AuditRecord struct {
	Seq  uint64    `json:"seq,omitempty"`
	Time time.Time `json:"time"`
	Node string    `json:"node"`
	// Tenant is the one that was acted on. It is empty for the cluster, and for a login of nobody's.
	Tenant string `json:"tenant,omitempty"`
	// Actor is a credential of ActorTenant. It is empty for a guest, and a tenant is not shown another's.
	Actor       string `json:"actor,omitempty"`
	ActorTenant string `json:"actor_tenant,omitempty"`
	Door        string `json:"door,omitempty"` // such as "nats"; empty for the cluster's own acts
	Remote      string `json:"remote,omitempty"`
	Action      string `json:"action"` // such as "stream.delete"
	Target      string `json:"target,omitempty"`
	Outcome     string `json:"outcome"`         // "ok", or the code of the error
	Count       uint64 `json:"count,omitempty"` // set if the record stands for more than one act
}

// Audit reads a page of the audit log: of the tenant in the client's Config, or else all
// that its credentials may see.
func (c *Client) Audit(ctx context.Context, options AuditOptions) (AuditPage, error) {
	r := get("audit").with("from", number(options.From)).with("limit", number(options.Limit))
	if !options.Since.IsZero() {
		r = r.with("since", options.Since.UTC().Format(time.RFC3339Nano))
	}
	return call[AuditPage](ctx, c, r)
}
