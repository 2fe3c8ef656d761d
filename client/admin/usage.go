package admin

import (
	"context"
	"io"
)

// UsageOptions choose the first and the last day, in UTC, each like "2030-01-31". The defaults
// are the oldest day that is kept, and today.
type UsageOptions struct {
	From, To string
}

// Usage is what a tenant is billed for, over some time.
type Usage struct {
	MessagesIn  uint64 `json:"messages_in"`
	BytesIn     uint64 `json:"bytes_in"`
	MessagesOut uint64 `json:"messages_out"`
	BytesOut    uint64 `json:"bytes_out"`

	StreamsCreated uint64 `json:"streams_created"` // without queues
	QueuesCreated  uint64 `json:"queues_created"`

	// StoredBytes is of one replica, at the end of the time or now. StoredByteSeconds is its integral.
	StoredBytes       uint64  `json:"stored_bytes"`
	StoredByteSeconds float64 `json:"stored_byte_seconds"`

	// LifetimeSeconds sums, over the messages that were removed, how long each had been stored.
	MessagesRemoved uint64  `json:"messages_removed"`
	LifetimeSeconds float64 `json:"lifetime_seconds"`
}

// DayUsage is the usage of one day.
type DayUsage struct {
	Day string `json:"day"`
	Usage
	// Incomplete says that the figures may be too low: a stream did not answer, or its count was lost.
	Incomplete bool `json:"incomplete,omitempty"`
}

// TenantUsage is one tenant's part of a UsageReport. Its Usage is the total of the days.
type TenantUsage struct {
	Tenant    string `json:"tenant"`
	AccountID string `json:"account_id"`
	Deleted   bool   `json:"deleted,omitempty"`
	Usage
	Incomplete bool `json:"incomplete"` // it is for some day
	// SilentStreams did not answer. A later call may have their counts.
	SilentStreams []string `json:"silent_streams,omitempty"`
	// Days are oldest first, and leave out those with nothing to show.
	Days []DayUsage `json:"days"`
}

// UsageReport is what tenants have used, from the start of one day to the end of another.
type UsageReport struct {
	From    string        `json:"from"`
	To      string        `json:"to"`
	Tenants []TenantUsage `json:"tenants"` // by name, and then by account id
	// SilentNodes did not answer, so their last seconds of traffic outside streams may be missing.
	SilentNodes []string `json:"silent_nodes,omitempty"`
}

func (o UsageOptions) request(route ...string) request {
	return get(route...).with("from", o.From).with("to", o.To)
}

// Usage reports on all tenants, deleted ones too, unless the client's Config names one.
func (c *Client) Usage(ctx context.Context, options UsageOptions) (UsageReport, error) {
	return call[UsageReport](ctx, c, options.request("usage"))
}

// TenantUsage returns a report that has exactly one tenant.
func (c *Client) TenantUsage(ctx context.Context, tenant string, options UsageOptions) (UsageReport, error) {
	reply, err := call[struct {
		UsageReport
		TenantUsage
	}](ctx, c, options.request("tenants", tenant, "usage"))
	if err == nil {
		reply.Tenants = []TenantUsage{reply.TenantUsage}
	}
	return reply.UsageReport, err
}

// UsageCSV is Usage with a row for each tenant and day. The caller must close it. Text that
// a spreadsheet would take for something else, such as an account id, starts with an apostrophe.
func (c *Client) UsageCSV(ctx context.Context, options UsageOptions) (io.ReadCloser, error) {
	return c.download(ctx, options.request("usage").with("format", "csv"))
}

// TenantUsageCSV is UsageCSV for one tenant.
func (c *Client) TenantUsageCSV(ctx context.Context, tenant string, options UsageOptions) (io.ReadCloser, error) {
	return c.download(ctx, options.request("tenants", tenant, "usage").with("format", "csv"))
}
