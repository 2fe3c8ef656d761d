package admin

import "github.com/flotillamq/flotilla/proto/schema"

// ListOptions select part of a list. The zero value is all of it.
type ListOptions struct {
	Search string // a part of the name, in any case
	Offset int    // how many of those found to skip
	Limit  int    // the most to return, up to 1000
}

// The Total of a list counts all that its Search finds, whatever the Offset and the Limit.
type (
	// StreamList has Streams, and their Total.
	StreamList = schema.Streams
	// ConsumerList has Consumers, and their Total.
	ConsumerList = schema.Consumers
	// QueueList has Queues, and their Total.
	QueueList = schema.Queues
	// ExchangeList has Exchanges, and their Total.
	ExchangeList = schema.Exchanges
	// TenantList has Tenants, and their Total.
	TenantList = schema.Tenants
)

func (o ListOptions) request(route ...string) request {
	return get(route...).with("search", o.Search).with("offset", number(o.Offset)).with("limit", number(o.Limit))
}
