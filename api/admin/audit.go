package admin

import (
	"cmp"
	"math"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

const defaultAuditPage = 100

func readAudit(c *call, _ none) (*proto.AuditPage, error) {
	from, fromErr := c.number("from", 0, 0, math.MaxUint64)
	limit, limitErr := c.number("limit", defaultAuditPage, 1, maxBatch)
	since, sinceErr := parseSince(c.query.Get("since"))
	if err := cmp.Or(fromErr, limitErr, sinceErr); err != nil {
		return nil, err
	}
	return c.session.Audit(c.ctx(), proto.AuditQuery{Tenant: c.query.Get("tenant"), From: from, Since: since, Limit: int(limit)})
}

// parseSince takes a time, or how long ago that was.
func parseSince(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return time.Now().Add(-ago), nil
	}
	since, err := time.Parse(time.RFC3339, text)
	if err != nil || !fitsEngine(since) {
		return since, badRequest(`since must be a duration such as "1h", or an RFC 3339 time %s, not %.100q`, timeRange, text)
	}
	return since, nil
}
