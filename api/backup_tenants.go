package api

import (
	"context"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/archive"
)

// owners are the tenants whose streams and exchanges an archive may have.
type owners map[string]bool

func ownersOf(tenants []*proto.Tenant) owners {
	o := owners{proto.DefaultTenant: true}
	for _, t := range tenants {
		o[t.Name] = true
	}
	return o
}

func (s *Service) backUpTenants(out *archive.Writer, tenants []*proto.Tenant) error {
	for _, sealed := range tenants {
		t, err := convertKeys(sealed, s.openKey)
		if err != nil {
			return err
		}
		if err := out.Write(archive.Record{Tenant: t}); err != nil {
			return err
		}
	}
	return nil
}

// planTenants returns all that the cluster would have with an archive's, or says why those cannot come.
func (s *Service) planTenants(arriving []*proto.Tenant) (owners, error) {
	for _, t := range arriving {
		if err := s.meta.CheckRestoreTenant(*t); err != nil {
			return nil, err
		}
	}
	return ownersOf(append(s.meta.Tenants(), arriving...)), nil
}

func (o owners) check(kind, name, tenant string) error {
	if !o[tenant] {
		return proto.Errorf(proto.CodeBadRequest, "%s %q belongs to tenant %q, which this cluster does not have", kind, name, tenant)
	}
	return nil
}

func (j *restoration) createTenants(ctx context.Context) error {
	for _, t := range j.tenants {
		sealed, err := convertKeys(t, j.service.sealKey)
		if err != nil {
			return err
		}
		if err := j.service.meta.RestoreTenant(ctx, *sealed); err != nil {
			return err
		}
	}
	return nil
}
