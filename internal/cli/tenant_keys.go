package cli

import (
	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

func (a *app) tenantKeys() *cobra.Command {
	return a.tenantCommand(&cobra.Command{
		Use:     "keys [TENANT]",
		Short:   "List a tenant's access keys for SQS, without their secrets",
		Example: "  flotilla tenant keys acme",
	}, func(c *call, name string) error {
		t, err := c.api.Tenant(c.ctx, name)
		if err != nil {
			return err
		}
		if len(t.Keys) == 0 {
			return c.say("Tenant %s has no access keys, or you are not an admin of it.", t.Name)
		}
		return show(c, t.Keys, renderKeys)
	})
}

func renderKeys(page *display.Page, keys []admin.AccessKey) {
	page.Row("ACCESS KEY", "ROLE", "CREATED")
	for _, key := range keys {
		page.Row(key.AccessKey, key.Role, display.Ago(key.Created))
	}
}

func (a *app) tenantAddKey() *cobra.Command {
	options := admin.AccessKeyOptions{Role: admin.RoleOperator}
	cmd := a.tenantCommand(&cobra.Command{
		Use:     "add-key [TENANT]",
		Short:   "Give a tenant one more access key, and print it",
		Example: "  flotilla tenant add-key acme --role app",
	}, func(c *call, name string) error {
		key, err := c.api.CreateAccessKey(c.ctx, name, options)
		if err != nil {
			return err
		}
		return showNewKey(c, key)
	})
	roleFlag(cmd, &options.Role)
	return cmd
}

func showNewKey(c *call, key admin.Credentials) error {
	defer c.note("Keep the secret key: it is not shown again.")
	return show(c, key, func(page *display.Page, key admin.Credentials) {
		page.Field("Tenant", key.Name)
		page.Field("Account id", key.AccountID)
		page.Field("Access key", key.AccessKey)
		page.Field("Secret key", key.SecretKey)
	})
}

func (a *app) tenantRevokeKey() *cobra.Command {
	return a.tenantCommand(&cobra.Command{
		Use:   "revoke-key [TENANT] KEY",
		Short: "Take an access key from a tenant",
		Long: `Take an access key from a tenant. It is then as any unknown key: a closed cluster
refuses it, and an open one takes it for the default tenant.`,
		Example: "  flotilla tenant revoke-key acme FLOTEXAMPLE234567ABC",
	}, func(c *call, tenant string) error {
		key := c.args[len(c.args)-1]
		if err := c.confirm("revoke that access key of tenant %s for good", tenant); err != nil {
			return err
		}
		if err := c.api.RevokeAccessKey(c.ctx, tenant, key); err != nil {
			return err
		}
		return c.say("Revoked %s.", key)
	})
}
