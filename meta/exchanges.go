package meta

import (
	"cmp"
	"context"
	"slices"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

// bindingsPerEntry keeps an entry of the longest bindings within maxEntryBytes.
const bindingsPerEntry = maxEntryBytes / (proto.MaxRoutingKeyBytes + 2*proto.MaxNameBytes)

// DeclareExchange creates an exchange, or gives the one of that name this kind and durability.
func (g *Group) DeclareExchange(ctx context.Context, tenant, name string, kind proto.ExchangeKind, durable bool) error {
	_, err := g.write(ctx, within(tenant, state.Entry{DeclareExchange: &state.DeclareExchange{Tenant: tenant, Name: name, Kind: kind, Durable: durable}}))
	return err
}

// DeleteExchange removes an exchange with its bindings.
func (g *Group) DeleteExchange(ctx context.Context, tenant, name string) error {
	_, err := g.write(ctx, state.Entry{DeleteExchange: &state.DeleteExchange{Tenant: tenant, Name: name}})
	return err
}

// Bind adds those of the bindings that the exchange lacks. Many take several writes.
func (g *Group) Bind(ctx context.Context, tenant, exchange string, bindings ...proto.Binding) error {
	for some := range slices.Chunk(bindings, bindingsPerEntry) {
		if _, err := g.write(ctx, state.Entry{Bind: &state.Bind{Tenant: tenant, Exchange: exchange, Bindings: some}}); err != nil {
			return err
		}
	}
	return nil
}

// Unbind removes a binding, if there is one.
func (g *Group) Unbind(ctx context.Context, tenant, exchange string, b proto.Binding) error {
	if cmp.Or(proto.CheckQueueName("exchange", exchange), b.Validate()) != nil {
		return nil // it cannot exist, and might not fit an entry
	}
	_, err := g.write(ctx, state.Entry{Unbind: &state.Unbind{Tenant: tenant, Exchange: exchange, Binding: b}})
	return err
}

// MergeExchange creates e, or adds its bindings to an exchange of the same name and
// kind. It removes nothing, so it can be repeated after a failure.
func (g *Group) MergeExchange(ctx context.Context, tenant string, e *proto.Exchange) error {
	declare := &state.DeclareExchange{Tenant: tenant, Name: e.Name, Kind: e.Kind, Durable: e.Durable, Keep: true}
	if _, err := g.write(ctx, within(tenant, state.Entry{DeclareExchange: declare})); err != nil {
		return err
	}
	return g.Bind(ctx, tenant, e.Name, e.Bindings...)
}

// Exchange returns the tenant's exchange of that name from the local map, or nil.
func (g *Group) Exchange(tenant, name string) *proto.Exchange {
	if r := g.router(tenant, name); r != nil {
		return r.Exchange()
	}
	return nil
}

// Exchanges returns the tenant's exchanges from the local map, by name.
func (g *Group) Exchanges(tenant string) (exchanges []*proto.Exchange) {
	g.machine.read(func(s *state.State) { exchanges = s.Exchanges(tenant) })
	return exchanges
}

// AllExchanges returns Exchanges for each tenant that has any.
func (g *Group) AllExchanges() (byTenant map[string][]*proto.Exchange) {
	g.machine.read(func(s *state.State) { byTenant = s.AllExchanges() })
	return byTenant
}

// Routes returns the queues that an exchange in the local map sends a key to: sorted,
// each once, and nil for none. The key must pass proto.CheckRoutingKey, which bounds the work.
func (g *Group) Routes(tenant, exchange, key string) []string {
	if r := g.router(tenant, exchange); r != nil {
		return r.Routes(key)
	}
	return nil
}

func (g *Group) router(tenant, exchange string) (r *state.Router) {
	g.machine.read(func(s *state.State) { r = s.Router(tenant, exchange) })
	return r
}
