package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

func (a *app) placement() *cobra.Command {
	return Group("placement", "See where a new stream would go", "  flotilla placement plan --replicas 3 --spread-by az", a.placementPlan())
}

func placementFlags(flags *pflag.FlagSet, config *admin.StreamConfig) {
	flags.IntVar(&config.Replicas, "replicas", 0, "keep `n` copies, from 1 to 5")
	flags.StringSliceVar(&config.Tags, "tag", nil, "use only nodes with this `key:value`; repeatable")
	flags.StringSliceVar(&config.ExcludedTags, "exclude-tag", nil, "use no node with this `key:value`; repeatable")
	flags.StringVar(&config.SpreadBy, "spread-by", "", "a tag's `key`, such as az, whose value must differ between replicas")
	flags.StringVar(&config.Cluster, "cluster", "", "use only nodes tagged cluster:`name`")
}

func (a *app) placementPlan() *cobra.Command {
	config := admin.StreamConfig{Name: "plan"}
	cmd := a.command(&cobra.Command{
		Use:   "plan",
		Short: "Say, node by node, why a new stream would go there or not",
		Long: `Say, node by node, why a new stream would go there or not. Nothing is created.
The command fails if the stream could not be placed.`,
		Example: `  flotilla placement plan
  flotilla placement plan --replicas 3 --tag disk:ssd --spread-by az`,
	}, func(c *call) error {
		plan, err := c.api.PlanPlacement(c.ctx, config)
		if err != nil {
			return err
		}
		if err := show(c, plan, renderPlan); err != nil || plan.Refusal == "" {
			return err
		}
		return errors.New(plan.Refusal)
	})
	placementFlags(cmd.Flags(), &config)
	cmd.Flags().Var((*size)(&config.MaxBytes), "max-bytes", "how large the stream may grow, such as 10GB")
	return cmd
}

func renderPlan(page *display.Page, plan admin.PlacementPlan) {
	page.Row("NODE", "ROLE", "REASON")
	for _, v := range plan.Verdicts {
		role := ""
		if at := slices.Index(plan.Nodes, v.Node); at == 0 {
			role = "leader"
		} else if at > 0 {
			role = "follower"
		}
		page.Row(v.Node, role, v.Reason)
	}
}
