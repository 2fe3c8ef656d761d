package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/internal/cli/client"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

// call is one run of a command.
type call struct {
	*app
	ctx  context.Context
	cmd  *cobra.Command
	args []string
	api  *client.Client
}

// reply is an answer of the API, decoded and as it came.
type reply[T any] struct {
	value T
	raw   []byte
}

func fetch[T any](c *call, request client.Request) (r reply[T], err error) {
	r.raw, err = c.api.Do(c.ctx, request, &r.value)
	return r, err
}

// show prints the reply for --json, and otherwise what render makes of it.
func (r reply[T]) show(c *call, render func(*display.Page, T)) error {
	if c.json {
		return c.printJSON(r.raw)
	}
	var page display.Page
	render(&page, r.value)
	return page.Print(c.cmd.OutOrStdout())
}

// say is show for an outcome of one line.
func (r reply[T]) say(c *call, format string, args ...any) error {
	return r.show(c, func(page *display.Page, _ T) { page.Line(format, args...) })
}

// showOwn is show for a result that is not one reply of the API.
func showOwn[T any](c *call, value T, render func(*display.Page, T)) error {
	raw, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return reply[T]{value, raw}.show(c, render)
}

// present is the whole of a command that makes one request.
func present[T any](c *call, request client.Request, render func(*display.Page, T)) error {
	r, err := fetch[T](c, request)
	if err != nil {
		return err
	}
	return r.show(c, render)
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

// explain has the last word on a command's failure.
func (c *call) explain(err error) error {
	if refusal, ok := errors.AsType[*client.Refusal](err); ok && c.json {
		return errors.Join(err, c.printJSON(refusal.Reply))
	}
	if client.Unreachable(err) {
		return fmt.Errorf("%w; name a running node with --server or %s", err, serverVariable)
	}
	return err
}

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
