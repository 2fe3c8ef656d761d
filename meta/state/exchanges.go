package state

import (
	"maps"
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

// Router returns that of the tenant's exchange, or nil. The name's case does not count.
func (s *State) Router(tenant, exchange string) *Router {
	return s.routers[tenant][proto.FoldRouting(exchange)]
}

// Exchanges returns the tenant's exchanges by name.
func (s *State) Exchanges(tenant string) (exchanges []*proto.Exchange) {
	routers := s.routers[tenant]
	for _, name := range slices.Sorted(maps.Keys(routers)) {
		exchanges = append(exchanges, routers[name].Exchange())
	}
	return exchanges
}

// AllExchanges returns Exchanges for each tenant that has any.
func (s *State) AllExchanges() map[string][]*proto.Exchange {
	all := make(map[string][]*proto.Exchange, len(s.routers))
	for tenant := range s.routers {
		all[tenant] = s.Exchanges(tenant)
	}
	return all
}

func (s *State) putRouter(tenant string, r *Router) {
	if s.routers[tenant] == nil {
		s.routers[tenant] = map[string]*Router{}
	}
	s.routers[tenant][proto.FoldRouting(r.exchange.Name)] = r
}

func (op *DeclareExchange) apply(s *State, at stamp) (*proto.Assignment, error) {
	declared := proto.Exchange{Name: op.Name, Kind: op.Kind, Durable: op.Durable}
	if err := declared.Validate(); err != nil {
		return nil, err
	}
	next := Router{exchange: declared}
	switch old := s.Router(op.Tenant, op.Name); {
	case !validText(nil, op.Tenant):
		return nil, proto.Errorf(proto.CodeBadRequest, "an exchange's tenant must be UTF-8")
	case old == nil:
		if err := s.claim(op.Tenant, exchangeUsage(op.Tenant, &declared)); err != nil {
			return nil, err
		}
	case op.Keep:
		return nil, old.exchange.CheckKind(op.Kind)
	case old.exchange.Kind == op.Kind && old.exchange.Durable == op.Durable:
		return nil, nil
	default:
		next = *old
		next.exchange.Kind, next.exchange.Durable = op.Kind, op.Durable
	}
	s.putRouter(op.Tenant, &next)
	s.revision = at.index
	return nil, nil
}

func (op *DeleteExchange) apply(s *State, at stamp) (*proto.Assignment, error) {
	old := s.Router(op.Tenant, op.Name)
	if old == nil {
		return nil, proto.ExchangeNotFound(op.Name)
	}
	delete(s.routers[op.Tenant], proto.FoldRouting(op.Name))
	if len(s.routers[op.Tenant]) == 0 {
		delete(s.routers, op.Tenant)
	}
	s.release(op.Tenant, exchangeUsage(op.Tenant, &old.exchange))
	s.revision = at.index
	return nil, nil
}

func (op *Bind) apply(s *State, at stamp) (*proto.Assignment, error) {
	old := s.Router(op.Tenant, op.Exchange)
	if old == nil {
		return nil, proto.ExchangeNotFound(op.Exchange)
	}
	for _, b := range op.Bindings {
		if err := b.Validate(); err != nil {
			return nil, err
		}
	}
	next, added := old.with(op.Bindings)
	if len(added) == 0 {
		return nil, nil
	}
	if len(next.exchange.Bindings) > proto.MaxExchangeBindings {
		return nil, proto.Errorf(proto.CodeLimit, "exchange %q has reached its limit of %d bindings", old.exchange.Name, proto.MaxExchangeBindings)
	}
	if err := s.claim(op.Tenant, bindingUsage(added...)); err != nil {
		return nil, err
	}
	s.putRouter(op.Tenant, next)
	s.revision = at.index
	return nil, nil
}

func (op *Unbind) apply(s *State, at stamp) (*proto.Assignment, error) {
	old := s.Router(op.Tenant, op.Exchange)
	if old == nil {
		return nil, nil
	}
	if i, found := old.find(pathOf(op.Binding.Key), op.Binding.Queue); found {
		s.release(op.Tenant, bindingUsage(old.exchange.Bindings[i]))
		s.putRouter(op.Tenant, old.without(i))
		s.revision = at.index
	}
	return nil, nil
}

// restoreExchange puts back an exchange of a snapshot.
func (s *State) restoreExchange(tenant string, e *proto.Exchange) {
	bare := Router{exchange: proto.Exchange{Name: e.Name, Kind: e.Kind, Durable: e.Durable}}
	r, _ := bare.with(e.Bindings)
	s.putRouter(tenant, r)
	s.count(tenant, exchangeUsage(tenant, &r.exchange))
}
