package api

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

const defaultAuditPage, maxAuditPage = 100, 1000

// Audit reads the audit log. An administrator of the cluster sees all of it, with the records of
// deleted tenants. A tenant's sees what was done in that tenant, but not who did it from outside.
// Refusals and operations on data at other nodes show within about a second.
func (s *Session) Audit(ctx context.Context, q proto.AuditQuery) (*proto.AuditPage, error) {
	own, wide := s.admitted.Identity, s.May(rules.ActAsTenant)
	if err := s.allowOn(cmp.Or(q.Tenant, own.Tenant), rules.ReadAudit, q.Tenant); err != nil {
		return nil, err
	}
	filter := auditSubject(own.Tenant, own.AccountID, "*")
	if wide {
		if err := proto.CheckTenantName(q.Tenant); err != nil && q.Tenant != "" && q.Tenant != proto.DefaultTenant {
			return nil, err
		}
		filter = auditSubject(cmp.Or(q.Tenant, "*"), "*", "*")
	}
	page, err := s.service.readAudit(ctx, filter, q)
	if err != nil {
		return nil, err
	}
	for i := range page.Records {
		if r := &page.Records[i]; !wide && r.ActorTenant != own.Tenant {
			r.Actor, r.Remote = "", ""
		}
	}
	return page, nil
}

func (s *Service) readAudit(ctx context.Context, filter string, q proto.AuditQuery) (*proto.AuditPage, error) {
	flushing, cancel := context.WithTimeout(ctx, maxAuditWait)
	defer cancel()
	s.FlushAudit(flushing)
	scan := proto.Scan{Filter: subject.Filter{filter}, From: q.From, Limit: min(cmp.Or(max(q.Limit, 0), defaultAuditPage), maxAuditPage)}
	if q.From == 0 && q.Since.Unix() > 0 {
		scan.FromTime = q.Since.UnixNano()
	}
	page := &proto.AuditPage{Records: []proto.AuditRecord{}, Next: q.From}
	run, err := s.TenantOf(proto.InternalTenant).Scan(ctx, auditStream.Name, scan)
	if code := proto.CodeOf(err); code == proto.CodeStreamNotFound || code == proto.CodeMessageNotFound {
		return page, nil
	} else if err != nil {
		return nil, err
	}
	for _, stored := range run.Messages {
		var r proto.AuditRecord
		if err := json.Unmarshal(stored.Message.Body, &r); err != nil {
			return nil, proto.Errorf(proto.CodeInternal, "audit record %d cannot be read: %v", stored.Seq, err)
		}
		r.Seq, page.Next = stored.Seq, stored.Seq+1
		page.Records = append(page.Records, r)
	}
	page.More = run.Pending > 0
	return page, nil
}
