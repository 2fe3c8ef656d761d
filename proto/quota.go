package proto

// TenantLimits are a tenant's quotas and rate limits, over all nodes. Zero is no limit.
type TenantLimits struct {
	// StorageBytes bounds the messages in its streams and queues, counting one replica of each.
	StorageBytes uint64 `json:"storage_bytes,omitempty"`
	Streams      uint64 `json:"streams,omitempty"` // with queues
	Consumers    uint64 `json:"consumers,omitempty"`
	Exchanges    uint64 `json:"exchanges,omitempty"`
	Bindings     uint64 `json:"bindings,omitempty"`
	Connections  uint64 `json:"connections,omitempty"`

	Rates           Traffic `json:"rates,omitzero"`            // each second
	ConnectionRates Traffic `json:"connection_rates,omitzero"` // the same, of each connection
}

// Traffic is an amount of messages. Their bytes are those of header and body.
type Traffic struct {
	MessagesIn  uint64 `json:"messages_in,omitempty"`
	BytesIn     uint64 `json:"bytes_in,omitempty"`
	MessagesOut uint64 `json:"messages_out,omitempty"`
	BytesOut    uint64 `json:"bytes_out,omitempty"`
}

// TenantChange sets those of a tenant's settings that are not nil.
type TenantChange struct {
	Suspended *bool         `json:"suspended,omitempty"`
	AuditData *bool         `json:"audit_data,omitempty"`
	Limits    *TenantLimits `json:"limits,omitempty"`
	// Were, if set, refuses the change with CodeConflict unless the tenant still has those limits.
	Were *TenantLimits `json:"were,omitempty"`
}

// OverQuota is the error for a request that would take a tenant past one of its limits.
func OverQuota(what string, limit uint64) *Error {
	return Errorf(CodeOverQuota, "the tenant has reached its quota of %d %s", limit, what)
}
