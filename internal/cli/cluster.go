package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/internal/cli/client"
	"github.com/flotillamq/flotilla/internal/cli/display"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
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
		return present(c, client.Get("cluster"), func(page *display.Page, info proto.ClusterInfo) {
			page.Field("Cluster", cmp.Or(string(info.ID), "not formed yet"))
			page.Field("Meta leader", cmp.Or(info.Leader, "none"))
			page.Field("Version", fmt.Sprint(info.Version))
			page.Gap()
			renderNodes(page, info)
		})
	})
}

func (a *app) clusterStepDown() *cobra.Command {
	var to string
	cmd := a.command(&cobra.Command{
		Use:   "stepdown",
		Short: "Hand the meta leadership to another node",
		Example: `  flotilla cluster stepdown
  flotilla cluster stepdown --to n2`,
	}, func(c *call) error { return stepDown(c, "the cluster", to, "cluster", "stepdown") })
	a.nameFlag(cmd, &to, "to", "NODE", "the `node` that should lead (default: any other)")
	return cmd
}

func stepDown(c *call, what, to string, route ...string) error {
	request := client.Post(schema.StepDown{To: to}, route...)
	request.Repeatable = to != "" // it succeeds at once if that node leads
	return present(c, request, func(page *display.Page, r schema.Leader) {
		page.Line("%s now leads %s.", r.Leader, what)
	})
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
		request := client.Post(nil, "cluster", "upgrade")
		request.Repeatable = true
		return present(c, request, func(page *display.Page, r schema.Version) {
			page.Line("The cluster runs at version %d.", r.Version)
		})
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
	request := func(dryRun bool) client.Request {
		r := client.Post(schema.Rebalance{DryRun: dryRun}, "cluster", "rebalance")
		r.Repeatable, r.Unbounded = true, !dryRun
		return r
	}
	result, err := fetch[schema.Moves](c, request(true))
	if err != nil {
		return err
	}
	if dryRun {
		return result.show(c, renderMoves("Would make %s; nothing has changed."))
	}
	planned := len(result.value.Moves)
	err = c.perform(job{
		title: "Rebalancing", repeatable: true, interrupted: "moves that have begun will finish",
		run: func(c *call) (err error) {
			result, err = fetch[schema.Moves](c, request(false))
			return err
		},
		measure: func(c *call) (display.Step, error) {
			r, err := fetch[schema.Moves](c, request(true))
			left := len(r.value.Moves)
			planned = max(planned, left)
			return countdown(planned, left, fmt.Sprintf("%s yet to begin", display.Plural(left, "move"))), err
		},
	})
	if err != nil {
		return err
	}
	return result.show(c, renderMoves("Made %s."))
}

func countdown(total, left int, text string) display.Step {
	return display.Step{Done: uint64(total - left), Total: uint64(total), Text: text}
}

func renderMoves(summary string) func(*display.Page, schema.Moves) {
	return func(page *display.Page, r schema.Moves) {
		if len(r.Moves) == 0 {
			page.Line("The cluster is balanced; there is nothing to move.")
			return
		}
		page.Row("MOVE", "TENANT", "STREAM", "FROM", "TO")
		for _, m := range r.Moves {
			page.Row(string(m.Kind), m.Tenant, m.Stream, m.From, m.To)
		}
		page.Gap()
		page.Line(summary, display.Plural(len(r.Moves), "move"))
	}
}
