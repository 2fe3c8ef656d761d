package cli

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

func consumerFlags(cmd *cobra.Command, config *admin.ConsumerConfig) {
	flags := cmd.Flags()
	flags.StringVar(&config.Description, "description", "", "`text` for people")
	flags.StringSliceVar(&config.Filters, "filter", nil, "deliver only subjects under this `pattern`; repeatable")
	choiceFlag(cmd, &config.Start, "start", "where to begin", admin.StartAll, admin.StartNew, admin.StartLast, admin.StartLastPerSubject)
	flags.Uint64Var(&config.StartSeq, "start-seq", 0, "begin at this `sequence`")
	flags.TimeVar(&config.StartTime, "start-time", time.Time{}, []string{time.RFC3339}, "begin at this RFC 3339 `time`")
	cmd.MarkFlagsMutuallyExclusive("start", "start-seq", "start-time")

	choiceFlag(cmd, &config.Ack, "ack", "what settles a delivery", admin.AckExplicit, admin.AckAll, admin.AckNone)
	flags.Var((*span)(&config.AckWait), "ack-wait", "deliver again after this long without an ack")
	flags.Var((*spans)(&config.Backoff), "backoff", "the ack wait of each delivery in turn, such as 1s,10s,5m")
	flags.Uint64Var(&config.MaxDeliver, "max-deliver", 0, "deliver a message at most `n` times")
	flags.IntVar(&config.MaxAckPending, "max-ack-pending", 0, "pause at `n` unacknowledged messages; -1 never does")
	flags.StringVar(&config.DeadLetter, "dead-letter", "", "move the messages that fail under this subject `prefix`")
	flags.Var(orderFlag{config}, "order-by", "keep one message out for each `key`: subject, or header:NAME")
	flags.Var((*span)(&config.IdleLimit), "idle-limit", "remove the consumer after this long unused")
	flags.BoolVar(&config.HeadersOnly, "headers-only", false, "deliver no bodies")
	flags.BoolVar(&config.Replay, "replay", false, "deliver old messages at their original pace")
	flags.StringVar(&config.SampleRate, "sample-rate", "", "report this `share` of acks, such as 30%")

	choiceFlag(cmd, &config.Priority, "priority", "which pulls are served", noPriority, admin.PriorityOverflow, admin.PriorityPinned, admin.PriorityRanked)
	flags.StringSliceVar(&config.Groups, "group", nil, "a priority group's `name`; repeatable")
	flags.Var((*span)(&config.PinTTL), "pin-ttl", "how long a pinned client may go without a pull")

	flags.StringVar(&config.DeliverTo, "deliver-to", "", "push the messages to this NATS `subject`")
	flags.StringVar(&config.DeliverGroup, "deliver-group", "", "push only to the queue group with this `name`")
	flags.Var((*span)(&config.Heartbeat), "heartbeat", "push a heartbeat after this long without a message")
	flags.BoolVar(&config.FlowControl, "flow-control", false, "push no faster than the subscriber answers; needs --heartbeat")
	flags.Uint64Var(&config.RateLimit, "rate-limit", 0, "push at most `n` bits a second")
}

// noPriority is the flag's word for admin.PriorityNone, which is empty.
const noPriority admin.PriorityPolicy = "none"

// orderFlag is spelled as the metadata that NATS clients set.
type orderFlag struct{ config *admin.ConsumerConfig }

func (orderFlag) Type() string { return "key" }

func (o orderFlag) String() string {
	if o.config.OrderBy == admin.OrderByHeader {
		return "header:" + o.config.OrderHeader
	}
	return string(o.config.OrderBy)
}

func (o orderFlag) Set(text string) error {
	switch header, found := strings.CutPrefix(text, "header:"); {
	case found:
		o.config.OrderBy, o.config.OrderHeader = admin.OrderByHeader, header
	case text == string(admin.OrderBySubject):
		o.config.OrderBy, o.config.OrderHeader = admin.OrderBySubject, ""
	default:
		return errors.New("want subject, or header:NAME")
	}
	return nil
}

