package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
	"github.com/flotillamq/flotilla/proto"
)

func (a *app) streamScale() *cobra.Command {
	var noWait bool
	cmd := a.command(&cobra.Command{
		Use:   "scale STREAM REPLICAS",
		Short: "Change how many replicas a stream has",
		Example: `  flotilla stream scale ORDERS 5
  flotilla stream scale ORDERS 1 --yes`,
	}, func(c *call) error {
		replicas, err := strconv.Atoi(c.args[1])
		if err != nil || replicas < 1 || replicas > proto.MaxReplicas {
			return fmt.Errorf("REPLICAS must be from 1 to %d, not %q", proto.MaxReplicas, c.args[1])
		}
		return editStream(c, "Scaling", admin.StreamPatch{Replicas: &replicas}, noWait)
	})
	noWaitFlag(cmd, &noWait)
	return cmd
}

func editStream(c *call, verb string, patch admin.StreamPatch, noWait bool) error {
	name := c.args[0]
	if !c.yes {
		old, err := c.api.Stream(c.ctx, name)
		if err != nil {
			return err
		}
		if list := losses(old.Config, patch); len(list) > 0 {
			if err := c.confirm("make stream %s %s", name, strings.Join(list, ", and ")); err != nil {
				return err
			}
		}
	}
	s, err := c.api.UpdateStream(c.ctx, name, patch, recordOnly)
	if err != nil {
		return err
	}
	return followChange(c, verb, s, noWait, func(nodes []string) bool { return patch.Replicas == nil || len(nodes) == *patch.Replicas })
}

func (a *app) streamMove() *cobra.Command {
	var noWait bool
	cmd := a.command(&cobra.Command{
		Use:   "move STREAM NODE...",
		Short: "Put a stream's replicas on exactly these nodes",
		Long: `Put a stream's replicas on exactly these nodes, one for each replica. The stream
stays in service, and an old copy goes only when the new ones have caught up.`,
		Example: "  flotilla stream move ORDERS n3 n4 n5",
	}, func(c *call) error {
		s, err := c.api.MoveStream(c.ctx, c.args[0], c.args[1:], recordOnly)
		if err != nil {
			return err
		}
		target := slices.Sorted(slices.Values(c.args[1:]))
		return followChange(c, "Moving", s, noWait, func(nodes []string) bool { return slices.Equal(nodes, target) })
	})
	noWaitFlag(cmd, &noWait)
	return cmd
}

func (a *app) streamReplace() *cobra.Command {
	var with string
	var noWait bool
	cmd := a.command(&cobra.Command{
		Use:   "replace STREAM NODE",
		Short: "Move one of a stream's replicas to another node",
		Example: `  flotilla stream replace ORDERS n2
  flotilla stream replace ORDERS n2 --with n4`,
	}, func(c *call) error {
		s, err := c.api.ReplaceReplica(c.ctx, c.args[0], admin.Replacement{Node: c.args[1], With: with}, recordOnly)
		if err != nil {
			return err
		}
		return followChange(c, "Moving", s, noWait, func(nodes []string) bool {
			return !slices.Contains(nodes, c.args[1]) && (with == "" || slices.Contains(nodes, with))
		})
	})
	a.nameFlag(cmd, &with, "with", "NODE", "the `node` that takes the replica (default: the best that fits)")
	noWaitFlag(cmd, &noWait)
	return cmd
}

// recordOnly leaves the waiting to followChange.
var recordOnly = admin.ChangeOptions{NoWait: true}

// followChange follows a change of a stream's members by polling, so that it depends
// on no one server staying up. A server may not have heard of the change yet, so it
// is over only on nodes that are wanted.
func followChange(c *call, verb string, s admin.Stream, noWait bool, wanted func(nodes []string) bool) error {
	name := c.args[0]
	arrived := func() bool { return !s.Moving && wanted(members(s)) }
	if !arrived() {
		if noWait {
			return c.say(`%s is moving; "flotilla stream info %[1]s" shows how far it is.`, name)
		}
		var meter moveMeter
		err := c.watch(verb+" "+name, func(c *call) (_ display.Step, done bool, err error) {
			if s, err = c.api.Stream(c.ctx, name); err == nil && !s.Moving && !arrived() {
				err = stalled(fmt.Sprintf("%s has settled on %s, which is not what was asked", name, strings.Join(members(s), ", ")))
			}
			return meter.step(s), err == nil && arrived(), err
		})
		if err != nil {
			return err
		}
	}
	return c.say("Updated %s, which is on %s.", name, strings.Join(members(s), ", "))
}

// moveMeter measures the joiners' lag against the most that it was seen to be.
type moveMeter struct{ most uint64 }

func (m *moveMeter) step(s admin.Stream) display.Step {
	if s.Leader == "" {
		return display.Step{Text: "waiting for a leader"}
	}
	var lag uint64
	var news []string
	for _, r := range s.Replicas {
		switch {
		case !r.Online && !r.Leaving:
			news = append(news, "waiting for "+r.Node+", which is offline")
		case r.Joining && r.Lag > 0:
			news = append(news, fmt.Sprintf("%s is %s behind", r.Node, display.Count(r.Lag)))
		case r.Joining:
			news = append(news, r.Node+" is joining")
		case r.Leaving:
			news = append(news, r.Node+" is leaving")
		}
		if r.Joining {
			lag += r.Lag
		}
	}
	m.most = max(m.most, lag)
	return display.Step{Done: m.most - lag, Total: m.most, Text: cmp.Or(strings.Join(news, ", "), "waiting for the members to settle")}
}
