package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

func (a *app) consumer() *cobra.Command {
	return Group("consumer", "Create, inspect and delete consumers", `  flotilla consumer add ORDERS billing
  flotilla consumer lag`,
		a.consumerList(), a.consumerInfo(), a.consumerAdd(), a.consumerEdit(), a.consumerRemove(),
		a.consumerPause(), a.consumerResume(), a.consumerUnpin(), a.consumerLag(), a.consumerNext())
}

func (a *app) consumerList() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "ls STREAM",
		Aliases: []string{"list"},
		Short:   "List a stream's consumers",
		Example: "  flotilla consumer ls ORDERS",
	}, func(c *call) error {
		consumers, err := c.api.Consumers(c.ctx, c.args[0], admin.ListOptions{})
		if err != nil {
			return err
		}
		return show(c, consumers.Consumers, func(page *display.Page, consumers []admin.Consumer) {
			if len(consumers) == 0 {
				page.Line(`%s has no consumers; "flotilla consumer add" makes one.`, c.args[0])
				return
			}
			page.Row("CONSUMER", "PENDING", "UNACKED", "WAITING", "ACK", "FILTERS")
			for _, k := range consumers {
				page.Row(k.Name, display.Count(k.Pending), display.Count(k.AckPending), display.Count(k.Waiting),
					string(k.Config.Ack), strings.Join(k.Config.Filters, ","))
			}
		})
	})
}

func (a *app) consumerInfo() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "info STREAM CONSUMER",
		Short:   "Show a consumer's position and settings",
		Example: "  flotilla consumer info ORDERS billing",
	}, func(c *call) error {
		k, err := c.api.Consumer(c.ctx, c.args[0], c.args[1])
		if err != nil {
			return err
		}
		return show(c, k, renderConsumer)
	})
}

func renderConsumer(page *display.Page, k admin.Consumer) {
	page.Field("Consumer", k.Name)
	page.Field("Stream", k.Stream)
	page.Field("Paused until", unlessZero(k.PausedUntil, timestamp))
	page.Field("Pending", display.Count(k.Pending))
	page.Field("Delayed", unlessZero(k.Delayed, display.Count))
	page.Field("Unacknowledged", display.Count(k.AckPending))
	page.Field("In the outbox", unlessZero(k.DeadLetters, display.Count))
	page.Field("Redelivered", display.Count(k.Redelivered))
	page.Field("Waiting pulls", display.Count(k.Waiting))
	page.Field("Pinned", strings.Join(collect(k.Pins, func(p admin.Pin) string { return p.Group + " to " + p.ID }), ", "))
	page.Field("Delivered up to", fmt.Sprint(k.DeliveredSeq))
	page.Field("Acknowledged up to", fmt.Sprint(k.AckFloorSeq))
	page.Field("Last delivery", display.Ago(k.LastDelivery))
	page.Field("Last ack", display.Ago(k.LastAck))
	renderConsumerConfig(page, k.Config)
}

func (a *app) consumerRemove() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "rm STREAM CONSUMER",
		Aliases: []string{"remove", "delete"},
		Short:   "Delete a consumer, and so its position",
		Example: "  flotilla consumer rm ORDERS billing",
	}, func(c *call) error {
		if !c.yes {
			k, err := c.api.Consumer(c.ctx, c.args[0], c.args[1])
			if err != nil {
				return err
			}
			if err := c.confirm("delete consumer %s of %s (%s to go)", k.Name, k.Stream, display.Plural(lagOf(k), "message")); err != nil {
				return err
			}
		}
		if err := c.api.DeleteConsumer(c.ctx, c.args[0], c.args[1]); err != nil {
			return err
		}
		return c.say("Deleted consumer %s of %s.", c.args[1], c.args[0])
	})
}

func lagOf(k admin.Consumer) uint64 { return k.Pending + uint64(k.AckPending) }

func (a *app) consumerLag() *cobra.Command {
	return a.command(&cobra.Command{
		Use:   "lag [STREAM] [CONSUMER]",
		Short: "Show how far behind consumers are, the furthest first",
		Long: `Show how far behind consumers are, the furthest first. Lag is the messages not yet
delivered, plus those delivered and not yet acknowledged.`,
		Example: `  flotilla consumer lag
  flotilla consumer lag ORDERS`,
	}, consumerLag)
}

