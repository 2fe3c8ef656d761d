package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

func (a *app) tenantGroup() *cobra.Command {
	return Group("tenant", "Create tenants, and their access keys for SQS", `  flotilla tenant add acme
  flotilla queue ls --tenant acme`,
		a.tenantList(), a.tenantInfo(), a.tenantAdd(), a.tenantRemove(), a.tenantAddKey(), a.tenantRevokeKey())
}

func (a *app) tenantList() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the tenants, but for the default one",
		Example: "  flotilla tenant ls",
	}, func(c *call) error {
		tenants, err := c.api.Tenants(c.ctx)
		if err != nil {
			return err
		}
		return show(c, tenants, renderTenants)
	})
}

func renderTenants(page *display.Page, tenants []admin.Tenant) {
	if len(tenants) == 0 {
		page.Line(`There is only the default tenant; "flotilla tenant add" makes another.`)
		return
	}
	page.Row("TENANT", "ACCOUNT ID", "KEYS", "CREATED")
	for _, t := range tenants {
		page.Row(t.Name, t.AccountID, display.Count(len(t.Keys)), display.Ago(t.Created))
	}
}

func (a *app) tenantInfo() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "info TENANT",
		Short:   "Show a tenant and its access keys, without their secrets",
		Example: "  flotilla tenant info acme",
	}, func(c *call) error {
		t, err := c.api.Tenant(c.ctx, c.args[0])
		if err != nil {
			return err
		}
		return show(c, t, renderTenant)
	})
}

func renderTenant(page *display.Page, t admin.Tenant) {
	page.Field("Tenant", t.Name)
	page.Field("Account id", t.AccountID)
	page.Field("Created", display.Ago(t.Created))
	page.Field("Keys", display.Count(len(t.Keys)))
	if len(t.Keys) > 0 {
		page.Gap()
		page.Row("ACCESS KEY", "CREATED")
	}
	for _, key := range t.Keys {
		page.Row(key.AccessKey, display.Ago(key.Created))
	}
}

func (a *app) tenantAdd() *cobra.Command {
	return a.credentialsCommand(&cobra.Command{
		Use:     "add NAME",
		Aliases: []string{"create"},
		Short:   "Create a tenant, and print its first access key",
		Example: `  flotilla tenant add acme
  flotilla tenant add acme --json | jq -r .secret_key`,
	}, (*admin.Client).CreateTenant)
}

func (a *app) tenantAddKey() *cobra.Command {
	return a.credentialsCommand(&cobra.Command{
		Use:     "add-key TENANT",
		Short:   "Give a tenant one more access key, and print it",
		Example: "  flotilla tenant add-key acme",
	}, (*admin.Client).CreateAccessKey)
}

func (a *app) credentialsCommand(cmd *cobra.Command, create func(*admin.Client, context.Context, string) (admin.Credentials, error)) *cobra.Command {
	return a.command(cmd, func(c *call) error {
		credentials, err := create(c.api, c.ctx, c.args[0])
		if err != nil {
			return err
		}
		defer c.note("Keep the secret key: it is not shown again.")
		return show(c, credentials, renderCredentials)
	})
}

func renderCredentials(page *display.Page, c admin.Credentials) {
	page.Field("Tenant", c.Name)
	page.Field("Account id", c.AccountID)
	page.Field("Access key", c.AccessKey)
	page.Field("Secret key", c.SecretKey)
}

func (a *app) tenantRemove() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "rm TENANT",
		Aliases: []string{"remove", "delete"},
		Short:   "Delete a tenant that has no streams, queues or exchanges",
		Example: "  flotilla tenant rm acme",
	}, func(c *call) error {
		t, err := c.api.Tenant(c.ctx, c.args[0])
		if err != nil {
			return err
		}
		if err := c.confirm("delete tenant %s (%s)", t.Name, display.Plural(len(t.Keys), "access key")); err != nil {
			return err
		}
		if err := c.api.DeleteTenant(c.ctx, t.Name); err != nil {
			return err
		}
		return c.say("Deleted tenant %s.", t.Name)
	})
}

func (a *app) tenantRevokeKey() *cobra.Command {
	return a.command(&cobra.Command{
		Use:   "revoke-key TENANT KEY",
		Short: "Take an access key from a tenant",
		Long: `Take an access key from a tenant. It is then as any unknown key: nodes with
--sqs-require-auth refuse it, and the others take it for the default tenant.`,
		Example: "  flotilla tenant revoke-key acme FLOTEXAMPLE234567ABC",
	}, func(c *call) error {
		tenant, key := c.args[0], c.args[1]
		if err := c.confirm("revoke that access key of tenant %s for good", tenant); err != nil {
			return err
		}
		if err := c.api.RevokeAccessKey(c.ctx, tenant, key); err != nil {
			return err
		}
		return c.say("Revoked %s.", key)
	})
}
