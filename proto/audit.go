package proto

import "time"

// Action is something that a client may or may not do. The names are in audit records, and permanent.
type Action string

// AuditRecord says who did what, and when. It never holds a body or a secret.
type AuditRecord struct {
	Seq  uint64    `json:"seq,omitempty"` // set when it is read
	Time time.Time `json:"time"`
	Node string    `json:"node"`
	// Tenant is the one that was acted on. It is empty for the cluster, and for a login of nobody's.
	Tenant string `json:"tenant,omitempty"`
	// Actor is a credential of ActorTenant, or empty for a guest. The cluster's own acts have no Door.
	Actor       string `json:"actor,omitempty"`
	ActorTenant string `json:"actor_tenant,omitempty"`
	Door        Door   `json:"door,omitempty"`
	Remote      string `json:"remote,omitempty"`
	Action      Action `json:"action"`
	Target      string `json:"target,omitempty"`
	// Outcome is "ok", or the code of the error.
	Outcome string `json:"outcome"`
	// Count is set if the record stands for more than one act.
	Count uint64 `json:"count,omitempty"`
}

// AuditQuery selects records.
type AuditQuery struct {
	Tenant string    // empty for all that the caller may see
	From   uint64    // a sequence
	Since  time.Time // counts only without From
	Limit  int
}

// AuditPage is a run of records, oldest first.
type AuditPage struct {
	Records []AuditRecord `json:"records"`
	// Next is the From that goes on after them, and More says that it has something now.
	Next uint64 `json:"next"`
	More bool   `json:"more"`
}