func consumerLag(c *call) error {
	switch len(c.args) {
	case 2:
		k, err := c.api.Consumer(c.ctx, c.args[0], c.args[1])
		if err != nil {
			return err
		}
		return show(c, []admin.Consumer{k}, renderLag)
	case 1:
		consumers, err := c.api.Consumers(c.ctx, c.args[0], admin.ListOptions{})
		if err != nil {
			return err
		}
		return show(c, consumers.Consumers, renderLag)
	}
	return everyConsumersLag(c)
}

// lagReport is what "consumer lag" prints for --json, when it is about every stream.
type lagReport struct {
	Consumers []admin.Consumer `json:"consumers"`
}

func everyConsumersLag(c *call) error {
	streams, err := c.api.Streams(c.ctx, admin.ListOptions{})
	if err != nil {
		return err
	}
	all := []admin.Consumer{}
	var missing []string
	for _, s := range streams.Streams {
		if s.Leader == "" {
			missing = append(missing, s.Name)
		} else if s.Consumers > 0 {
			consumers, err := c.api.Consumers(c.ctx, s.Name, admin.ListOptions{})
			if err != nil && admin.ErrorCode(err) != admin.CodeStreamNotFound {
				return err
			}
			all = append(all, consumers.Consumers...)
		}
	}
	err = showOwn(c, lagReport{all}, func(page *display.Page, r lagReport) { renderLag(page, r.Consumers) })
	if err != nil || len(missing) == 0 {
		return err
	}
	return errors.New("streams without a leader are left out: " + strings.Join(missing, ", "))
}

func renderLag(page *display.Page, consumers []admin.Consumer) {
	if len(consumers) == 0 {
		page.Line("There are no consumers.")
		return
	}
	slices.SortStableFunc(consumers, func(a, b admin.Consumer) int { return cmp.Compare(lagOf(b), lagOf(a)) })
	page.Row("STREAM", "CONSUMER", "LAG", "PENDING", "UNACKED", "REDELIVERED", "LAST ACK")
	for _, k := range consumers {
		page.Row(k.Stream, k.Name, display.Count(lagOf(k)), display.Count(k.Pending), display.Count(k.AckPending),
			display.Count(k.Redelivered), display.Ago(k.LastAck))
	}
}

func (a *app) consumerNext() *cobra.Command {
	pull := admin.PullOptions{Wait: admin.Duration(2 * time.Second)}
	var ack bool
	cmd := a.command(&cobra.Command{
		Use:   "next STREAM CONSUMER",
		Short: "Take a consumer's next messages",
		Long: `Take a consumer's next messages. This is a real delivery: without --ack, they come
again after the consumer's ack wait. To look without taking, use "stream peek".`,
		Example: `  flotilla consumer next ORDERS billing
  flotilla consumer next ORDERS billing --count 10 --ack`,
	}, func(c *call) error { return next(c, pull, ack) })
	cmd.Flags().IntVarP(&pull.Batch, "count", "n", 1, "take up to `n` messages")
	cmd.Flags().Var((*span)(&pull.Wait), "wait", "how long to wait for the first")
	cmd.Flags().StringVar(&pull.Group, "group", "", "the priority group's `name`, if the consumer has any")
	cmd.Flags().BoolVar(&ack, "ack", false, "acknowledge them, once they are printed")
	return cmd
}

func next(c *call, pull admin.PullOptions, ack bool) error {
	if pull.Batch < 1 {
		return errors.New("--count must be at least 1")
	}
	deliveries, err := c.api.Pull(c.ctx, c.args[0], c.args[1], pull)
	if err != nil {
		return err
	}
	var seqs, consumerSeqs []uint64
	for _, d := range deliveries {
		seqs, consumerSeqs = append(seqs, d.Seq), append(consumerSeqs, d.ConsumerSeq)
	}
	err = show(c, deliveries, func(page *display.Page, deliveries []admin.Delivery) {
		for _, d := range deliveries {
			renderMessage(page, d.Message, fmt.Sprintf("  (delivery %d, %s pending)", d.Deliveries, display.Count(d.Pending)))
		}
	})
	if len(seqs) == 0 && !c.json {
		c.note("No message came within %v.", pull.Wait)
	}
	if err != nil || !ack || len(seqs) == 0 {
		return err
	}
	if err := c.api.Ack(c.ctx, c.args[0], c.args[1], admin.Ack{Seqs: seqs, ConsumerSeqs: consumerSeqs, Kind: admin.KindAck}); err != nil {
		return fmt.Errorf("acknowledge: %w", err)
	}
	return nil
}
