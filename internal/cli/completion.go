package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

// completionTimeout is how long a press of Tab may freeze the shell.
const completionTimeout = 3 * time.Second

func completionCommand() *cobra.Command {
	const use = "completion SHELL"
	return &cobra.Command{
		Use:   use,
		Short: "Print the completion script for bash, zsh, fish or powershell",
		Long: `Print a shell's completion script. It completes commands and flags, and asks the
cluster for the names of streams, consumers, queues, exchanges, tenants, credentials and nodes.`,
		Example: `  source <(flotilla completion bash)
  flotilla completion zsh > "${fpath[1]}/_flotilla"
  flotilla completion fish > ~/.config/fish/completions/flotilla.fish`,
		Args:      operandsOf(use).check,
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		RunE: func(cmd *cobra.Command, args []string) error {
			root, out := cmd.Root(), cmd.OutOrStdout()
			switch args[0] {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			case "fish":
				return root.GenFishCompletion(out, true)
			case "powershell":
				return root.GenPowerShellCompletionWithDesc(out)
			}
			return fmt.Errorf("no completion for %q; choose from %s", args[0], strings.Join(cmd.ValidArgs, ", "))
		},
	}
}

func (a *app) completeOperands(o operands) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		operand := o.at(len(args))
		if operand == "FILE" {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return a.completeNames(operand)(cmd, args, prefix)
	}
}

// completeNames offers the names of the cluster's STREAMs, CONSUMERs, QUEUEs, EXCHANGEs, TENANTs, KEYs, CREDENTIALs or NODEs.
// A failure offers none, since a message would land in the line being typed.
func (a *app) completeNames(operand string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		api, err := a.connect()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer api.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		c := a.newCall(ctx, cmd, args, api)
		return slices.DeleteFunc(c.names(operand), func(name string) bool {
			return !strings.HasPrefix(name, prefix) || !plainWord(name)
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

// plainWord keeps other users' names from a shell that might expand them:
// completion scripts evaluate the line that has been typed so far.
func plainWord(name string) bool {
	return name == display.Safe(name) && !strings.ContainsAny(name, " $`\\\"'();&|<>{}[]*?!#~")
}

func (c *call) names(operand string) []string {
	switch operand {
	case "STREAM":
		streams, _ := c.api.Streams(c.ctx, admin.ListOptions{})
		return collect(streams.Streams, func(s admin.Stream) string { return s.Name })
	case "CONSUMER":
		consumers, _ := c.api.Consumers(c.ctx, c.args[0], admin.ListOptions{})
		return collect(consumers.Consumers, func(c admin.Consumer) string { return c.Name })
	case "QUEUE":
		queues, _ := c.api.Queues(c.ctx, admin.ListOptions{})
		return collect(queues.Queues, func(q admin.Queue) string { return q.Name })
	case "EXCHANGE":
		exchanges, _ := c.api.Exchanges(c.ctx, admin.ListOptions{})
		return collect(exchanges.Exchanges, func(e admin.Exchange) string { return e.Name })
	case "TENANT":
		tenants, _ := c.api.Tenants(c.ctx, admin.ListOptions{})
		return collect(tenants.Tenants, func(t admin.Tenant) string { return t.Name })
	case "KEY":
		tenant, _ := c.api.Tenant(c.ctx, c.args[0])
		return collect(tenant.Keys, func(k admin.AccessKey) string { return k.AccessKey })
	case "CREDENTIAL":
		tenant, _ := c.currentTenant()
		credentials, _ := c.api.Credentials(c.ctx, tenant)
		return collect(credentials, func(c admin.Credential) string { return c.Name })
	case "NODE":
		cluster, _ := c.api.Cluster(c.ctx)
		return collect(cluster.Nodes, func(n admin.Node) string { return n.Name })
	}
	return nil
}

func collect[T any](items []T, text func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}

// nameFlag adds a flag whose value names a STREAM, a QUEUE or a NODE.
func (a *app) nameFlag(cmd *cobra.Command, value *string, flag, operand, usage string) {
	cmd.Flags().StringVar(value, flag, "", usage)
	completeFlag(cmd, flag, a.completeNames(operand))
}

// choiceFlag adds a flag whose value is one of a few.
func choiceFlag[T ~string](cmd *cobra.Command, value *T, flag, usage string, choices ...T) {
	words := collect(choices, func(choice T) string { return string(choice) })
	cmd.Flags().Var(choice[T]{value, words}, flag, usage+": "+strings.Join(words, ", "))
	completeFlag(cmd, flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // the flag is misspelled, or defined twice
	}
}
