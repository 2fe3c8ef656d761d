package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

func (a *app) node() *cobra.Command {
	return Group("node", "List, drain and remove nodes", `  flotilla node ls
  flotilla node drain n3`, a.nodeList(), a.nodeInfo(), a.nodeDrain(), a.nodeUndrain(), a.nodeRemove())
}

func (a *app) nodeList() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the nodes",
		Example: "  flotilla node ls",
	}, func(c *call) error {
		info, err := c.api.Cluster(c.ctx)
		if err != nil {
			return err
		}
		return show(c, info, renderNodes)
	})
}

func renderNodes(page *display.Page, info admin.Cluster) {
	page.Row("NODE", "STATE", "META", "REPLICAS", "FREE", "HTTP", "TAGS")
	for _, n := range info.Nodes {
		role := ""
		if n.Name == info.Leader {
			role = "leader"
		} else if n.Voter {
			role = "voter"
		}
		page.Row(n.Name, nodeState(n), role, display.Count(n.Replicas), freeSpace(n), n.Addresses.HTTP, strings.Join(n.Tags, ","))
	}
}

func nodeState(n admin.Node) string {
	state := "online"
	if !n.Online {
		state = "offline"
	} else if !n.Healthy {
		state = "unhealthy"
	}
	for _, resource := range n.Shortages {
		if storage, isQuota := strings.CutSuffix(resource, "_quota"); isQuota {
			state += ",over-" + storage + "-quota"
		} else {
			state += ",low-" + resource
		}
	}
	if n.Superseded {
		state += ",superseded"
	}
	if n.Draining {
		state += ",draining"
	}
	return state
}

func freeSpace(n admin.Node) string {
	if !n.Online {
		return ""
	}
	return display.Bytes(n.FreeBytes)
}

func (a *app) nodeInfo() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "info NODE",
		Short:   "Show a node and what it holds",
		Example: "  flotilla node info n1",
	}, func(c *call) error {
		node, err := c.api.Node(c.ctx, c.args[0])
		if err != nil {
			return err
		}
		return show(c, node, renderNode)
	})
}

func renderNode(page *display.Page, n admin.NodeStatus) {
	page.Field("Node", n.Name)
	page.Field("ID", n.ID)
	page.Field("State", nodeState(n.Node))
	page.Field("Meta voter", map[bool]string{true: "yes", false: "no"}[n.Voter])
	page.Field("Version", fmt.Sprint(n.Version))
	page.Field("Tags", strings.Join(n.Tags, ", "))
	page.Field("NATS", n.Addresses.NATS)
	page.Field("HTTP", n.Addresses.HTTP)
	page.Field("Queue", n.Addresses.Queue)
	page.Field("SQS", n.Addresses.SQS)
	page.Field("Replicas", display.Count(n.Replicas))
	page.Field("Leads", display.Plural(n.Leaders, "stream"))
	page.Field("Stored", display.Bytes(n.Bytes))
	page.Field("Free", freeSpace(n.Node))
	page.Field("Encryption", encryptionState(n.Encryption))
	if e := n.Encryption; e != nil {
		page.Field("Key", e.Key)
		page.Field("Old keys in use", strings.Join(e.OldKeys, ", "))
		page.Field("Plain files", unlessZero(e.Plain, func(bool) string { return "some remain" }))
		page.Field("Stale SQS secrets", unlessZero(e.StaleSecrets, display.Count))
	}
	for _, reason := range n.Stuck {
		page.Field("Stuck", reason)
	}
}

func encryptionState(e *admin.Encryption) string {
	switch {
	case e == nil:
		return ""
	case e.Key == "" && e.Settled:
		return "off"
	case e.Key == "":
		return "off,rekeying"
	case e.Settled:
		return "on"
	}
	return "on,rekeying"
}

