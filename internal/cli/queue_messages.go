package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

// sendCommand completes a command whose last operand is [BODY] with the flags of a queue's message.
func (a *app) sendCommand(cmd *cobra.Command, send func(*call, []byte, admin.SendOptions) (admin.Sent, error)) *cobra.Command {
	var options admin.SendOptions
	var partition int
	a.command(cmd, func(c *call) error {
		if cmd.Flags().Changed("partition") {
			options.Partition = &partition
		}
		body, err := messageBody(c)
		if err != nil {
			return err
		}
		sent, err := send(c, body, options)
		if err != nil {
			return err
		}
		return reportSent(c, sent)
	})
	cmd.Flags().StringVar(&options.ID, "id", "", "the message's `UUID`, which makes it safe to send again to an exactly-once queue")
	cmd.Flags().Var((*span)(&options.TTL), "ttl", "how long the message lasts (default: the queue's)")
	cmd.Flags().IntVar(&partition, "partition", 0, "the `number` of a stream queue's partition")
	cmd.Flags().StringVar(&options.PartitionKey, "partition-key", "", "pick a stream queue's partition by this `key`")
	cmd.MarkFlagsMutuallyExclusive("partition", "partition-key")
	return cmd
}

func reportSent(c *call, sent admin.Sent) error {
	switch {
	case sent.Routed == 0:
		dropped := errors.New("no binding matches the key, so the message was dropped")
		if c.json {
			return errors.Join(dropped, c.printJSON(c.latestReply()))
		}
		return dropped
	case sent.Duplicate:
		return c.say("Not stored again: %s is a duplicate.", sent.ID)
	case sent.Expired:
		return c.say("Sent %s, which expired at once.", sent.ID)
	}
	return c.say("Sent %s to %s.", sent.ID, display.Plural(sent.Routed, "queue"))
}

func (a *app) queueSend() *cobra.Command {
	return a.sendCommand(&cobra.Command{
		Use:   "send QUEUE [BODY]",
		Short: "Send one message to a queue, and wait until it is stored",
		Long:  "Send one message to a queue that exists, and wait until it is stored. Without BODY, it is standard input.",
		Example: `  flotilla queue send jobs '{"id":7}'
  flotilla queue send events --partition-key customer-7 < event.json`,
	}, func(c *call, body []byte, options admin.SendOptions) (admin.Sent, error) {
		return c.api.SendToQueue(c.ctx, c.args[0], body, options)
	})
}

func (a *app) queueReceive() *cobra.Command {
	options := admin.ReceiveOptions{Wait: admin.Duration(2 * time.Second)}
	var count int
	cmd := a.command(&cobra.Command{
		Use:     "receive QUEUE",
		Aliases: []string{"next"},
		Short:   "Take messages from a classic queue, for good",
		Long: `Take messages from a classic queue. Each is acknowledged before it is printed, so it
does not come again. To look without taking, or at a stream queue, use "stream peek".
With --json, each reply is one line.`,
		Example: `  flotilla queue receive jobs
  flotilla queue receive jobs --group audit --count 10 --json | jq -r '.messages[].body | @base64d'`,
	}, func(c *call) error { return receive(c, options, count) })
	cmd.Flags().IntVarP(&count, "count", "n", 1, "take up to `n` messages")
	cmd.Flags().Var((*span)(&options.Wait), "wait", "how long to wait for the first")
	cmd.Flags().StringVar(&options.Group, "group", "", "take those of the group with this `name`")
	return cmd
}

// receive prints each message before it takes the next, so that a failure loses one at most.
func receive(c *call, options admin.ReceiveOptions, count int) error {
	if count < 1 {
		return errors.New("--count must be at least 1")
	}
	if err := checkGroupFlag(c, options.Group); err != nil {
		return err
	}
	for taken := range count {
		messages, err := c.api.ReceiveFromQueue(c.ctx, c.args[0], options)
		if err != nil || len(messages) == 0 && taken > 0 {
			return err
		}
		if len(messages) == 0 && !c.json {
			c.note("No message came within %v.", options.Wait)
		}
		if err := show(c, messages, renderQueueMessages); err != nil || len(messages) == 0 {
			return err
		}
		options.Wait = 0
	}
	return nil
}

func renderQueueMessages(page *display.Page, messages []admin.QueueMessage) {
	for _, m := range messages {
		page.Line("%s  %s  (delivery %d)", m.ID, timestamp(m.Time), m.Deliveries)
		renderBody(page, m.Body)
	}
}
