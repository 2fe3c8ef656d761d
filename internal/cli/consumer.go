package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/internal/cli/client"
	"github.com/flotillamq/flotilla/internal/cli/display"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

func (a *app) consumer() *cobra.Command {
	return Group("consumer", "Create, inspect and delete consumers", `  flotilla consumer add ORDERS billing
  flotilla consumer lag`,
		a.consumerList(), a.consumerInfo(), a.consumerAdd(), a.consumerEdit(), a.consumerRemove(),
		a.consumerPause(), a.consumerResume(), a.consumerUnpin(), a.consumerLag(), a.consumerNext())
}

// consumerRoute is the route of the consumer that the arguments name, or one below it.
func consumerRoute(c *call, below ...string) []string {
	return append([]string{"streams", c.args[0], "consumers", c.args[1]}, below...)
}

func (a *app) consumerList() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "ls STREAM",
		Aliases: []string{"list"},
		Short:   "List a stream's consumers",
		Example: "  flotilla consumer ls ORDERS",
	}, func(c *call) error {
		return present(c, client.Get("streams", c.args[0], "consumers"), func(page *display.Page, r schema.Consumers) {
			if len(r.Consumers) == 0 {
				page.Line(`%s has no consumers; "flotilla consumer add" makes one.`, c.args[0])
				return
			}
			page.Row("CONSUMER", "PENDING", "UNACKED", "WAITING", "ACK", "FILTERS")
			for _, k := range r.Consumers {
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
	}, func(c *call) error { return present(c, client.Get(consumerRoute(c)...), renderConsumer) })
}

func renderConsumer(page *display.Page, k schema.Consumer) {
	page.Field("Consumer", k.Name)
	page.Field("Stream", k.Stream)
	page.Field("Paused until", unlessZero(k.PausedUntil, timestamp))
	page.Field("Pending", display.Count(k.Pending))
	page.Field("Delayed", unlessZero(k.Delayed, display.Count))
	page.Field("Unacknowledged", display.Count(k.AckPending))
	page.Field("In the outbox", unlessZero(k.DeadLetters, display.Count))
	page.Field("Redelivered", display.Count(k.Redelivered))
	page.Field("Waiting pulls", display.Count(k.Waiting))
	page.Field("Pinned", strings.Join(collect(k.Pins, func(p schema.Pin) string { return p.Group + " to " + p.ID }), ", "))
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
			r, err := fetch[schema.Consumer](c, client.Get(consumerRoute(c)...))
			if err != nil {
				return err
			}
			k := r.value
			if err := c.confirm("delete consumer %s of %s (%s to go)", k.Name, k.Stream, display.Plural(lagOf(k), "message")); err != nil {
				return err
			}
		}
		return present(c, client.Delete(consumerRoute(c)...), func(page *display.Page, _ schema.Empty) {
			page.Line("Deleted consumer %s of %s.", c.args[1], c.args[0])
		})
	})
}

func lagOf(k schema.Consumer) uint64 { return k.Pending + uint64(k.AckPending) }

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
		return present(c, client.Get(consumerRoute(c)...), func(page *display.Page, k schema.Consumer) {
			renderLag(page, schema.Consumers{Consumers: []schema.Consumer{k}})
		})
	case 1:
		return present(c, client.Get("streams", c.args[0], "consumers"), renderLag)
	}
	list, err := fetch[schema.Streams](c, client.Get("streams"))
	if err != nil {
		return err
	}
	all := schema.Consumers{Consumers: []schema.Consumer{}}
	var missing []string
	for _, s := range list.value.Streams {
		if s.Leader == "" {
			missing = append(missing, s.Name)
		} else if s.Consumers > 0 {
			r, err := fetch[schema.Consumers](c, client.Get("streams", s.Name, "consumers"))
			if err != nil && client.Code(err) != proto.CodeStreamNotFound {
				return err
			}
			all.Consumers = append(all.Consumers, r.value.Consumers...)
		}
	}
	if err := showOwn(c, all, renderLag); err != nil || len(missing) == 0 {
		return err
	}
	return errors.New("streams without a leader are left out: " + strings.Join(missing, ", "))
}

func renderLag(page *display.Page, r schema.Consumers) {
	if len(r.Consumers) == 0 {
		page.Line("There are no consumers.")
		return
	}
	slices.SortStableFunc(r.Consumers, func(a, b schema.Consumer) int { return cmp.Compare(lagOf(b), lagOf(a)) })
	page.Row("STREAM", "CONSUMER", "LAG", "PENDING", "UNACKED", "REDELIVERED", "LAST ACK")
	for _, k := range r.Consumers {
		page.Row(k.Stream, k.Name, display.Count(lagOf(k)), display.Count(k.Pending), display.Count(k.AckPending),
			display.Count(k.Redelivered), display.Ago(k.LastAck))
	}
}

func (a *app) consumerNext() *cobra.Command {
	pull := schema.Pull{Wait: schema.Duration(2 * time.Second)}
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

func next(c *call, pull schema.Pull, ack bool) error {
	if pull.Batch < 1 {
		return errors.New("--count must be at least 1")
	}
	request := client.Post(pull, consumerRoute(c, "pull")...)
	request.Wait = time.Duration(pull.Wait)
	r, err := fetch[schema.Deliveries](c, request)
	if err != nil {
		return err
	}
	var seqs, consumerSeqs []uint64
	for _, d := range r.value.Messages {
		seqs, consumerSeqs = append(seqs, d.Seq), append(consumerSeqs, d.ConsumerSeq)
	}
	err = r.show(c, func(page *display.Page, r schema.Deliveries) {
		for _, d := range r.Messages {
			renderMessage(page, d.Message, fmt.Sprintf("  (delivery %d, %s pending)", d.Deliveries, display.Count(d.Pending)))
		}
	})
	if len(seqs) == 0 && !c.json {
		c.note("No message came within %v.", pull.Wait)
	}
	if err != nil || !ack || len(seqs) == 0 {
		return err
	}
	request = client.Post(schema.Ack{Seqs: seqs, ConsumerSeqs: consumerSeqs, Kind: schema.KindAck}, consumerRoute(c, "ack")...)
	request.Repeatable = true
	if _, err := fetch[schema.Empty](c, request); err != nil {
		return fmt.Errorf("acknowledge: %w", err)
	}
	return nil
}
