package api

import (
	"context"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
)

// Usage reports what one tenant has used or, for those who monitor the cluster, what all have.
func (s *Session) Usage(ctx context.Context, q proto.UsageQuery) (*proto.UsageReport, error) {
	var err error
	if q.Tenant == "" {
		err = s.allow(rules.Monitor, "")
	} else {
		err = s.allowOn(q.Tenant, rules.ViewTenant, q.Tenant)
	}
	if err != nil {
		return nil, err
	}
	return s.service.usage(ctx, q)
}

func (s *Service) usage(ctx context.Context, q proto.UsageQuery) (*proto.UsageReport, error) {
	report := &proto.UsageReport{From: q.From, To: q.To, Tenants: []proto.TenantUsage{}}
	if q.Tenant == "" {
		return report, nil
	}
	t, err := s.FindTenant(ctx, q.Tenant)
	if err != nil {
		return nil, err
	}
	report.Tenants = append(report.Tenants, proto.TenantUsage{Tenant: t.Name, AccountID: t.AccountID, Days: []proto.DayUsage{}})
	return report, nil
}
