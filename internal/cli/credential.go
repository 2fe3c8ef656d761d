package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

// maxPasswordInput is past the longest password, which the cluster then refuses.
const maxPasswordInput = 4 << 10

func (a *app) whoami() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "whoami",
		Short:   "Show the tenant and the rights of your credentials",
		Example: "  flotilla whoami --token-file admin.token",
	}, func(c *call) error {
		who, err := c.api.WhoAmI(c.ctx)
		if err != nil {
			return err
		}
		return show(c, who, func(page *display.Page, who admin.Identity) {
			page.Field("Credential", cmp.Or(who.Credential, "none, as a guest"))
			page.Field("Kind", who.Kind)
			page.Field("Tenant", who.Tenant)
			page.Field("Account id", who.AccountID)
			page.Field("Role", roleText(who.Role, who.Cluster))
		})
	})
}

func roleText(role string, cluster bool) string {
	if cluster {
		return role + " of the cluster"
	}
	return role
}

func roleFlag(cmd *cobra.Command, role *string) {
	choiceFlag(cmd, role, "role", "what it may do", admin.RoleRead, admin.RoleApp, admin.RoleOperator, admin.RoleAdmin)
}

func (a *app) credential() *cobra.Command {
	return Group("credential", "Create and revoke tokens, passwords, nkeys and certificates", `  flotilla credential create root --role admin --cluster
  flotilla credential create billing --role app --tenant acme`,
		a.credentialList(), a.credentialCreate(), a.credentialRevoke())
}

func (a *app) credentialList() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the credentials that the cluster stores for a tenant",
		Example: "  flotilla credential ls --tenant acme",
	}, func(c *call) error {
		tenant, err := c.currentTenant()
		if err != nil {
			return err
		}
		credentials, err := c.api.Credentials(c.ctx, tenant)
		if err != nil {
			return err
		}
		return show(c, credentials, renderCredentialList)
	})
}

func renderCredentialList(page *display.Page, credentials []admin.Credential) {
	if len(credentials) == 0 {
		page.Line(`The cluster stores no credentials for this tenant; "flotilla credential create" makes one.`)
		return
	}
	page.Row("CREDENTIAL", "KIND", "ROLE", "SUBJECTS", "LOGIN", "CREATED")
	for _, c := range credentials {
		subjects := "all"
		if c.Permissions != nil {
			subjects = "limited"
		}
		page.Row(c.Name, c.Kind, roleText(c.Role, c.Cluster), subjects, cmp.Or(c.User, c.Identity), display.Ago(c.Created))
	}
}

func (a *app) credentialCreate() *cobra.Command {
	var wanted admin.NewCredential
	var permissions admin.Permissions
	var passwordStdin, responses bool
	cmd := a.command(&cobra.Command{
		Use:     "create NAME",
		Aliases: []string{"add"},
		Short:   "Create a credential, and print its secret",
		Long: `Create a credential, by default a token, and print its secret. That is not shown again.

The cluster's first credential closes it, for good, to clients that have none. It must
therefore have --role admin --cluster.

Only NATS takes a credential with subject permissions.`,
		Example: `  flotilla credential create root --role admin --cluster
  flotilla credential create billing --tenant acme --role app --json | jq -r .secret
  flotilla credential create alice --role operator --password-stdin < password.txt
  flotilla credential create edge --role app --kind certificate --identity edge.example.com
  flotilla credential create sensor --role app --kind nkey --publish-allow 'readings.>'`,
	}, func(c *call) (err error) {
		if wanted.Name = c.args[0]; wanted.Role == "" {
			return UsageError(c.cmd, errors.New("missing --role"))
		}
		if passwordStdin {
			wanted.Kind = cmp.Or(wanted.Kind, admin.CredentialPassword)
			if wanted.Password, err = readPassword(c); err != nil {
				return err
			}
		}
		if responses {
			permissions.Responses = new(admin.Responses)
		}
		wanted.Permissions = givenPermissions(&permissions)
		return createCredential(c, wanted)
	})
	flags := cmd.Flags()
	roleFlag(cmd, &wanted.Role)
	flags.BoolVar(&wanted.Cluster, "cluster", false, "extend the role to the nodes and all tenants")
	choiceFlag(cmd, &wanted.Kind, "kind", "how it is proved",
		admin.CredentialToken, admin.CredentialPassword, admin.CredentialNKey, admin.CredentialCertificate)
	flags.BoolVar(&passwordStdin, "password-stdin", false, "read the password from standard input, instead of making one up")
	flags.StringVar(&wanted.Identity, "identity", "", "a `name` in the client certificate, or the public nkey")
	for _, rule := range subjectRules(&permissions) {
		flags.StringArrayVar(rule.patterns, rule.flag, nil, rule.usage+" under this `pattern`; repeatable")
	}
	flags.BoolVar(&responses, "allow-responses", false, "let it answer each request that it receives once, and publish only what --publish-allow adds")
	return cmd
}

