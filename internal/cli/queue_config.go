package cli

import (
	"reflect"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

func (a *app) queueAdd() *cobra.Command {
	var config admin.QueueConfig
	cmd := a.command(&cobra.Command{
		Use:     "add NAME",
		Aliases: []string{"create", "declare"},
		Short:   "Declare a queue",
		Long: `Declare a classic queue or, with --partitions, a stream queue. A queue that exists keeps
its settings. One that is left out takes the node's default.`,
		Example: `  flotilla queue add jobs --durable --dead-letter jobs.dead --max-deliveries 3
  flotilla queue add events --partitions 8 --max-age 7d --exactly-once`,
	}, func(c *call) error {
		config.Name = c.args[0]
		q, err := c.api.DeclareQueue(c.ctx, config)
		if err != nil {
			return err
		}
		if !granted(config, q.Config) {
			c.note("Queue %s already exists with other settings, and keeps them.", q.Name)
		}
		return show(c, q, renderQueue)
	})
	flags := cmd.Flags()
	choiceFlag(cmd, &config.Mode, "mode", "the kind of queue", admin.ModeClassic, admin.ModeStream)
	flags.IntVar(&config.Replicas, "replicas", 0, "keep `n` copies (default: 3, or as many as there are nodes)")
	flags.BoolVar(&config.Durable, "durable", false, "spare it from garbage collection")
	flags.Var((*span)(&config.DefaultTTL), "ttl", "how long a message without a TTL of its own lasts")
	flags.BoolVar(&config.ExactlyOnce, "exactly-once", false, "store each message id once")
	flags.Var((*span)(&config.DedupWindow), "dedup-window", "how long --exactly-once remembers an id")
	a.nameFlag(cmd, &config.DeadLetterQueue, "dead-letter", "QUEUE", "classic: the `queue` for messages that expire, are rejected or run out of deliveries")
	flags.Uint64Var(&config.MaxDeliveries, "max-deliveries", 0, "classic: deliver a message at most `n` times")
	flags.Var((*span)(&config.AckTimeout), "ack-timeout", "classic: how long a delivery may go unacknowledged")
	flags.Uint64Var(&config.Capacity, "capacity", 0, "classic: hold publishers back at `n` pending messages")
	flags.IntVar(&config.Partitions, "partitions", 0, "stream: have `n` partitions")
	flags.Uint64Var(&config.MaxLength, "max-length", 0, "stream: keep `n` entries in each partition (default 100000)")
	flags.Var((*span)(&config.MaxAge), "max-age", "stream: how long to keep an entry")
	return cmd
}

// granted reports whether a queue has each setting that was asked for.
func granted(asked, actual admin.QueueConfig) bool {
	for field, value := range reflect.ValueOf(asked).Fields() {
		if !value.IsZero() && !value.Equal(reflect.ValueOf(actual).FieldByIndex(field.Index)) {
			return false
		}
	}
	return true
}

func renderQueueConfig(page *display.Page, c admin.QueueConfig) {
	page.Field("Mode", c.Mode)
	page.Field("Replicas", display.Count(c.Replicas))
	page.Field("Default TTL", unlessZero(c.DefaultTTL, admin.Duration.String))
	page.Field("Dedup window", unlessZero(c.DedupWindow, admin.Duration.String))
	page.Field("Dead-letter queue", c.DeadLetterQueue)
	page.Field("Max deliveries", unlessZero(c.MaxDeliveries, display.Count))
	page.Field("Ack timeout", unlessZero(c.AckTimeout, admin.Duration.String))
	page.Field("Capacity", unlessZero(c.Capacity, display.Count))
	page.Field("Max length", unlessZero(c.MaxLength, display.Count))
	page.Field("Max age", unlessZero(c.MaxAge, admin.Duration.String))
	page.Field("Options", switchedOn(map[string]bool{"durable": c.Durable, "exactly-once": c.ExactlyOnce}))
}
