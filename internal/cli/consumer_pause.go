package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

func (a *app) consumerPause() *cobra.Command {
	var pause admin.Pause
	cmd := a.command(&cobra.Command{
		Use:   "pause STREAM CONSUMER",
		Short: "Hold a consumer's deliveries back for a while",
		Example: `  flotilla consumer pause ORDERS billing --for 2h
  flotilla consumer pause ORDERS billing --until 2040-01-02T15:00:00Z`,
	}, func(c *call) error {
		k, err := c.api.PauseConsumer(c.ctx, c.args[0], c.args[1], pause)
		if err != nil {
			return err
		}
		return show(c, k, renderPause)
	})
	cmd.Flags().Var((*span)(&pause.For), "for", "how long")
	cmd.Flags().TimeVar(&pause.Until, "until", time.Time{}, []string{time.RFC3339}, "until this RFC 3339 `time`")
	cmd.MarkFlagsOneRequired("for", "until")
	cmd.MarkFlagsMutuallyExclusive("for", "until")
	return cmd
}

func (a *app) consumerResume() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "resume STREAM CONSUMER",
		Short:   "End a consumer's pause",
		Example: "  flotilla consumer resume ORDERS billing",
	}, func(c *call) error {
		k, err := c.api.ResumeConsumer(c.ctx, c.args[0], c.args[1])
		if err != nil {
			return err
		}
		return show(c, k, renderPause)
	})
}

func renderPause(page *display.Page, k admin.Consumer) {
	if k.PausedUntil.IsZero() {
		page.Line("Consumer %s of %s is delivering.", k.Name, k.Stream)
	} else {
		page.Line("Consumer %s of %s is paused until %s.", k.Name, k.Stream, timestamp(k.PausedUntil))
	}
}

func (a *app) consumerUnpin() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "unpin STREAM CONSUMER GROUP",
		Short:   "Free a priority group for the next client that pulls",
		Example: "  flotilla consumer unpin ORDERS billing workers",
	}, func(c *call) error {
		k, err := c.api.UnpinConsumer(c.ctx, c.args[0], c.args[1], c.args[2])
		if err != nil {
			return err
		}
		return c.say("Unpinned group %s of consumer %s.", c.args[2], k.Name)
	})
}
