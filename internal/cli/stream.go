package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

func (a *app) stream() *cobra.Command {
	return Group("stream", "Create, inspect, move and delete streams", `  flotilla stream add ORDERS --subjects 'orders.>'
  flotilla stream info ORDERS`,
		a.streamList(), a.streamInfo(), a.streamAdd(), a.streamEdit(), a.streamRemove(), a.streamPurge(), a.streamPeek(),
		a.streamScale(), a.streamMove(), a.streamReplace(), a.streamStepDown(), a.streamVerify(), a.streamRecover())
}

func (a *app) streamList() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the streams",
		Example: `  flotilla stream ls
  flotilla stream ls --json | jq -r '.streams[].name'`,
	}, func(c *call) error {
		streams, err := c.api.Streams(c.ctx, admin.ListOptions{})
		if err != nil {
			return err
		}
		return show(c, streams.Streams, renderStreams)
	})
}

func renderStreams(page *display.Page, streams []admin.Stream) {
	if len(streams) == 0 {
		page.Line(`There are no streams; "flotilla stream add" makes one.`)
		return
	}
	page.Row("STREAM", "STATE", "MESSAGES", "SIZE", "CONSUMERS", "LEADER", "NODES", "SUBJECTS")
	for _, s := range streams {
		var messages, bytes, consumers string
		if s.Leader != "" {
			messages, bytes, consumers = display.Count(s.Messages), display.Bytes(s.Bytes), display.Count(s.Consumers)
		}
		page.Row(s.Name, streamState(s), messages, bytes, consumers, s.Leader,
			strings.Join(members(s), ","), strings.Join(s.Config.Subjects, ","))
	}
}

func streamState(s admin.Stream) string {
	switch {
	case s.Leader == "":
		return "leaderless"
	case s.Restoring:
		return "restoring"
	case s.Moving:
		return "moving"
	case len(s.Replicas) < s.Config.Replicas || slices.ContainsFunc(s.Replicas, func(r admin.Replica) bool { return !r.Online }):
		return "degraded"
	}
	return "ok"
}

// members returns, in order, the nodes that are to keep a replica.
func members(s admin.Stream) []string {
	var nodes []string
	for _, r := range s.Replicas {
		if !r.Leaving {
			nodes = append(nodes, r.Node)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// contents is for questions, which must not call a stream empty when nobody knows.
func contents(s admin.Stream) string {
	if s.Leader == "" {
		return "contents unknown"
	}
	return display.Plural(s.Messages, "message") + ", " + display.Plural(s.Consumers, "consumer")
}

func (a *app) streamInfo() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "info STREAM",
		Short:   "Show a stream's contents, settings and replicas",
		Example: "  flotilla stream info ORDERS",
	}, func(c *call) error {
		s, err := c.api.Stream(c.ctx, c.args[0])
		if err != nil {
			return err
		}
		return show(c, s, renderStream)
	})
}

func renderStream(page *display.Page, s admin.Stream) {
	page.Field("Stream", s.Name)
	if s.Queue != "" {
		page.Field("Queue", fmt.Sprintf("%s (%s)", s.Queue, s.QueueMode))
	}
	page.Field("State", streamState(s))
	page.Field("Leader", cmp.Or(s.Leader, "none"))
	if s.Leader != "" {
		page.Field("Messages", fmt.Sprintf("%s (%s)", display.Count(s.Messages), display.Bytes(s.Bytes)))
		if s.Messages > 0 {
			page.Field("Sequences", fmt.Sprintf("%d to %d", s.FirstSeq, s.LastSeq))
		}
		page.Field("Delayed", unlessZero(s.Delayed, display.Count))
		page.Field("In the outbox", unlessZero(s.Outbox.Letters, display.Count))
		page.Field("Outbox problem", s.Outbox.Problem)
		page.Field("Consumers", display.Count(s.Consumers))
	}
	renderStreamConfig(page, s.Config)
	if len(s.Sources) > 0 {
		page.Gap()
		page.Row("ORIGIN", "COPIED UP TO", "LAG", "PROBLEM")
	}
	for _, origin := range s.Sources {
		page.Row(origin.Stream, fmt.Sprint(origin.Seq), display.Count(origin.Lag), origin.Problem)
	}
	page.Gap()
	renderReplicas(page, s)
}