func (a *app) nodeDrain() *cobra.Command {
	var noWait bool
	cmd := a.command(&cobra.Command{
		Use:   "drain NODE",
		Short: "Move every replica off a node, and place no more there",
		Long: `Move every replica off a node, and place no more there. The cluster does the work,
so it carries on if this command is stopped. The command fails if some replicas
have nowhere to go; the node then keeps them, and stays draining.

A restart needs no drain: on SIGTERM a node hands its leaderships over.`,
		Example: `  flotilla node drain n3
  flotilla node drain n3 --no-wait`,
	}, func(c *call) error { return drain(c, c.args[0], noWait) })
	noWaitFlag(cmd, &noWait)
	return cmd
}

func noWaitFlag(cmd *cobra.Command, noWait *bool) {
	cmd.Flags().BoolVar(noWait, "no-wait", false, "return once the work has begun")
}

func drain(c *call, name string, noWait bool) error {
	node, err := c.api.DrainNode(c.ctx, name)
	if err != nil {
		return err
	}
	if noWait {
		return c.say("%s is draining, with %s left.", name, display.Plural(node.Replicas, "replica"))
	}
	meter := drainMeter{most: node.Replicas}
	err = c.watch("Draining "+name, func(c *call) (_ display.Step, done bool, err error) {
		node, err = c.api.Node(c.ctx, name)
		switch n := node; {
		case err != nil:
		case !n.Draining:
			err = stalled(name + " was undrained before it was empty")
		case n.Replicas == 0:
			done = true
		case len(n.Stuck) >= n.Replicas:
			err = stalled(fmt.Sprintf("%s stays draining, with %s that cannot move (\"flotilla node info %s\" lists all): %s",
				name, display.Plural(n.Replicas, "replica"), name, n.Stuck[0]))
		}
		return meter.step(node), done, err
	})
	if err != nil {
		return err
	}
	return c.say("%s is drained.", name)
}

// drainMeter measures a node's replicas against the most that it was seen to have.
type drainMeter struct{ most int }

func (m *drainMeter) step(n admin.NodeStatus) display.Step {
	m.most = max(m.most, n.Replicas)
	text := display.Plural(n.Replicas, "replica") + " left"
	if len(n.Stuck) > 0 {
		text += fmt.Sprintf(", %d stuck", len(n.Stuck))
	}
	return countdown(m.most, n.Replicas, text)
}

func (a *app) nodeUndrain() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "undrain NODE",
		Short:   "Let a node hold replicas again",
		Example: "  flotilla node undrain n3",
	}, func(c *call) error {
		node, err := c.api.UndrainNode(c.ctx, c.args[0])
		if err != nil {
			return err
		}
		return c.say(`%s takes replicas again; "flotilla cluster rebalance" gives it its share.`, node.Name)
	})
}

func (a *app) nodeRemove() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "rm NODE",
		Aliases: []string{"remove"},
		Short:   "Drain a node, and take it out of the cluster for good",
		Long: `Drain a node, and take it out of the cluster for good. It can return only with an
empty data directory. The cluster refuses a removal that would cost a quorum or
the only copy of a stream.

Give --server a node that stays.`,
		Example: `  flotilla node rm n3
  flotilla node rm n3 --yes`,
	}, func(c *call) error { return removeNode(c, c.args[0]) })
}

func removeNode(c *call, name string) error {
	node, err := c.api.Node(c.ctx, name)
	if err != nil {
		return err
	}
	if err := c.confirm("remove node %s (%s, %s) from the cluster for good",
		name, nodeState(node.Node), display.Plural(node.Replicas, "replica")); err != nil {
		return err
	}
	meter := drainMeter{most: node.Replicas}
	err = c.perform(job{
		title: "Removing " + name, repeatable: true,
		interrupted: name + " may be left draining; run this again, or undrain it",
		run: func(c *call) error {
			err := c.api.RemoveNode(c.ctx, name)
			if admin.ErrorCode(err) == admin.CodeNodeNotFound { // an attempt whose answer was lost did it
				return nil
			}
			return err
		},
		measure: func(c *call) (display.Step, error) {
			now, err := c.api.Node(c.ctx, name)
			return meter.step(now), err
		},
	})
	if err != nil {
		return err
	}
	return showOwn(c, struct{}{}, func(page *display.Page, _ struct{}) { page.Line("Removed %s.", name) })
}
