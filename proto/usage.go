package proto

import "time"

// UsageDays is how many days of usage the cluster keeps, besides today.
const UsageDays = 400

// Day is a day in UTC, counted from 1970. As text it is like 2006-01-02.
type Day int32

const dayNanos = int64(24 * time.Hour)

// DayOf takes nanoseconds since 1970.
func DayOf(t int64) Day { return Day(t / dayNanos) }

// Start is the day's first nanosecond.
func (d Day) Start() int64 { return int64(d) * dayNanos }

func (d Day) String() string {
	return time.Unix(0, 0).UTC().AddDate(0, 0, int(d)).Format(time.DateOnly)
}

// MarshalText implements encoding.TextMarshaler.
func (d Day) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Day) UnmarshalText(text []byte) error {
	t, err := time.Parse(time.DateOnly, string(text))
	if err != nil || t.Year() < 2000 || t.Year() > 2200 {
		return Errorf(CodeBadRequest, "%.40q is not a day like 2030-01-31, in the years 2000 to 2200", text)
	}
	*d = DayOf(t.UnixNano())
	return nil
}

// Usage is what a tenant is billed for, over some time.
type Usage struct {
	MessagesIn  uint64 `json:"messages_in" cbor:"1,keyasint,omitempty"`
	BytesIn     uint64 `json:"bytes_in" cbor:"2,keyasint,omitempty"`
	MessagesOut uint64 `json:"messages_out" cbor:"3,keyasint,omitempty"`
	BytesOut    uint64 `json:"bytes_out" cbor:"4,keyasint,omitempty"`

	StreamsCreated uint64 `json:"streams_created" cbor:"5,keyasint,omitempty"` // without queues
	QueuesCreated  uint64 `json:"queues_created" cbor:"6,keyasint,omitempty"`

	// StoredBytes is of one replica, at the end of the time or now. StoredByteSeconds is its integral.
	StoredBytes       uint64  `json:"stored_bytes" cbor:"7,keyasint,omitempty"`
	StoredByteSeconds float64 `json:"stored_byte_seconds" cbor:"8,keyasint,omitempty"`

	// LifetimeSeconds sums, over the messages that were removed, how long each had been stored.
	MessagesRemoved uint64  `json:"messages_removed" cbor:"9,keyasint,omitempty"`
	LifetimeSeconds float64 `json:"lifetime_seconds" cbor:"10,keyasint,omitempty"`
}

// Add adds what something else used in the same time.
func (u *Usage) Add(other *Usage) {
	u.MessagesIn += other.MessagesIn
	u.BytesIn += other.BytesIn
	u.MessagesOut += other.MessagesOut
	u.BytesOut += other.BytesOut
	u.StreamsCreated += other.StreamsCreated
	u.QueuesCreated += other.QueuesCreated
	u.StoredBytes += other.StoredBytes
	u.StoredByteSeconds += other.StoredByteSeconds
	u.MessagesRemoved += other.MessagesRemoved
	u.LifetimeSeconds += other.LifetimeSeconds
}

// DayUsage is the usage of one day.
type DayUsage struct {
	Day Day `json:"day" cbor:"16,keyasint"`
	Usage
	// Incomplete says that the figures may be too low: a stream did not answer, or its count was lost.
	Incomplete bool `json:"incomplete,omitempty" cbor:"17,keyasint,omitempty"`
}

// UsageQuery selects usage.
type UsageQuery struct {
	// Tenant is empty for all, deleted ones too.
	Tenant string
	// From and To are included. Without them, it runs from the oldest day that is kept, to today.
	From, To Day
}

// UsageReport answers a UsageQuery.
type UsageReport struct {
	From Day `json:"from"`
	To   Day `json:"to"`
	// Tenants are in order of name, and then of account id. A query for one gets exactly one.
	Tenants []TenantUsage `json:"tenants"`
	// SilentNodes did not answer, so their last seconds of traffic outside streams may be missing.
	SilentNodes []string `json:"silent_nodes,omitempty"`
}

// TenantUsage is one tenant's part of a UsageReport. Its Usage is the total of the days.
type TenantUsage struct {
	Tenant    string `json:"tenant"`
	AccountID string `json:"account_id"`
	Deleted   bool   `json:"deleted,omitempty"`
	Usage
	// Incomplete is set if it is for any day.
	Incomplete bool `json:"incomplete"`
	// SilentStreams did not answer. A later query may have their counts.
	SilentStreams []string `json:"silent_streams,omitempty"`
	// Days are oldest first, and leave out those with nothing to show.
	Days []DayUsage `json:"days"`
}

// Reading is what one stream has counted, up to a moment.
type Reading struct {
	At int64 `cbor:"1,keyasint,omitempty"`
	// Days are oldest first. On a day that is left out, the stream only kept what it had stored.
	Days []DayUsage `cbor:"2,keyasint,omitempty"`
	// Since is the first day that it knows, if it has dropped any.
	Since Day `cbor:"3,keyasint,omitempty"`
	// Held counts the messages that it holds, and HeldSeconds sums their ages.
	Held        uint64  `cbor:"4,keyasint,omitempty"`
	HeldSeconds float64 `cbor:"5,keyasint,omitempty"`
}
