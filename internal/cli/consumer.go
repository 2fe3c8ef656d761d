package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/api/admin/schema"
	"github.com/flotillamq/flotilla/internal/cli/client"
	"github.com/flotillamq/flotilla/internal/cli/display"
	"github.com/flotillamq/flotilla/proto"
)

func (a *app) consumer() *cobra.Command {
	return Group("consumer", "Create, inspect and delete consumers", `  flotilla consumer add ORDERS billing
  flotilla consumer lag`,
		a.consumerList(), a.consumerInfo(), a.consumerAdd(), a.consumerRemove(), a.consumerLag(), a.consumerNext())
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
	page.Field("Pending", display.Count(k.Pending))
	page.Field("Unacknowledged", display.Count(k.AckPending))
	page.Field("Redelivered", display.Count(k.Redelivered))
	page.Field("Waiting pulls", display.Count(k.Waiting))
	page.Field("Delivered up to", fmt.Sprint(k.DeliveredSeq))
	page.Field("Acknowledged up to", fmt.Sprint(k.AckFloorSeq))
	page.Field("Last delivery", display.Ago(k.LastDelivery))
	page.Field("Last ack", display.Ago(k.LastAck))
	page.Field("Filters", strings.Join(k.Config.Filters, ", "))
	page.Field("Start", string(k.Config.Start))
	page.Field("Start sequence", unlessZero(k.Config.StartSeq, display.Count))
	page.Field("Start time", unlessZero(k.Config.StartTime, timestamp))
	page.Field("Ack", string(k.Config.Ack))
	page.Field("Ack wait", unlessZero(k.Config.AckWait, schema.Duration.String))
	page.Field("Max deliveries", unlessZero(k.Config.MaxDeliver, display.Count))
	page.Field("Max unacknowledged", unlessZero(max(k.Config.MaxAckPending, 0), display.Count))
}

func (a *app) consumerAdd() *cobra.Command {
	var config schema.ConsumerConfig
	cmd := a.command(&cobra.Command{
		Use:     "add STREAM NAME",
		Aliases: []string{"create"},
		Short:   "Create a durable pull consumer",
		Long: `Create a durable pull consumer. By default it starts at the first message, and
needs an ack for each. If the consumer exists, it keeps its position and takes
these settings in place of its own.`,
		Example: `  flotilla consumer add ORDERS billing
  flotilla consumer add ORDERS europe --filter 'orders.eu.>' --start new --ack-wait 1m`,
	}, func(c *call) error {
		if config.StartSeq > 0 {
			config.Start = cmp.Or(config.Start, proto.StartAtSeq)
		} else if !config.StartTime.IsZero() {
			config.Start = cmp.Or(config.Start, proto.StartAtTime)
		}
		request := client.Request{Method: http.MethodPut, Path: client.Path(consumerRoute(c)...), JSON: config, Repeatable: true}
		return present(c, request, func(page *display.Page, k schema.Consumer) {
			page.Line("Consumer %s of %s has %s pending.", k.Name, k.Stream, display.Plural(k.Pending, "message"))
		})
	})
	flags := cmd.Flags()
	flags.StringSliceVar(&config.Filters, "filter", nil, "deliver only subjects under this `pattern`; repeatable")
	choiceFlag(cmd, &config.Start, "start", "where to begin", proto.StartAll, proto.StartNew, proto.StartLast, proto.StartLastPerSubject)
	flags.Uint64Var(&config.StartSeq, "start-seq", 0, "begin at this `sequence`")
	flags.TimeVar(&config.StartTime, "start-time", time.Time{}, []string{time.RFC3339}, "begin at this RFC 3339 `time`")
	choiceFlag(cmd, &config.Ack, "ack", "what settles a delivery", proto.AckExplicit, proto.AckAll, proto.AckNone)
	flags.Var((*span)(&config.AckWait), "ack-wait", "deliver again after this long without an ack")
	flags.Uint64Var(&config.MaxDeliver, "max-deliver", 0, "deliver a message at most `n` times")
	flags.IntVar(&config.MaxAckPending, "max-ack-pending", 0, "pause at `n` unacknowledged messages; -1 never does")
	cmd.MarkFlagsMutuallyExclusive("start", "start-seq", "start-time")
	return cmd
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
	var seqs []uint64
	for _, d := range r.value.Messages {
		seqs = append(seqs, d.Seq)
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
	request = client.Post(schema.Ack{Seqs: seqs, Kind: schema.KindAck}, consumerRoute(c, "ack")...)
	request.Repeatable = true
	if _, err := fetch[schema.Empty](c, request); err != nil {
		return fmt.Errorf("acknowledge: %w", err)
	}
	return nil
}
