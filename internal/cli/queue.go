package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

func (a *app) queue() *cobra.Command {
	return Group("queue", "Create, inspect, use and delete queues", `  flotilla queue add jobs --durable --dead-letter jobs.dead
  flotilla queue send jobs hello
  flotilla queue receive jobs`,
		a.queueList(), a.queueInfo(), a.queueAdd(), a.queueRemove(), a.queuePurge(), a.queueSend(), a.queueReceive())
}

func (a *app) queueList() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the queues",
		Example: `  flotilla queue ls
  flotilla queue ls --json | jq -r '.queues[].name'`,
	}, func(c *call) error {
		queues, err := c.api.Queues(c.ctx, admin.ListOptions{})
		if err != nil {
			return err
		}
		return show(c, queues.Queues, renderQueues)
	})
}

func renderQueues(page *display.Page, queues []admin.Queue) {
	if len(queues) == 0 {
		page.Line(`There are no queues; "flotilla queue add" makes one.`)
		return
	}
	page.Row("QUEUE", "MODE", "STATE", "MESSAGES", "SIZE", "IN FLIGHT", "GROUPS", "SUBSCRIBERS", "DELAYED", "LEADER")
	for _, q := range queues {
		if q.Leader == "" {
			page.Row(q.Name, queueMode(q), queueState(q), "", "", "", "", "", "", "")
			continue
		}
		var inFlight uint64
		var members int
		for _, g := range q.Groups {
			inFlight, members = inFlight+g.InFlight, members+g.Members
		}
		page.Row(q.Name, queueMode(q), queueState(q), display.Count(q.Messages), display.Bytes(q.Bytes),
			display.Count(inFlight), display.Count(namedGroups(q)), display.Count(members), display.Count(delayed(q)), q.Leader)
	}
}

func queueMode(q admin.Queue) string {
	if q.SQS != "" {
		return "sqs-" + q.SQS
	}
	return q.Config.Mode
}

func queueState(q admin.Queue) string {
	switch {
	case q.Leader == "":
		return "leaderless"
	case q.AtCapacity:
		return "full"
	}
	return "ok"
}

// delayed counts each message once, though every group waits for it.
func delayed(q admin.Queue) (count uint64) {
	for _, g := range q.Groups {
		count = max(count, g.Delayed)
	}
	return count
}

func namedGroups(q admin.Queue) (count int) {
	for _, g := range q.Groups {
		if g.Name != "" {
			count++
		}
	}
	return count
}

func (a *app) queueInfo() *cobra.Command {
	return a.command(&cobra.Command{
		Use:   "info QUEUE",
		Short: "Show a queue's contents, settings, groups and partitions",
		Long: `Show a queue's contents, settings, groups and partitions. Its replicas are those of
its stream, which the "stream" commands show, move and scale.`,
		Example: "  flotilla queue info jobs",
	}, func(c *call) error {
		q, err := c.api.Queue(c.ctx, c.args[0])
		if err != nil {
			return err
		}
		return show(c, q, renderQueue)
	})
}

func renderQueue(page *display.Page, q admin.Queue) {
	page.Field("Queue", q.Name)
	page.Field("Stream", q.Stream)
	page.Field("SQS", q.SQS)
	page.Field("State", queueState(q))
	page.Field("Leader", cmp.Or(q.Leader, "none"))
	if q.Leader != "" {
		page.Field("Messages", fmt.Sprintf("%s (%s)", display.Count(q.Messages), display.Bytes(q.Bytes)))
		page.Field("Delayed", unlessZero(delayed(q), display.Count))
		page.Field("Idle for", time.Duration(q.Idle).Round(time.Second).String())
		page.Field("In the outbox", unlessZero(q.Outbox.Letters, display.Count))
		page.Field("Outbox problem", q.Outbox.Problem)
	}
	renderQueueConfig(page, q.Config)
	if len(q.Groups) > 0 {
		page.Gap()
		renderGroups(page, q)
	}
	if len(q.Partitions) > 0 {
		page.Gap()
		page.Row("PARTITION", "FIRST OFFSET", "NEXT OFFSET")
	}
	for _, p := range q.Partitions {
		page.Row(fmt.Sprint(p.Partition), fmt.Sprint(p.First), fmt.Sprint(p.Next))
	}
}

