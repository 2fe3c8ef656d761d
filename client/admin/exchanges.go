package admin

import (
	"context"

	"github.com/flotillamq/flotilla/proto/schema"
)

type (
	// Exchange routes messages to queues.
	Exchange = schema.Exchange
	// ExchangeConfig is an exchange's settings. The case of its Name does not count.
	ExchangeConfig = schema.ExchangeConfig
	// Binding sends an exchange's messages that match Key to a Queue, which the first of
	// them creates if it is missing. The case of Key does not count.
	Binding = schema.Binding
)

// The values of ExchangeConfig.Type: how a routing key is compared with a binding's.
const (
	ExchangeDirect = schema.TypeDirect // whole; the default
	ExchangeFanout = schema.TypeFanout // not at all
	ExchangeTopic  = schema.TypeTopic  // word by word: * matches one, and # any number
)

// Exchanges lists the exchanges, by name.
func (c *Client) Exchanges(ctx context.Context, options ListOptions) (ExchangeList, error) {
	return call[ExchangeList](ctx, c, options.request("exchanges"))
}

// Exchange describes an exchange and its bindings.
func (c *Client) Exchange(ctx context.Context, name string) (Exchange, error) {
	return call[Exchange](ctx, c, get("exchanges", name))
}

// DeclareExchange creates an exchange. One that exists takes the new settings, and keeps its bindings.
func (c *Client) DeclareExchange(ctx context.Context, config ExchangeConfig) (Exchange, error) {
	return call[Exchange](ctx, c, post(actsOnce, config, "exchanges"))
}

// DeleteExchange deletes an exchange and its bindings, but no queue.
func (c *Client) DeleteExchange(ctx context.Context, name string) error {
	return c.do(ctx, remove("exchanges", name))
}

// Bind adds a binding, unless the exchange has it.
func (c *Client) Bind(ctx context.Context, exchange string, binding Binding) error {
	return c.do(ctx, post(actsOnce, binding, "exchanges", exchange, "bind"))
}

// Unbind removes a binding, if the exchange has it.
func (c *Client) Unbind(ctx context.Context, exchange string, binding Binding) error {
	return c.do(ctx, post(actsOnce, binding, "exchanges", exchange, "unbind"))
}

// SendToExchange is SendToQueue for each queue that the key is routed to. That there is
// none is no error: Routed is then zero.
func (c *Client) SendToExchange(ctx context.Context, name, key string, body []byte, options SendOptions) (Sent, error) {
	return call[Sent](ctx, c, options.request(body, "exchanges", name, "send").with("key", key))
}
