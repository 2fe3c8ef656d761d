package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

// limit is one of a tenant's, with its places in Limits and in a patch.
type limit struct {
	flag, label string
	inBytes     bool
	value       *uint64
	patched     **uint64
}

func limitsIn(l *admin.Limits, p *admin.LimitsPatch) []limit {
	list := []limit{
		{"max-storage", "Storage", true, &l.StorageBytes, &p.StorageBytes},
		{"max-streams", "Streams and queues", false, &l.Streams, &p.Streams},
		{"max-consumers", "Consumers", false, &l.Consumers, &p.Consumers},
		{"max-exchanges", "Exchanges", false, &l.Exchanges, &p.Exchanges},
		{"max-bindings", "Bindings", false, &l.Bindings, &p.Bindings},
		{"max-connections", "Connections", false, &l.Connections, &p.Connections},
	}
	addRates := func(prefix, suffix string, r *admin.Rates, p *admin.RatesPatch) {
		list = append(list,
			limit{prefix + "messages-in", "Messages in" + suffix, false, &r.MessagesIn, &p.MessagesIn},
			limit{prefix + "bytes-in", "Bytes in" + suffix, true, &r.BytesIn, &p.BytesIn},
			limit{prefix + "messages-out", "Messages out" + suffix, false, &r.MessagesOut, &p.MessagesOut},
			limit{prefix + "bytes-out", "Bytes out" + suffix, true, &r.BytesOut, &p.BytesOut})
	}
	addRates("", " per second", &l.Rates, &p.Rates)
	addRates("connection-", " per second and connection", &l.ConnectionRates, &p.ConnectionRates)
	return list
}

func limitFlags(cmd *cobra.Command, limits *admin.Limits) {
	for _, l := range limitsIn(limits, new(admin.LimitsPatch)) {
		if usage := "limit the " + strings.ToLower(l.label) + " to "; l.inBytes {
			cmd.Flags().Var((*size)(l.value), l.flag, usage+"this much, such as 10MB")
		} else {
			cmd.Flags().Uint64Var(l.value, l.flag, 0, usage+"`n`")
		}
	}
}

// givenLimits returns nil if no flag has set any.
func givenLimits(c *call, limits *admin.Limits) (given *admin.LimitsPatch) {
	patch := new(admin.LimitsPatch)
	for _, l := range limitsIn(limits, patch) {
		if c.cmd.Flags().Changed(l.flag) {
			*l.patched, given = l.value, patch
		}
	}
	return given
}

func renderLimits(page *display.Page, limits admin.Limits) {
	if limits == (admin.Limits{}) {
		page.Line("It has no limits.")
		return
	}
	page.Row("LIMIT", "AT MOST")
	for _, l := range limitsIn(&limits, new(admin.LimitsPatch)) {
		switch {
		case *l.value == 0:
		case l.inBytes:
			page.Row(l.label, display.Bytes(*l.value))
		default:
			page.Row(l.label, display.Count(*l.value))
		}
	}
}

func (a *app) tenantLimits() *cobra.Command {
	var limits admin.Limits
	var auditData bool
	cmd := a.tenantCommand(&cobra.Command{
		Use:     "limits [TENANT]",
		Aliases: []string{"edit"},
		Short:   "Show a tenant's quotas and rate limits, or change some",
		Long:    "Show a tenant's quotas and rate limits, or change those that are given. A limit of 0 is none.",
		Example: `  flotilla tenant limits acme --max-storage 10GB --messages-in 1000
  flotilla tenant limits acme --messages-in 0 --audit-data`,
	}, func(c *call, name string) (err error) {
		patch := admin.TenantPatch{Limits: givenLimits(c, &limits)}
		if c.cmd.Flags().Changed("audit-data") {
			patch.AuditData = &auditData
		}
		var t admin.Tenant
		if patch == (admin.TenantPatch{}) {
			t, err = c.api.Tenant(c.ctx, name)
		} else {
			t, err = c.api.UpdateTenant(c.ctx, name, patch)
		}
		if err != nil {
			return err
		}
		return show(c, t, renderTenant)
	})
	limitFlags(cmd, &limits)
	cmd.Flags().BoolVar(&auditData, "audit-data", false, "have the audit log record its publishes and reads too")
	return cmd
}
