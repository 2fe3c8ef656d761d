package cli

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

func (a *app) tenantUsage() *cobra.Command {
	var options admin.UsageOptions
	var all, csv bool
	cmd := a.command(&cobra.Command{
		Use:   "usage [TENANT]",
		Short: "Show what a tenant has used on each day, for billing",
		Long: `Show what a tenant has used on each day, or with --all each tenant's totals. Days are
in UTC. --json and --csv have exact figures, and more of them.`,
		Example: `  flotilla tenant usage acme
  flotilla tenant usage --all --from 2030-01-01 --to 2030-01-31 --csv > january.csv`,
	}, func(c *call) (err error) {
		var tenant string
		switch {
		case csv && c.json:
			err = errors.New("give either --csv or --json")
		case all && (len(c.args) > 0 || c.tenant != ""):
			err = errors.New("give either --all or a tenant")
		case !all:
			tenant, err = c.namedTenant()
		}
		if err != nil {
			return err
		}
		if csv {
			return exportUsage(c, tenant, options)
		}
		return showUsage(c, tenant, options)
	})
	cmd.Flags().StringVar(&options.From, "from", "", "the first `day`, such as 2030-01-01 (default: the oldest that is kept)")
	cmd.Flags().StringVar(&options.To, "to", "", "the last `day` (default: today)")
	cmd.Flags().BoolVar(&all, "all", false, "report on every tenant, deleted ones too")
	cmd.Flags().BoolVar(&csv, "csv", false, "print CSV, with a row for each tenant and day")
	return cmd
}

// exportUsage takes no tenant for all.
func exportUsage(c *call, tenant string, options admin.UsageOptions) (err error) {
	var body io.ReadCloser
	if tenant == "" {
		body, err = c.api.UsageCSV(c.ctx, options)
	} else {
		body, err = c.api.TenantUsageCSV(c.ctx, tenant, options)
	}
	if err != nil {
		return err
	}
	defer body.Close()
	// A file that broke off must not pass for a smaller bill.
	text, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(c.cmd.OutOrStdout())
	for line := range strings.Lines(string(text)) {
		_, _ = out.WriteString(display.Safe(strings.TrimRight(line, "\r\n")) + "\r\n") // Flush has the error
	}
	return out.Flush()
}

// showUsage takes no tenant for all.
func showUsage(c *call, tenant string, options admin.UsageOptions) (err error) {
	var report admin.UsageReport
	render := renderUsageByDay
	if tenant == "" {
		render = renderUsageByTenant
		report, err = c.api.Usage(c.ctx, options)
	} else {
		report, err = c.api.TenantUsage(c.ctx, tenant, options)
	}
	if err != nil {
		return err
	}
	defer noteGaps(c, report)
	return show(c, report, render)
}

func noteGaps(c *call, report admin.UsageReport) {
	for _, t := range report.Tenants {
		if len(t.SilentStreams) > 0 {
			c.note("These streams of %s did not answer, so its figures may be too low: %s.", t.Tenant, strings.Join(t.SilentStreams, ", "))
		}
	}
	if len(report.SilentNodes) > 0 {
		c.note("These nodes did not answer, so their last seconds of traffic outside streams may be missing: %s.", strings.Join(report.SilentNodes, ", "))
	}
}

var usageColumns = []string{"MESSAGES IN", "BYTES IN", "MESSAGES OUT", "BYTES OUT", "NEW STREAMS", "NEW QUEUES", "STORED", "MEAN LIFETIME", "COUNT"}

func usageRow(page *display.Page, u admin.Usage, incomplete bool, labels ...string) {
	lifetime, count := "", "complete"
	if u.MessagesRemoved > 0 {
		lifetime = time.Duration(u.LifetimeSeconds / float64(u.MessagesRemoved) * float64(time.Second)).Round(time.Millisecond).String()
	}
	if incomplete {
		count = "incomplete"
	}
	page.Row(append(labels, display.Count(u.MessagesIn), display.Bytes(u.BytesIn), display.Count(u.MessagesOut), display.Bytes(u.BytesOut),
		display.Count(u.StreamsCreated), display.Count(u.QueuesCreated), display.Bytes(u.StoredBytes), lifetime, count)...)
}

func renderUsageByDay(page *display.Page, report admin.UsageReport) {
	t := report.Tenants[0]
	page.Line("Tenant %s (%s), from %s to %s:", t.Tenant, t.AccountID, report.From, report.To)
	page.Row(append([]string{"DAY"}, usageColumns...)...)
	for _, day := range t.Days {
		usageRow(page, day.Usage, day.Incomplete, day.Day)
	}
	usageRow(page, t.Usage, t.Incomplete, "total")
}

func renderUsageByTenant(page *display.Page, report admin.UsageReport) {
	page.Line("From %s to %s:", report.From, report.To)
	page.Row(append([]string{"TENANT", "ACCOUNT ID"}, usageColumns...)...)
	for _, t := range report.Tenants {
		if t.Deleted {
			t.Tenant += " (deleted)"
		}
		usageRow(page, t.Usage, t.Incomplete, t.Tenant, t.AccountID)
	}
}
