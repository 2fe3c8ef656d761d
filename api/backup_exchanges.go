package api

import (
	"maps"
	"slices"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/archive"
)

// backUpExchanges leaves out those of tenants that were created during the backup.
func (s *Service) backUpExchanges(out *archive.Writer, archived owners) error {
	all := s.meta.AllExchanges()
	maps.DeleteFunc(all, func(tenant string, _ []*proto.Exchange) bool { return !archived[tenant] })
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
func (s *Service) planExchanges(exchanges []proto.RestoredExchange, tenants owners) error {
	for _, e := range exchanges {
		if err := tenants.check("exchange", e.Name, e.Tenant); err != nil {
			return err
		}
		if old := s.meta.Exchange(e.Tenant, e.Name); old != nil {
			if err := old.CheckKind(e.Kind); err != nil {
				return err
			}
		}
	}
	return nil
}
