package admin

import (
	"cmp"
	"encoding/csv"
	"io"
	"regexp"
	"strconv"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

var usageParameters = []string{"from", "to", "format"}

// usageEndpoint gives a report the shape that its route has in JSON. In CSV, all have the same.
type usageEndpoint[Out any] func(*proto.UsageReport) *Out

func reportsUsage[Out any](f func(*proto.UsageReport) *Out) endpoint { return usageEndpoint[Out](f) }

func ofAllTenants(report *proto.UsageReport) *proto.UsageReport { return report }

func ofOneTenant(report *proto.UsageReport) *schema.TenantUsage {
	return &schema.TenantUsage{TenantUsage: report.Tenants[0], From: report.From, To: report.To, SilentNodes: report.SilentNodes}
}

func (shape usageEndpoint[Out]) serve(c *call) {
	switch format := cmp.Or(c.query.Get("format"), "json"); format {
	case "csv":
		download(exportUsage).serve(c)
	case "json":
		if report, err := c.readUsage(); err != nil {
			refuse(c.w, err)
		} else {
			c.answer(shape(report), nil)
		}
	default:
		refuse(c.w, badRequest("format must be json or csv, not %.100q", format))
	}
}

func (c *call) readUsage() (*proto.UsageReport, error) {
	from, fromErr := c.day("from")
	to, toErr := c.day("to")
	if err := cmp.Or(fromErr, toErr); err != nil {
		return nil, err
	}
	if to != 0 && from > to {
		return nil, badRequest("from (%v) cannot be after to (%v)", from, to)
	}
	return c.session.Usage(c.ctx(), proto.UsageQuery{Tenant: cmp.Or(c.r.PathValue("name"), c.query.Get("tenant")), From: from, To: to})
}

// day reads a query parameter, which is zero if it is absent.
func (c *call) day(name string) (day proto.Day, err error) {
	if text := c.query.Get(name); text != "" {
		if err := day.UnmarshalText([]byte(text)); err != nil {
			return 0, badRequest("%s: %v", name, err)
		}
	}
	return day, nil
}

func exportUsage(c *call) (*file, error) {
	report, err := c.readUsage()
	return &file{mediaType: "text/csv", name: "usage.csv", write: func(w io.Writer) error { return writeUsage(w, report) }}, err
}

// writeUsage writes a row for each tenant and day.
func writeUsage(w io.Writer, report *proto.UsageReport) error {
	out := csv.NewWriter(w)
	out.UseCRLF = true
	// The writer keeps its first error.
	_ = out.Write([]string{
		"tenant", "account_id", "day", "messages_in", "messages_out", "bytes_in", "bytes_out", "streams_created", "queues_created",
		"stored_bytes", "stored_byte_seconds", "messages_removed", "lifetime_seconds", "incomplete", "deleted",
	})
	whole := func(n uint64) string { return strconv.FormatUint(n, 10) }
	decimal := func(x float64) string { return strconv.FormatFloat(x, 'f', 3, 64) }
	for _, t := range report.Tenants {
		for _, d := range t.Days {
			_ = out.Write([]string{
				textCell(t.Tenant), textCell(t.AccountID), d.Day.String(),
				whole(d.MessagesIn), whole(d.MessagesOut), whole(d.BytesIn), whole(d.BytesOut), whole(d.StreamsCreated), whole(d.QueuesCreated),
				whole(d.StoredBytes), decimal(d.StoredByteSeconds), whole(d.MessagesRemoved), decimal(d.LifetimeSeconds),
				strconv.FormatBool(d.Incomplete), strconv.FormatBool(t.Deleted),
			})
		}
	}
	out.Flush()
	return out.Error()
}

// notText matches what a spreadsheet may read as a formula, a number, a truth value or a date:
// all that does not start with a letter, and a little that does.
var notText = regexp.MustCompile(`(?i)^([^a-z]|(true|false)$|` +
	`(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?)[^a-z]*\d)`)

// textCell marks such text with an apostrophe, since quotes alone do not stop a spreadsheet.
// A program gets the text back by dropping one from the start.
func textCell(text string) string {
	if text != proto.DefaultTenant && notText.MatchString(text) {
		return "'" + text
	}
	return text
}
