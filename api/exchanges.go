package api

import (
	"cmp"
	"context"

	"github.com/flotillamq/flotilla/proto"
)

// DeclareExchange creates an exchange. One that exists takes the new kind and
// durability, and keeps its bindings and the spelling of its name.
func (t *Tenant) DeclareExchange(ctx context.Context, name string, kind proto.ExchangeKind, durable bool) error {
	declared := proto.Exchange{Name: name, Kind: kind}
	if err := declared.Validate(); err != nil {
		return err
	}
	return t.service.meta.DeclareExchange(ctx, t.name, name, kind, durable)
}

// DeleteExchange deletes an exchange and its bindings, but no queue.
func (t *Tenant) DeleteExchange(ctx context.Context, name string) error {
	if err := proto.CheckQueueName("exchange", name); err != nil {
		return err
	}
	return t.service.meta.DeleteExchange(ctx, t.name, name)
}

// Bind adds a binding, unless the exchange has it. The binding outlasts its queue.
func (t *Tenant) Bind(ctx context.Context, exchange string, b proto.Binding) error {
	if err := cmp.Or(proto.CheckQueueName("exchange", exchange), b.Validate()); err != nil {
		return err
	}
	return t.service.meta.Bind(ctx, t.name, exchange, b)
}

// Unbind removes a binding. It succeeds if there is no such binding, or no such exchange.
func (t *Tenant) Unbind(ctx context.Context, exchange string, b proto.Binding) error {
	return t.service.meta.Unbind(ctx, t.name, exchange, b)
}

// Exchanges returns the tenant's exchanges, by name.
func (t *Tenant) Exchanges(ctx context.Context) ([]*proto.Exchange, error) {
	if err := t.service.meta.CatchUp(ctx); err != nil {
		return nil, err
	}
	return t.service.meta.Exchanges(t.name), nil
}

// Exchange returns one exchange.
func (t *Tenant) Exchange(ctx context.Context, name string) (*proto.Exchange, error) {
	if err := t.service.meta.CatchUp(ctx); err != nil {
		return nil, err
	}
	if e := t.service.meta.Exchange(t.name, name); e != nil {
		return e, nil
	}
	return nil, proto.ExchangeNotFound(name)
}
