package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

func (a *app) cluster() *cobra.Command {
	return Group("cluster", "See, rebalance, upgrade and recover the cluster", `  flotilla cluster status
  flotilla cluster rebalance --dry-run`, a.clusterStatus(), a.clusterStepDown(), a.clusterRebalance(), a.clusterUpgrade(), a.clusterRecover())
}

func (a *app) clusterStatus() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "status",
		Short:   "Show the meta leader and the nodes",
		Example: "  flotilla cluster status",
	}, func(c *call) error {
		info, err := c.api.Cluster(c.ctx)
		if err != nil {
			return err
		}
		return show(c, info, func(page *display.Page, info admin.Cluster) {
			page.Field("Cluster", cmp.Or(info.ID, "not formed yet"))
			page.Field("Meta leader", cmp.Or(info.Leader, "none"))
			page.Field("Version", fmt.Sprint(info.Version))
			page.Gap()
			renderNodes(page, info)
		})
	})
}

func (a *app) clusterStepDown() *cobra.Command {
	var options admin.StepDownOptions
	cmd := a.command(&cobra.Command{
		Use:   "stepdown",
		Short: "Hand the meta leadership to another node",
		Example: `  flotilla cluster stepdown
  flotilla cluster stepdown --to n2`,
	}, func(c *call) error {
		leader, err := c.api.StepDownCluster(c.ctx, options)
		if err != nil {
			return err
		}
		return c.say("%s now leads the cluster.", leader)
	})
	a.nameFlag(cmd, &options.To, "to", "NODE", "the `node` that should lead (default: any other)")
	return cmd
}

func (a *app) clusterUpgrade() *cobra.Command {
	return a.command(&cobra.Command{
		Use:   "upgrade",
		Short: "Finish an upgrade, once every node runs the new build",
		Long: `Raise the cluster's version to the one that its nodes' build supports. Until then the
cluster behaves as the older build does, and nodes can be rolled back. Afterwards
the older build refuses to start. Every node must be online.`,
		Example: "  flotilla cluster upgrade",
	}, func(c *call) error {
		if err := c.confirm("raise the cluster's version, after which no node can be rolled back"); err != nil {
			return err
		}
		version, err := c.api.Upgrade(c.ctx)
		if err != nil {
			return err
		}
		return c.say("The cluster runs at version %d.", version)
	})
}

func (a *app) clusterRebalance() *cobra.Command {
	var dryRun bool
	cmd := a.command(&cobra.Command{
		Use:   "rebalance",
		Short: "Even out stream leaders and replicas over the nodes",
		Example: `  flotilla cluster rebalance --dry-run
  flotilla cluster rebalance`,
	}, func(c *call) error { return rebalance(c, dryRun) })
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list the moves, and make none")
	return cmd
}

func rebalance(c *call, dryRun bool) error {
	plan := admin.RebalanceOptions{DryRun: true}
	moves, err := c.api.Rebalance(c.ctx, plan)
	if err != nil {
		return err
	}
	if dryRun {
		return show(c, moves, renderMoves("Would make %s; nothing has changed."))
	}
	planned := len(moves)
	err = c.perform(job{
		title: "Rebalancing", repeatable: true, interrupted: "moves that have begun will finish",
		run: func(c *call) (err error) {
			moves, err = c.api.Rebalance(c.ctx, admin.RebalanceOptions{})
			return err
		},
		measure: func(c *call) (display.Step, error) {
			unmade, err := c.api.Rebalance(c.ctx, plan)
			left := len(unmade)
			planned = max(planned, left)
			return countdown(planned, left, fmt.Sprintf("%s yet to begin", display.Plural(left, "move"))), err
		},
	})
	if err != nil {
		return err
	}
	return show(c, moves, renderMoves("Made %s."))
}

func countdown(total, left int, text string) display.Step {
	return display.Step{Done: uint64(total - left), Total: uint64(total), Text: text}
}

func renderMoves(summary string) func(*display.Page, []admin.Move) {
	return func(page *display.Page, moves []admin.Move) {
		if len(moves) == 0 {
			page.Line("The cluster is balanced; there is nothing to move.")
			return
		}
		page.Row("MOVE", "TENANT", "STREAM", "FROM", "TO")
		for _, m := range moves {
			page.Row(m.Kind, m.Tenant, m.Stream, m.From, m.To)
		}
		page.Gap()
		page.Line(summary, display.Plural(len(moves), "move"))
	}
}