func renderGroups(page *display.Page, q admin.Queue) {
	if q.Config.Mode == admin.ModeClassic {
		page.Row("GROUP", "SUBSCRIBERS", "PENDING", "IN FLIGHT", "EXHAUSTED")
		for _, g := range q.Groups {
			page.Row(g.Name, display.Count(g.Members), display.Count(g.Pending), display.Count(g.InFlight), display.Count(g.Exhausted))
		}
		return
	}
	page.Row("GROUP", "SUBSCRIBERS", "LAG", "PARTITION:OFFSET")
	for _, g := range q.Groups {
		positions := collect(g.Positions, func(p admin.QueuePosition) string { return fmt.Sprintf("%d:%d", p.Partition, p.Offset) })
		page.Row(g.Name, display.Count(g.Members), display.Count(g.Pending), strings.Join(positions, ","))
	}
}

// checkGroupFlag refuses an empty --group, which is likely a script's unset variable
// and would turn the command on the queue itself.
func checkGroupFlag(c *call, group string) error {
	if c.cmd.Flags().Changed("group") && group == "" {
		return errors.New("--group is empty; leave it out to name no group")
	}
	return nil
}

// describeTarget names a queue, or one of its groups.
func describeTarget(queue, group string) string {
	if group == "" {
		return "queue " + queue
	}
	return "group " + group + " of queue " + queue
}

// queueContents is for questions, which must not call a queue empty when nobody knows.
func queueContents(q admin.Queue) string {
	if q.Leader == "" {
		return "contents unknown"
	}
	return display.Plural(q.Messages, "message") + ", " + display.Plural(namedGroups(q), "group")
}

func (a *app) queueRemove() *cobra.Command {
	var group string
	cmd := a.command(&cobra.Command{
		Use:     "rm QUEUE",
		Aliases: []string{"remove", "delete"},
		Short:   "Delete a queue with its messages, or one of its groups",
		Long: `Delete a queue, with its messages and groups. Its bindings stay, and a publish through
them, or over the queue protocol, creates the queue again.`,
		Example: `  flotilla queue rm jobs
  flotilla queue rm jobs --group audit --yes`,
	}, func(c *call) error { return removeQueue(c, c.args[0], group) })
	cmd.Flags().StringVar(&group, "group", "", "delete only the group with this `name`, and its messages or positions")
	return cmd
}

func removeQueue(c *call, name, group string) error {
	if err := checkGroupFlag(c, group); err != nil {
		return err
	}
	err := confirmOnQueue(c, name, "delete "+describeTarget(name, group))
	switch {
	case err != nil:
	case group == "":
		err = c.api.DeleteQueue(c.ctx, name)
	default:
		err = c.api.DeleteQueueGroup(c.ctx, name, group)
	}
	if err != nil {
		return err
	}
	return c.say("Deleted %s.", describeTarget(name, group))
}

func confirmOnQueue(c *call, name, action string) error {
	if c.yes {
		return nil
	}
	q, err := c.api.Queue(c.ctx, name)
	if err != nil && admin.ErrorCode(err) != admin.CodeUnavailable { // one without a leader can still go
		return err
	}
	return c.confirm("%s (%s)", action, queueContents(q))
}

func (a *app) queuePurge() *cobra.Command {
	var options admin.PurgeQueueOptions
	cmd := a.command(&cobra.Command{
		Use:   "purge QUEUE",
		Short: "Delete a queue's messages",
		Long: `Delete a queue's messages, those in flight too. Each group of a classic queue keeps
its own copies until it is purged with --group. A stream queue's offsets go on counting.`,
		Example: `  flotilla queue purge jobs
  flotilla queue purge jobs --group audit`,
	}, func(c *call) error { return purgeQueue(c, c.args[0], options) })
	cmd.Flags().StringVar(&options.Group, "group", "", "purge the copies of the classic queue's group with this `name`")
	return cmd
}

func purgeQueue(c *call, name string, options admin.PurgeQueueOptions) error {
	if err := checkGroupFlag(c, options.Group); err != nil {
		return err
	}
	target := describeTarget(name, options.Group)
	if err := confirmOnQueue(c, name, "delete every message from "+target); err != nil {
		return err
	}
	purged, err := c.api.PurgeQueue(c.ctx, name, options)
	if err != nil {
		return err
	}
	return c.say("Purged %s from %s.", display.Plural(purged, "message"), target)
}
