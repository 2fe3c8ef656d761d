package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

// call is one run of a command.
type call struct {
	*app
	ctx  context.Context
	cmd  *cobra.Command
	args []string
	api  *admin.Client
	// reply is the latest that was asked for under ctx, as it came.
	reply *atomic.Pointer[[]byte]
}

func (a *app) newCall(ctx context.Context, cmd *cobra.Command, args []string, api *admin.Client) *call {
	c := &call{app: a, cmd: cmd, args: args, api: api, reply: new(atomic.Pointer[[]byte])}
	c.ctx = admin.WithReplyHook(ctx, c.remember)
	return c
}

func (c *call) remember(reply []byte) { c.reply.Store(&reply) }

func (c *call) latestReply() []byte {
	if reply := c.reply.Load(); reply != nil {
		return *reply
	}
	return nil
}

// show prints the latest reply for --json, and otherwise what render makes of value.
func show[T any](c *call, value T, render func(*display.Page, T)) error {
	if c.json {
		return c.printJSON(c.latestReply())
	}
	var page display.Page
	render(&page, value)
	return page.Print(c.cmd.OutOrStdout())
}

// say is show for an outcome of one line.
func (c *call) say(format string, args ...any) error {
	return show(c, args, func(page *display.Page, args []any) { page.Line(format, args...) })
}

// showOwn is show for a result that is not one reply of the API.
func showOwn[T any](c *call, value T, render func(*display.Page, T)) error {
	raw, err := json.Marshal(value)
	if err != nil {
		return err
	}
	c.remember(raw)
	return show(c, value, render)
}

func (c *call) printJSON(raw []byte) error {
	_, err := fmt.Fprintln(c.cmd.OutOrStdout(), display.SafeJSON(raw))
	return err
}

// note tells the user something that is no part of the result.
func (c *call) note(format string, args ...any) {
	c.cmd.PrintErrln(display.Safe(fmt.Sprintf(format, args...)))
}

// with returns the call under another context.
func (c *call) with(ctx context.Context) *call {
	other := *c
	other.ctx = ctx
	return &other
}

// aside is with, for requests whose replies are no part of the result.
func (c *call) aside(ctx context.Context) *call { return c.newCall(ctx, c.cmd, c.args, c.api) }

// confirm returns nil if the user agrees to an action, such as "delete stream A".
func (c *call) confirm(format string, args ...any) error {
	if c.yes {
		return nil
	}
	action := fmt.Sprintf(format, args...)
	if !c.isTerminal(c.cmd.InOrStdin()) {
		return fmt.Errorf("this would %s, and there is no terminal to ask at; pass --yes to go ahead", action)
	}
	c.cmd.PrintErrf("This will %s. Go ahead? [y/N] ", display.Safe(action))
	answer, err := bufio.NewReader(c.cmd.InOrStdin()).ReadString('\n')
	if err != nil {
		c.cmd.PrintErrln()
	} else if word := strings.ToLower(strings.TrimSpace(answer)); word == "y" || word == "yes" {
		return nil
	}
	return errors.New("cancelled; nothing has changed")
}
