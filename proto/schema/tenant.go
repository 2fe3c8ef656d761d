package schema

import "time"

// NewTenant asks for a tenant.
type NewTenant struct {
	Name string `json:"name"`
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
	Created   time.Time   `json:"created"`
	Keys      []AccessKey `json:"keys"` // oldest first
}

// AccessKey is one of a tenant's, without its secret.
type AccessKey struct {
	AccessKey string    `json:"access_key"`
	Created   time.Time `json:"created"`
}

// Tenants lists all but the default one, by name.
type Tenants struct {
	Tenants []Tenant `json:"tenants"`
}
