package api

import (
	"github.com/flotillamq/flotilla/proto"
)

type auditLog struct{}

func (l *auditLog) tally(r proto.AuditRecord, accountID string) {}
func (l *auditLog) write(r proto.AuditRecord, accountID string) {}

// auditOwn records what the cluster has done by itself.
func (s *Service) auditOwn(tenant string, action proto.Action, target string, err error) {}

func outcomeOf(err error) string {
	if err == nil {
		return "ok"
	}
	return string(proto.CodeOf(err))
}