type subjectRule struct {
	flag, usage string
	patterns    *[]string
}

func subjectRules(p *admin.Permissions) []subjectRule {
	return []subjectRule{
		{"publish-allow", "let it publish only", &p.Publish.Allow}, {"publish-deny", "do not let it publish", &p.Publish.Deny},
		{"subscribe-allow", "let it subscribe only", &p.Subscribe.Allow}, {"subscribe-deny", "do not let it subscribe", &p.Subscribe.Deny},
	}
}

// givenPermissions returns nil unless a flag has set some.
func givenPermissions(p *admin.Permissions) *admin.Permissions {
	if p.Responses != nil || slices.ContainsFunc(subjectRules(p), func(r subjectRule) bool { return len(*r.patterns) > 0 }) {
		return p
	}
	return nil
}

func readPassword(c *call) (string, error) {
	if c.isTerminal(c.cmd.InOrStdin()) {
		return "", errors.New("the terminal would show the password; give --password-stdin a pipe or a file")
	}
	input, err := io.ReadAll(io.LimitReader(c.cmd.InOrStdin(), maxPasswordInput))
	if err != nil {
		return "", fmt.Errorf("cannot read the password: %w", err)
	}
	password := strings.TrimSuffix(strings.TrimSuffix(string(input), "\n"), "\r")
	if password == "" || strings.ContainsAny(password, "\r\n") || !utf8.ValidString(password) {
		return "", errors.New("standard input must hold the password, as one line of UTF-8")
	}
	return password, nil
}

func createCredential(c *call, wanted admin.NewCredential) error {
	who, err := c.api.WhoAmI(c.ctx)
	if err != nil {
		return err
	}
	created, err := c.api.CreateCredential(c.ctx, cmp.Or(c.tenant, who.Tenant), wanted)
	if err != nil {
		return err
	}
	err = show(c, created, renderCredential)
	if created.Secret != "" {
		c.note("Keep the secret: it is not shown again.")
	}
	if who.Credential == "" {
		c.note("The cluster is closed now: every client needs credentials, and these commands too.")
	}
	return err
}

func renderCredential(page *display.Page, c admin.Credential) {
	page.Field("Credential", c.Name)
	page.Field("Tenant", c.Tenant)
	page.Field("Kind", c.Kind)
	page.Field("Role", roleText(c.Role, c.Cluster))
	page.Field("User", c.User)
	page.Field("Identity", c.Identity)
	page.Field("Secret", c.Secret)
}

func (a *app) credentialRevoke() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "revoke CREDENTIAL",
		Aliases: []string{"rm"},
		Short:   "Revoke a credential by its name, and close its connections",
		Example: "  flotilla credential revoke billing --tenant acme",
	}, func(c *call) error {
		tenant, err := c.currentTenant()
		if err != nil {
			return err
		}
		// The argument is not repeated until it is known to be a name, and no secret.
		if err := c.confirm("revoke that credential of tenant %s for good, and close its connections", tenant); err != nil {
			return err
		}
		if err := c.api.RevokeCredential(c.ctx, tenant, c.args[0]); err != nil {
			return err
		}
		return c.say("Revoked %s.", c.args[0])
	})
}
