package api

import (
	"context"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// SettleUsageAt is a new meta leader's round of bookkeeping, at that time.
func (s *Service) SettleUsageAt(ctx context.Context, now time.Time) error {
	return (&bookkeeper{service: s}).round(ctx, func() time.Time { return now })
}

// UsageAt is a query at that time.
func (s *Service) UsageAt(ctx context.Context, q proto.UsageQuery, now time.Time) (*proto.UsageReport, error) {
	return s.usage(ctx, q, now.UnixNano())
}

// HasAccount reports whether the node keeps one for the tenant.
func (s *Service) HasAccount(tenant string) bool {
	s.keeper.mu.Lock()
	defer s.keeper.mu.Unlock()
	return s.keeper.accounts[tenant] != nil
}
