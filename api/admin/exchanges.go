package admin

import (
	"cmp"
	"context"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

// Exchanges manages a tenant's exchanges and their bindings.
type Exchanges interface {
	Exchanges(ctx context.Context) ([]*proto.Exchange, error)
	Exchange(ctx context.Context, name string) (*proto.Exchange, error)
	DeclareExchange(ctx context.Context, name string, kind proto.ExchangeKind, durable bool) error
	DeleteExchange(ctx context.Context, name string) error
	Bind(ctx context.Context, exchange string, b proto.Binding) error
	Unbind(ctx context.Context, exchange string, b proto.Binding) error
}

// findExchange returns the path's exchange.
func (c *call) findExchange() (*proto.Exchange, error) {
	name := c.r.PathValue("exchange")
	if err := proto.CheckQueueName("exchange", name); err != nil {
		return nil, err
	}
	return c.tenant.Exchange(c.ctx(), name)
}

func listExchanges(c *call, _ none) (*schema.Exchanges, error) {
	exchanges, total, err := listPage(c, c.tenant.Exchanges, func(e *proto.Exchange) string { return e.Name })
	return &schema.Exchanges{Exchanges: orEmpty(convert(exchanges, describeExchange)), Total: total}, err
}

func declareExchange(c *call, in schema.ExchangeConfig) (*schema.Exchange, error) {
	declared := &proto.Exchange{Name: in.Name, Kind: proto.ExchangeKind(cmp.Or(in.Type, schema.TypeDirect)), Durable: in.Durable}
	if err := declared.Validate(); err != nil {
		return nil, err
	}
	if err := c.tenant.DeclareExchange(c.ctx(), in.Name, declared.Kind, in.Durable); err != nil {
		return nil, err
	}
	e, err := c.tenant.Exchange(c.ctx(), in.Name)
	if err != nil {
		return nil, proto.Errorf(proto.CodeOutcomeUnknown, "exchange %q was declared, but cannot be read back: %v", in.Name, err)
	}
	return new(describeExchange(e)), nil
}

func getExchange(c *call, _ none) (*schema.Exchange, error) {
	e, err := c.findExchange()
	if err != nil {
		return nil, err
	}
	return new(describeExchange(e)), nil
}

func deleteExchange(c *call, _ none) (*none, error) {
	return &none{}, c.tenant.DeleteExchange(c.ctx(), c.r.PathValue("exchange"))
}

func bind(c *call, in schema.Binding) (*none, error) { return c.rebind(in, c.tenant.Bind) }

func unbind(c *call, in schema.Binding) (*none, error) { return c.rebind(in, c.tenant.Unbind) }

// rebind checks what an unbind by itself would let pass.
func (c *call) rebind(in schema.Binding, change func(context.Context, string, proto.Binding) error) (*none, error) {
	if err := proto.Binding(in).Validate(); err != nil {
		return nil, err
	}
	e, err := c.findExchange()
	if err != nil {
		return nil, err
	}
	return &none{}, change(c.ctx(), e.Name, proto.Binding(in))
}

func describeExchange(e *proto.Exchange) schema.Exchange {
	bindings := convert(e.Bindings, func(b proto.Binding) schema.Binding { return schema.Binding(b) })
	return schema.Exchange{Name: e.Name, Type: string(e.Kind), Durable: e.Durable, Bindings: orEmpty(bindings)}
}
