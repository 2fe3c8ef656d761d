package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

func (a *app) exchange() *cobra.Command {
	return Group("exchange", "Create exchanges, and bind queues to them", `  flotilla exchange add logs --type topic
  flotilla exchange bind logs errors --key '*.error'
  flotilla exchange send logs 'out of disk' --key api.error`,
		a.exchangeList(), a.exchangeInfo(), a.exchangeAdd(), a.exchangeRemove(), a.exchangeBind(), a.exchangeUnbind(), a.exchangeSend())
}

func (a *app) exchangeList() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the exchanges",
		Example: "  flotilla exchange ls",
	}, func(c *call) error {
		exchanges, err := c.api.Exchanges(c.ctx, admin.ListOptions{})
		if err != nil {
			return err
		}
		return show(c, exchanges.Exchanges, renderExchanges)
	})
}

func renderExchanges(page *display.Page, exchanges []admin.Exchange) {
	if len(exchanges) == 0 {
		page.Line(`There are no exchanges; "flotilla exchange add" makes one.`)
		return
	}
	page.Row("EXCHANGE", "TYPE", "BINDINGS")
	for _, e := range exchanges {
		page.Row(e.Name, e.Type, display.Count(len(e.Bindings)))
	}
}

func (a *app) exchangeInfo() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "info EXCHANGE",
		Short:   "Show an exchange and its bindings",
		Example: "  flotilla exchange info logs",
	}, func(c *call) error {
		e, err := c.api.Exchange(c.ctx, c.args[0])
		if err != nil {
			return err
		}
		return show(c, e, renderExchange)
	})
}

func renderExchange(page *display.Page, e admin.Exchange) {
	page.Field("Exchange", e.Name)
	page.Field("Type", e.Type)
	page.Field("Options", switchedOn(map[string]bool{"durable": e.Durable}))
	page.Field("Bindings", display.Count(len(e.Bindings)))
	if len(e.Bindings) > 0 {
		page.Gap()
		page.Row("KEY", "QUEUE")
	}
	for _, b := range e.Bindings {
		page.Row(b.Key, b.Queue)
	}
}

func (a *app) exchangeAdd() *cobra.Command {
	var config admin.ExchangeConfig
	cmd := a.command(&cobra.Command{
		Use:     "add NAME",
		Aliases: []string{"create", "declare"},
		Short:   "Declare an exchange, or change its type",
		Long: `Declare an exchange. A direct one, the default, compares whole keys, and a fanout ignores
them. In a topic exchange's bindings, * matches one word and # any number. An exchange
that exists keeps its bindings, and the settings that are not given.`,
		Example: `  flotilla exchange add orders
  flotilla exchange add logs --type topic`,
	}, func(c *call) error {
		config.Name = c.args[0]
		return addExchange(c, config)
	})
	choiceFlag(cmd, &config.Type, "type", "how it routes", admin.ExchangeDirect, admin.ExchangeFanout, admin.ExchangeTopic)
	cmd.Flags().BoolVar(&config.Durable, "durable", false, "call it durable, for clients that ask; every exchange lasts")
	return cmd
}

// addExchange keeps a forgotten --type from turning a topic exchange into a direct one.
func addExchange(c *call, config admin.ExchangeConfig) error {
	old, err := c.api.Exchange(c.ctx, config.Name)
	if err != nil && admin.ErrorCode(err) != admin.CodeExchangeNotFound {
		return err
	}
	if !c.cmd.Flags().Changed("durable") {
		config.Durable = old.Durable
	}
	if config.Type = cmp.Or(config.Type, old.Type); config.Type != old.Type && len(old.Bindings) > 0 {
		if err := c.confirm("make %s exchange %s (%s) a %s one", old.Type, old.Name, display.Plural(len(old.Bindings), "binding"), config.Type); err != nil {
			return err
		}
	}
	e, err := c.api.DeclareExchange(c.ctx, config)
	if err != nil {
		return err
	}
	return show(c, e, renderExchange)
}

func (a *app) exchangeRemove() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "rm EXCHANGE",
		Aliases: []string{"remove", "delete"},
		Short:   "Delete an exchange and its bindings, but no queue",
		Example: "  flotilla exchange rm logs",
	}, func(c *call) error {
		e, err := c.api.Exchange(c.ctx, c.args[0])
		if err != nil {
			return err
		}
		if err := c.confirm("delete exchange %s (%s)", e.Name, display.Plural(len(e.Bindings), "binding")); err != nil {
			return err
		}
		if err := c.api.DeleteExchange(c.ctx, e.Name); err != nil {
			return err
		}
		return c.say("Deleted exchange %s.", e.Name)
	})
}

func (a *app) exchangeBind() *cobra.Command {
	return a.bindingCommand(&cobra.Command{
		Use:   "bind EXCHANGE QUEUE",
		Short: "Route an exchange's messages to a queue",
		Long:  "Route an exchange's messages to a queue. If that is missing, the first message creates it.",
		Example: `  flotilla exchange bind logs errors --key '*.error'
  flotilla exchange bind announcements inbox`,
	}, (*admin.Client).Bind, "is bound")
}

func (a *app) exchangeUnbind() *cobra.Command {
	return a.bindingCommand(&cobra.Command{
		Use:     "unbind EXCHANGE QUEUE",
		Short:   "Remove the binding that has this queue and key",
		Example: "  flotilla exchange unbind logs errors --key '*.error'",
	}, (*admin.Client).Unbind, "is not bound")
}

func (a *app) bindingCommand(cmd *cobra.Command, change func(*admin.Client, context.Context, string, admin.Binding) error, outcome string) *cobra.Command {
	var key string
	a.command(cmd, func(c *call) error {
		exchange, queue := c.args[0], c.args[1]
		if err := change(c.api, c.ctx, exchange, admin.Binding{Queue: queue, Key: key}); err != nil {
			return err
		}
		return c.say("Queue %s %s to %s by the key %q.", queue, outcome, exchange, key)
	})
	cmd.Flags().StringVar(&key, "key", "", "the binding's routing `key` (default: the empty one)")
	return cmd
}

func (a *app) exchangeSend() *cobra.Command {
	var key string
	cmd := a.sendCommand(&cobra.Command{
		Use:   "send EXCHANGE [BODY]",
		Short: "Send one message through an exchange, and wait until it is stored",
		Long: `Send one message through an exchange, and wait until each of its queues has stored it.
Without BODY, it is standard input. The command fails if no binding matches.`,
		Example: "  flotilla exchange send logs 'out of disk' --key api.error",
	}, func(c *call, body []byte, options admin.SendOptions) (admin.Sent, error) {
		return c.api.SendToExchange(c.ctx, c.args[0], key, body, options)
	})
	cmd.Flags().StringVar(&key, "key", "", "the message's routing `key`")
	return cmd
}
