package schema

import (
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// NewTenant asks for a tenant.
type NewTenant struct {
	Name   string `json:"name"`
	Limits Limits `json:"limits,omitzero"`
}

// Limits are a tenant's quotas and rate limits, over all nodes. Zero is no limit.
type Limits struct {
	StorageBytes uint64 `json:"storage_bytes,omitempty"` // of one replica of each stream and queue
	Streams      uint64 `json:"streams,omitempty"`       // with queues
	Consumers    uint64 `json:"consumers,omitempty"`
	Exchanges    uint64 `json:"exchanges,omitempty"`
	Bindings     uint64 `json:"bindings,omitempty"`
	Connections  uint64 `json:"connections,omitempty"`

	Rates           Rates `json:"rates,omitzero"`
	ConnectionRates Rates `json:"connection_rates,omitzero"` // of each connection
}

// Rates are amounts of traffic each second. A message's bytes are those of its header and body.
type Rates struct {
	MessagesIn  uint64 `json:"messages_in,omitempty"`
	BytesIn     uint64 `json:"bytes_in,omitempty"`
	MessagesOut uint64 `json:"messages_out,omitempty"`
	BytesOut    uint64 `json:"bytes_out,omitempty"`
}

// TenantPatch changes those of a tenant's settings that are not nil.
type TenantPatch struct {
	AuditData *bool        `json:"audit_data,omitempty"`
	Limits    *LimitsPatch `json:"limits,omitempty"`
}

// LimitsPatch changes those of a tenant's limits that are not nil. Zero lifts one.
type LimitsPatch struct {
	StorageBytes *uint64 `json:"storage_bytes,omitempty"`
	Streams      *uint64 `json:"streams,omitempty"`
	Consumers    *uint64 `json:"consumers,omitempty"`
	Exchanges    *uint64 `json:"exchanges,omitempty"`
	Bindings     *uint64 `json:"bindings,omitempty"`
	Connections  *uint64 `json:"connections,omitempty"`

	Rates           RatesPatch `json:"rates,omitzero"`
	ConnectionRates RatesPatch `json:"connection_rates,omitzero"`
}

// RatesPatch is part of a LimitsPatch.
type RatesPatch struct {
	MessagesIn  *uint64 `json:"messages_in,omitempty"`
	BytesIn     *uint64 `json:"bytes_in,omitempty"`
	MessagesOut *uint64 `json:"messages_out,omitempty"`
	BytesOut    *uint64 `json:"bytes_out,omitempty"`
}

// NewAccessKey asks for one. Without a role, it is an operator's.
type NewAccessKey struct {
	Role string `json:"role,omitempty"`
}

// Credentials are a new access key of the tenant Name. No other reply has SecretKey.
type Credentials struct {
	Name      string `json:"name"`
	AccountID string `json:"account_id"`
	AccessKey string `json:"access_key"`
	SecretKey string `json:"secret_key"`
}

// Tenant owns streams, queues and exchanges that no other can reach.
type Tenant struct {
	Name      string      `json:"name"`
	AccountID string      `json:"account_id"` // the 12 digits in its SQS queues' URLs and ARNs
	Created   time.Time   `json:"created,omitzero"`
	Keys      []AccessKey `json:"keys"` // oldest first, and shown only to an admin

	Suspended bool   `json:"suspended"`
	AuditData bool   `json:"audit_data"` // the audit log records its publishes and reads too
	Limits    Limits `json:"limits"`
}

// AccessKey is one of a tenant's, without its secret.
type AccessKey struct {
	AccessKey string    `json:"access_key"`
	Role      string    `json:"role"`
	Created   time.Time `json:"created"`
}

// Tenants lists all but the default one, by name.
type Tenants struct {
	Tenants []Tenant `json:"tenants"`
	Total   int      `json:"total"` // on all pages
}

// TenantUsage is what one tenant has used, from the start of one day to the end of another.
type TenantUsage struct {
	proto.TenantUsage
	From proto.Day `json:"from"`
	To   proto.Day `json:"to"`
	// SilentNodes did not answer, so their last seconds of traffic outside streams may be missing.
	SilentNodes []string `json:"silent_nodes,omitempty"`
}
