package nats

import (
	"context"

	"github.com/flotillamq/flotilla/api/nats/jetstream"
	"github.com/flotillamq/flotilla/api/nats/share"
	"github.com/flotillamq/flotilla/proto"
)

// intakeShares is how many tenants it takes to fill the intake.
const intakeShares = 4

// tenancy is one tenant's part in what the node's connections share. It outlasts them.
type tenancy struct {
	accountID string
	owner     share.Owner
	portion   *portion
	intake    *room // nil if it may take all of the node's
	jetStream *jetstream.Account
}

// tenancyKey keeps the guests of an open cluster apart from those who log in once it is closed.
type tenancyKey struct {
	tenant string
	owner  share.Owner
}

// tenancyOf returns a new one for a tenant that has taken the name of a deleted one.
func (s *Server) tenancyOf(id proto.Identity) *tenancy {
	key := tenancyKey{id.Tenant, share.OwnerOf(id)}
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.tenancies[key]; t != nil && t.accountID == id.AccountID {
		return t
	}
	t := &tenancy{accountID: id.AccountID, owner: key.owner, portion: &portion{backlog: s.backlog, whole: key.owner == share.Everyone}}
	if key.owner != share.Everyone {
		t.intake = newRoom(max(s.config.intakeBytes()/intakeShares, 2*s.config.MaxPayload))
	}
	t.jetStream = s.jetStream.NewAccount(key.owner, t.portion.pullRoom)
	s.tenancies[key] = t
	return t
}

// surveyor is monitor.Streams.
type surveyor struct{ server *Server }

func (s surveyor) Survey(ctx context.Context, tenant string, survey jetstream.Survey) ([]jetstream.StreamDetail, error) {
	return s.server.jetStream.Survey(ctx, s.server.config.Observer(tenant), survey)
}

func (s surveyor) Probe(ctx context.Context, tenant, stream, consumer string) error {
	return jetstream.Probe(ctx, s.server.config.Observer(tenant), stream, consumer)
}