func consumerPatchOf(flags *pflag.FlagSet, c admin.ConsumerConfig) admin.ConsumerPatch {
	if c.Priority == noPriority {
		c.Priority = admin.PriorityNone
	}
	return admin.ConsumerPatch{
		Description:   given(flags, "description", c.Description),
		Filters:       given(flags, "filter", c.Filters),
		Start:         given(flags, "start", c.Start),
		StartSeq:      given(flags, "start-seq", c.StartSeq),
		StartTime:     given(flags, "start-time", c.StartTime),
		Ack:           given(flags, "ack", c.Ack),
		AckWait:       given(flags, "ack-wait", c.AckWait),
		Backoff:       given(flags, "backoff", c.Backoff),
		MaxDeliver:    given(flags, "max-deliver", c.MaxDeliver),
		MaxAckPending: given(flags, "max-ack-pending", c.MaxAckPending),
		DeadLetter:    given(flags, "dead-letter", c.DeadLetter),
		OrderBy:       given(flags, "order-by", c.OrderBy),
		OrderHeader:   given(flags, "order-by", c.OrderHeader),
		IdleLimit:     given(flags, "idle-limit", c.IdleLimit),
		HeadersOnly:   given(flags, "headers-only", c.HeadersOnly),
		Replay:        given(flags, "replay", c.Replay),
		SampleRate:    given(flags, "sample-rate", c.SampleRate),
		Priority:      given(flags, "priority", c.Priority),
		Groups:        given(flags, "group", c.Groups),
		PinTTL:        given(flags, "pin-ttl", c.PinTTL),
		DeliverTo:     given(flags, "deliver-to", c.DeliverTo),
		DeliverGroup:  given(flags, "deliver-group", c.DeliverGroup),
		Heartbeat:     given(flags, "heartbeat", c.Heartbeat),
		FlowControl:   given(flags, "flow-control", c.FlowControl),
		RateLimit:     given(flags, "rate-limit", c.RateLimit),
	}
}

func renderConsumerConfig(page *display.Page, c admin.ConsumerConfig) {
	page.Field("Description", c.Description)
	page.Field("Filters", strings.Join(c.Filters, ", "))
	page.Field("Start", string(c.Start))
	page.Field("Start sequence", unlessZero(c.StartSeq, display.Count))
	page.Field("Start time", unlessZero(c.StartTime, timestamp))
	page.Field("Ack", string(c.Ack))
	page.Field("Ack wait", unlessZero(c.AckWait, admin.Duration.String))
	page.Field("Backoff", (*spans)(&c.Backoff).String())
	page.Field("Max deliveries", unlessZero(c.MaxDeliver, display.Count))
	page.Field("Max unacknowledged", unlessZero(max(c.MaxAckPending, 0), display.Count))
	page.Field("Dead-letter prefix", c.DeadLetter)
	page.Field("Ordered by", orderFlag{&c}.String())
	page.Field("Idle limit", unlessZero(c.IdleLimit, admin.Duration.String))
	page.Field("Sample rate", c.SampleRate)
	page.Field("Priority", string(c.Priority))
	page.Field("Groups", strings.Join(c.Groups, ", "))
	page.Field("Pin TTL", unlessZero(c.PinTTL, admin.Duration.String))
	page.Field("Pushes to", c.DeliverTo)
	page.Field("Queue group", c.DeliverGroup)
	page.Field("Heartbeat", unlessZero(c.Heartbeat, admin.Duration.String))
	page.Field("Bits a second", unlessZero(c.RateLimit, display.Count))
	page.Field("Options", switchedOn(map[string]bool{"headers-only": c.HeadersOnly, "replay": c.Replay, "flow-control": c.FlowControl}))
}

func (a *app) consumerAdd() *cobra.Command {
	var config admin.ConsumerConfig
	cmd := a.command(&cobra.Command{
		Use:     "add STREAM NAME",
		Aliases: []string{"create"},
		Short:   "Create a durable consumer",
		Long: `Create a durable consumer. By default it is pulled from, starts at the first
message, and needs an ack for each. If it exists, this is "consumer edit".`,
		Example: `  flotilla consumer add ORDERS billing
  flotilla consumer add ORDERS europe --filter 'orders.eu.>' --start new --ack-wait 1m
  flotilla consumer add ORDERS shipping --order-by subject --max-deliver 5 --dead-letter dead`,
	}, func(c *call) error { return putConsumer(c, consumerPatchOf(c.cmd.Flags(), config)) })
	consumerFlags(cmd, &config)
	return cmd
}

func (a *app) consumerEdit() *cobra.Command {
	var config admin.ConsumerConfig
	cmd := a.command(&cobra.Command{
		Use:     "edit STREAM CONSUMER",
		Aliases: []string{"update"},
		Short:   "Change some of a consumer's settings",
		Long:    "Change the settings that are given, and no others. The consumer keeps its position.",
		Example: `  flotilla consumer edit ORDERS billing --max-deliver 10
  flotilla consumer edit ORDERS billing --dead-letter ''`,
	}, func(c *call) error {
		patch := consumerPatchOf(c.cmd.Flags(), config)
		if patch == (admin.ConsumerPatch{}) {
			return UsageError(c.cmd, errors.New("no setting to change"))
		}
		if _, err := c.api.Consumer(c.ctx, c.args[0], c.args[1]); err != nil {
			return err
		}
		return putConsumer(c, patch)
	})
	consumerFlags(cmd, &config)
	return cmd
}

func putConsumer(c *call, patch admin.ConsumerPatch) error {
	k, err := c.api.PutConsumer(c.ctx, c.args[0], c.args[1], patch)
	if err != nil {
		return err
	}
	return c.say("Consumer %s of %s has %s pending.", k.Name, k.Stream, display.Plural(k.Pending, "message"))
}
