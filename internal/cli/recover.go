package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

func (a *app) streamRecover() *cobra.Command {
	var in admin.RecoverStreamOptions
	cmd := a.command(&cobra.Command{
		Use:   "recover STREAM",
		Short: "Restart a stream that has lost most of its replicas for good",
		Long: `Restart a stream from one replica, when most of them are gone for good. Writes that
only the others had are lost, even acknowledged ones. New replicas are then built
from the survivor.

Without --survivor it changes nothing, and fails with the state of each replica and
the best choice. If the cluster has lost its majority too, recover that first.`,
		Example: `  flotilla stream recover ORDERS
  flotilla stream recover ORDERS --survivor n1`,
	}, func(c *call) error { return recoverStream(c, c.args[0], in) })
	a.nameFlag(cmd, &in.Survivor, "survivor", "NODE", "the `node` whose replica is kept")
	cmd.Flags().BoolVar(&in.Force, "force", false, "go ahead although another replica has more")
	return cmd
}

func recoverStream(c *call, name string, in admin.RecoverStreamOptions) error {
	if in.Survivor != "" { // without one, the server only gives advice
		c.note("Warning: writes that only the other replicas had are lost, even acknowledged ones. Those replicas must be gone for good.")
		if err := c.confirm("restart stream %s from its replica on %s, and discard the others", name, in.Survivor); err != nil {
			return err
		}
	}
	s, err := c.api.RecoverStream(c.ctx, name, in)
	if err != nil {
		return err
	}
	return c.say("Recovered %s from %s, with %s up to sequence %d.", name, in.Survivor, display.Plural(s.Messages, "message"), s.LastSeq)
}

func (a *app) clusterRecover() *cobra.Command {
	var in admin.RecoverClusterOptions
	cmd := a.command(&cobra.Command{
		Use:   "recover",
		Short: "Restart a cluster that has lost most of its meta voters for good",
		Long: `Restart the meta group from one node, when most of its voters are gone for good.
Changes to streams, consumers and nodes that only the others had are lost. The other
nodes that still run rejoin by themselves.

Messages are not touched: "flotilla doctor" then names each stream that needs
"flotilla stream recover".`,
		Example: "  flotilla cluster recover --survivor n1",
	}, func(c *call) error { return recoverCluster(c, in) })
	a.nameFlag(cmd, &in.Survivor, "survivor", "NODE", "the `node` whose map of the cluster is kept (required)")
	return cmd
}

func recoverCluster(c *call, in admin.RecoverClusterOptions) error {
	if in.Survivor == "" {
		return UsageError(c.cmd, errors.New("missing --survivor"))
	}
	c.note("Warning: changes that only the other voters had are lost. Those voters must be gone for good, or the cluster may split in two.")
	if err := c.confirm("restart the meta group from %s alone", in.Survivor); err != nil {
		return err
	}
	leader, err := c.api.RecoverCluster(c.ctx, in)
	if err != nil {
		return err
	}
	return c.say(`Recovered the cluster, which %s now leads. "flotilla doctor" says what is left to mend.`, leader)
}
