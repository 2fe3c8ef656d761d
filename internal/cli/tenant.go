package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

func (a *app) tenantGroup() *cobra.Command {
	group := Group("tenant", "Create, limit, suspend and bill tenants", `  flotilla tenant add acme --max-storage 10GB
  flotilla queue ls --tenant acme
  flotilla tenant usage acme`,
		a.tenantList(), a.tenantInfo(), a.tenantAdd(), a.tenantLimits(), a.tenantSuspend(), a.tenantResume(), a.tenantRemove(),
		a.tenantUsage(), a.tenantKeys(), a.tenantAddKey(), a.tenantRevokeKey())
	group.Long = group.Short + `. Where TENANT may be left out, it is that of
--tenant, or else your own, which for an admin of the cluster is the default tenant, $G.`
	return group
}

// currentTenant is that of --tenant, or else the credentials' own.
func (c *call) currentTenant() (string, error) {
	if c.tenant != "" {
		return c.tenant, nil
	}
	who, err := c.api.WhoAmI(c.ctx)
	return who.Tenant, err
}

// namedTenant is for a command whose operands begin with [TENANT].
func (c *call) namedTenant() (string, error) {
	switch {
	case len(c.args) < len(operandsOf(c.cmd.Use)):
		return c.currentTenant()
	case c.tenant != "" && c.tenant != c.args[0]:
		return "", fmt.Errorf("the argument names tenant %q, and --tenant names %q", c.args[0], c.tenant)
	}
	return c.args[0], nil
}

// tenantCommand is command, for one that acts on its namedTenant.
func (a *app) tenantCommand(cmd *cobra.Command, run func(c *call, tenant string) error) *cobra.Command {
	return a.command(cmd, func(c *call) error {
		tenant, err := c.namedTenant()
		if err != nil {
			return err
		}
		return run(c, tenant)
	})
}

func (a *app) tenantList() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the tenants, but for the default one",
		Example: "  flotilla tenant ls",
	}, func(c *call) error {
		tenants, err := c.api.Tenants(c.ctx, admin.ListOptions{})
		if err != nil {
			return err
		}
		return show(c, tenants.Tenants, renderTenants)
	})
}

func renderTenants(page *display.Page, tenants []admin.Tenant) {
	if len(tenants) == 0 {
		page.Line(`There is only the default tenant; "flotilla tenant add" makes another.`)
		return
	}
	page.Row("TENANT", "ACCOUNT ID", "KEYS", "STATE", "CREATED")
	for _, t := range tenants {
		page.Row(t.Name, t.AccountID, unlessZero(len(t.Keys), display.Count), tenantState(t), display.Ago(t.Created))
	}
}

func tenantState(t admin.Tenant) string {
	if t.Suspended {
		return "suspended"
	}
	return "active"
}

func (a *app) tenantInfo() *cobra.Command {
	return a.tenantCommand(&cobra.Command{
		Use:     "info [TENANT]",
		Short:   "Show a tenant, its limits and its access keys, without their secrets",
		Example: "  flotilla tenant info acme",
	}, func(c *call, name string) error {
		t, err := c.api.Tenant(c.ctx, name)
		if err != nil {
			return err
		}
		return show(c, t, func(page *display.Page, t admin.Tenant) {
			if renderTenant(page, t); len(t.Keys) > 0 {
				page.Gap()
				renderKeys(page, t.Keys)
			}
		})
	})
}

func renderTenant(page *display.Page, t admin.Tenant) {
	page.Field("Tenant", t.Name)
	page.Field("Account id", t.AccountID)
	page.Field("State", tenantState(t))
	page.Field("Created", unlessZero(t.Created, display.Ago))
	page.Field("Audited", map[bool]string{true: "changes, refusals and data", false: "changes and refusals"}[t.AuditData])
	page.Gap()
	renderLimits(page, t.Limits)
}

func (a *app) tenantAdd() *cobra.Command {
	var wanted admin.NewTenant
	cmd := a.command(&cobra.Command{
		Use:     "add NAME",
		Aliases: []string{"create"},
		Short:   "Create a tenant, and print its first access key",
		Long: `Create a tenant, and print its first access key, which is for SQS. Its other clients
need "flotilla credential create".`,
		Example: `  flotilla tenant add acme --max-storage 10GB --messages-in 1000
  flotilla tenant add acme --json | jq -r .secret_key`,
	}, func(c *call) error {
		wanted.Name = c.args[0]
		key, err := c.api.CreateTenant(c.ctx, wanted)
		if err != nil {
			return err
		}
		return showNewKey(c, key)
	})
	limitFlags(cmd, &wanted.Limits)
	return cmd
}

func (a *app) tenantSuspend() *cobra.Command {
	return a.tenantCommand(&cobra.Command{
		Use:     "suspend TENANT",
		Short:   "Drop and refuse a tenant's clients, and keep its data",
		Example: "  flotilla tenant suspend acme",
	}, func(c *call, name string) error {
		if _, err := c.api.SuspendTenant(c.ctx, name); err != nil {
			return err
		}
		return c.say("Suspended tenant %s.", name)
	})
}

func (a *app) tenantResume() *cobra.Command {
	return a.tenantCommand(&cobra.Command{
		Use:     "resume TENANT",
		Short:   "Let a suspended tenant's clients in again",
		Example: "  flotilla tenant resume acme",
	}, func(c *call, name string) error {
		if _, err := c.api.ResumeTenant(c.ctx, name); err != nil {
			return err
		}
		return c.say("Resumed tenant %s.", name)
	})
}

func (a *app) tenantRemove() *cobra.Command {
	var options admin.DeleteTenantOptions
	cmd := a.tenantCommand(&cobra.Command{
		Use:     "rm TENANT",
		Aliases: []string{"remove", "delete"},
		Short:   "Delete a tenant, with its keys and credentials",
		Long:    "Delete a tenant, with its keys and credentials. Without --contents, it must have no streams, queues or exchanges.",
		Example: `  flotilla tenant rm acme
  flotilla tenant rm acme --contents`,
	}, func(c *call, name string) error {
		if _, err := c.api.Tenant(c.ctx, name); err != nil {
			return err
		}
		with := "its keys and credentials"
		if options.Contents {
			with += ", and all of its streams, queues and exchanges"
		}
		if err := c.confirm("delete tenant %s, %s", name, with); err != nil {
			return err
		}
		if err := c.api.DeleteTenant(c.ctx, name, options); err != nil {
			return err
		}
		return c.say("Deleted tenant %s.", name)
	})
	cmd.Flags().BoolVar(&options.Contents, "contents", false, "delete its streams, queues and exchanges too")
	return cmd
}
