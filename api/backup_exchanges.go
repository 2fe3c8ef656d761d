package api

import (
	"maps"
	"slices"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/archive"
)

func (s *Service) backUpExchanges(out *archive.Writer) error {
	all := s.meta.AllExchanges()
	for _, tenant := range slices.Sorted(maps.Keys(all)) {
		for _, e := range all[tenant] {
			if err := out.Write(archive.Record{Exchange: &archive.Exchange{Tenant: tenant, Exchange: *e}}); err != nil {
				return err
			}
		}
	}
	return nil
}

// planExchanges says why an archive's exchanges cannot join those of the cluster.
func (s *Service) planExchanges(exchanges []proto.RestoredExchange) error {
	for _, e := range exchanges {
		if s.Tenant(e.Tenant) == nil {
			return proto.Errorf(proto.CodeBadRequest, "exchange %q belongs to tenant %q, which this cluster does not have", e.Name, e.Tenant)
		}
		if old := s.meta.Exchange(e.Tenant, e.Name); old != nil {
			if err := old.CheckKind(e.Kind); err != nil {
				return err
			}
		}
	}
	return nil
}