func renderReplicas(page *display.Page, s admin.Stream) {
	page.Row("NODE", "ROLE", "STATE", "LAG")
	for _, r := range s.Replicas {
		role, state, lag := "follower", "behind", display.Count(r.Lag)
		if r.Leader {
			role = "leader"
		}
		if r.Joining {
			role = "joining"
		} else if r.Leaving {
			role += ",leaving"
		}
		switch {
		case !r.Online:
			state = "offline"
		case s.Leader == "":
			state, lag = "online", ""
		case r.Current:
			state = "current"
		}
		page.Row(r.Node, role, state, lag)
	}
}

func (a *app) streamRemove() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "rm STREAM",
		Aliases: []string{"remove", "delete"},
		Short:   "Delete a stream, with its messages and consumers",
		Example: `  flotilla stream rm ORDERS
  flotilla stream rm ORDERS --yes`,
	}, func(c *call) error {
		name := c.args[0]
		if !c.yes {
			s, err := c.api.Stream(c.ctx, name)
			if err != nil && admin.ErrorCode(err) != admin.CodeUnavailable { // one without a leader can still go
				return err
			}
			if err := c.confirm("delete stream %s (%s)", name, contents(s)); err != nil {
				return err
			}
		}
		if err := c.api.DeleteStream(c.ctx, name); err != nil {
			return err
		}
		return c.say("Deleted stream %s.", name)
	})
}

func (a *app) streamPurge() *cobra.Command {
	var purge admin.PurgeOptions
	cmd := a.command(&cobra.Command{
		Use:   "purge STREAM",
		Short: "Delete a stream's messages, or some of them",
		Example: `  flotilla stream purge ORDERS
  flotilla stream purge ORDERS --subject 'orders.test.>' --keep 10`,
	}, func(c *call) error { return purgeStream(c, c.args[0], purge) })
	cmd.Flags().StringVar(&purge.Filter, "subject", "", "delete only under this `pattern`")
	cmd.Flags().Uint64Var(&purge.Before, "before", 0, "delete only below this `sequence`")
	cmd.Flags().Uint64Var(&purge.Keep, "keep", 0, "spare the newest `n` messages")
	return cmd
}

func purgeStream(c *call, name string, purge admin.PurgeOptions) error {
	// To the API, an empty bound is no bound.
	switch flags := c.cmd.Flags(); {
	case flags.Changed("subject") && purge.Filter == "":
		return errors.New("--subject is empty; leave it out to purge every subject")
	case flags.Changed("before") && purge.Before == 0:
		return errors.New("--before must be at least 1")
	case purge.Before > 0 && purge.Keep > 0:
		return errors.New("--before and --keep cannot be combined")
	}
	s, err := c.api.Stream(c.ctx, name)
	if err != nil {
		return err
	}
	which := "every message"
	if purge.Filter != "" {
		which += " under " + purge.Filter
	}
	if purge.Before > 0 {
		which += fmt.Sprintf(" below sequence %d", purge.Before)
	}
	if purge.Keep > 0 {
		which += " but the newest " + display.Count(purge.Keep)
	}
	if err := c.confirm("delete %s from stream %s (%s)", which, name, contents(s)); err != nil {
		return err
	}
	purged, err := c.api.PurgeStream(c.ctx, name, purge)
	if err != nil {
		return err
	}
	return c.say("Purged %s from %s.", display.Plural(purged, "message"), name)
}

func (a *app) streamStepDown() *cobra.Command {
	var options admin.StepDownOptions
	cmd := a.command(&cobra.Command{
		Use:   "stepdown STREAM",
		Short: "Hand the leadership of a stream, and so of its consumers, to another replica",
		Example: `  flotilla stream stepdown ORDERS
  flotilla stream stepdown ORDERS --to n2`,
	}, func(c *call) error {
		leader, err := c.api.StepDownStream(c.ctx, c.args[0], options)
		if err != nil {
			return err
		}
		return c.say("%s now leads %s.", leader, c.args[0])
	})
	a.nameFlag(cmd, &options.To, "to", "NODE", "the `node` that should lead (default: any other)")
	return cmd
}
