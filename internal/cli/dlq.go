package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

func (a *app) dlq() *cobra.Command {
	return Group("dlq", "Find dead letters, and send them back", `  flotilla dlq ls
  flotilla dlq peek DEAD
  flotilla dlq redrive DEAD --all`, a.dlqList(), a.dlqPeek(), a.dlqRedrive())
}

func (a *app) dlqList() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the consumers that have dead letters, and the streams that take them",
		Long: `List each durable consumer that has a dead-letter prefix. QUEUES are the streams that
capture its dead letters, with all the messages that they hold. WAITING letters are
still in the consumer's own stream.`,
		Example: `  flotilla dlq ls
  flotilla dlq ls --json | jq '.consumers[] | select(.waiting > 0)'`,
	}, func(c *call) error {
		routes, err := c.api.DeadLetterRoutes(c.ctx)
		if err != nil {
			return err
		}
		return show(c, routes, renderDeadLetterRoutes)
	})
}

func renderDeadLetterRoutes(page *display.Page, routes []admin.DeadLetterRoute) {
	if len(routes) == 0 {
		page.Line("No durable consumer has a dead-letter prefix.")
		return
	}
	page.Row("STREAM", "CONSUMER", "PREFIX", "QUEUES", "WAITING", "PROBLEM")
	for _, route := range routes {
		queues := collect(route.Queues, func(q admin.DeadLetterQueue) string {
			if q.Messages == nil {
				return q.Stream + " (no answer)"
			}
			return fmt.Sprintf("%s (%s)", q.Stream, display.Count(*q.Messages))
		})
		page.Row(route.Stream, route.Consumer, route.Prefix, strings.Join(queues, ", "), display.Count(route.Waiting), display.OneLine(route.Problem))
	}
}

var deadSelectors = []string{"origin", "consumer", "subject", "from"}

func (a *app) selectorFlags(cmd *cobra.Command, s *admin.RedriveOptions) {
	a.nameFlag(cmd, &s.Origin, "origin", "STREAM", "only those that came from this `stream`")
	cmd.Flags().StringVar(&s.Consumer, "consumer", "", "only those that the consumer with this `name` gave up on")
	cmd.Flags().StringVar(&s.Subject, "subject", "", "only those whose original subject is under this `pattern`")
	cmd.Flags().Uint64Var(&s.From, "from", 0, "begin at this `sequence` (default: the oldest)")
}

// checkSelectors refuses an empty one, which is likely a script's unset variable.
func checkSelectors(c *call, count int) error {
	for _, name := range deadSelectors {
		if flag := c.cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	if c.cmd.Flags().Changed("count") && count < 1 {
		return errors.New("--count must be at least 1")
	}
	return nil
}

func (a *app) dlqPeek() *cobra.Command {
	var s admin.RedriveOptions
	var count int
	cmd := a.command(&cobra.Command{
		Use:   "peek STREAM",
		Short: "Show the dead letters that a stream holds, and change nothing",
		Example: `  flotilla dlq peek DEAD
  flotilla dlq peek DEAD --origin ORDERS --consumer billing --count 3`,
	}, func(c *call) error {
		if err := checkSelectors(c, count); err != nil {
			return err
		}
		found, err := peekDeadLetters(c, s, count)
		if err != nil {
			return err
		}
		return showOwn(c, found, func(page *display.Page, found admin.DeadLetterPage) {
			if len(found.Letters) == 0 {
				c.note("There are no such dead letters.")
			}
			for _, letter := range found.Letters {
				renderDeadLetter(page, letter)
			}
		})
	})
	a.selectorFlags(cmd, &s)
	cmd.Flags().IntVarP(&count, "count", "n", 10, "show up to `n` letters")
	return cmd
}

func peekDeadLetters(c *call, s admin.RedriveOptions, count int) (admin.DeadLetterPage, error) {
	found := admin.DeadLetterPage{Letters: []admin.DeadLetter{}, Next: max(s.From, 1)}
	for found.Next != 0 && len(found.Letters) < count {
		page, err := c.api.PeekDeadLetters(c.ctx, c.args[0], admin.DeadLetterOptions{
			From: found.Next, Origin: s.Origin, Consumer: s.Consumer, Subject: s.Subject,
			Limit: min(count-len(found.Letters), proto.MaxDeadLetters),
		})
		if err != nil {
			return found, err
		}
		found.Letters, found.Next = append(found.Letters, page.Letters...), page.Next
	}
	return found, nil
}

// renderDeadLetter gives the original subject, and one line in place of the headers about its end.
func renderDeadLetter(page *display.Page, letter admin.DeadLetter) {
	m, d := letter.Message, letter.Dead
	for name := range m.Headers {
		if strings.HasPrefix(name, jsrules.DeadPrefix) {
			delete(m.Headers, name)
		}
	}
	m.Subject = d.Subject
	renderMessage(page, m, fmt.Sprintf("  (%s #%d, consumer %s: %s, delivered %s)", d.Stream, d.Seq, d.Consumer, d.Reason, display.Plural(d.Deliveries, "time")))
}

func (a *app) dlqRedrive() *cobra.Command {
	var s admin.RedriveOptions
	cmd := a.command(&cobra.Command{
		Use:   "redrive STREAM [SEQ]...",
		Short: "Send dead letters back to the streams that they came from",
		Long: `Move dead letters out of STREAM: those at the given sequences, or with --all those that
it holds now. Each is stored once, as a new message, in the stream that it came from,
under its original subject. Every consumer of that subject there gets it.`,
		Example: `  flotilla dlq redrive DEAD 17 18
  flotilla dlq redrive DEAD --all --origin ORDERS --count 100`,
	}, func(c *call) error {
		if err := checkSelectors(c, s.Limit); err != nil {
			return err
		}
		for _, arg := range c.args[1:] {
			seq, err := strconv.ParseUint(arg, 10, 64)
			if err != nil || seq == 0 {
				return UsageError(c.cmd, fmt.Errorf("%q is not a sequence", arg))
			}
			s.Seqs = append(s.Seqs, seq)
		}
		switch {
		case s.All == (len(s.Seqs) > 0):
			return UsageError(c.cmd, errors.New("give either sequences or --all"))
		case !s.All && (s.Limit > 0 || slices.ContainsFunc(deadSelectors, c.cmd.Flags().Changed)):
			return UsageError(c.cmd, errors.New("the flags that select letters go with --all, not with sequences"))
		}
		return redrive(c, s)
	})
	cmd.Flags().BoolVar(&s.All, "all", false, "take every dead letter that the other flags select")
	a.selectorFlags(cmd, &s)
	cmd.Flags().IntVarP(&s.Limit, "count", "n", 0, "take at most `n` letters")
	return cmd
}

func redrive(c *call, s admin.RedriveOptions) error {
	total, err := c.api.Redrive(c.ctx, c.args[0], s)
	if err != nil && total.Redriven > 0 {
		err = fmt.Errorf("after %s: %w", display.Plural(total.Redriven, "letter"), err)
	}
	if err != nil {
		return err
	}
	err = showOwn(c, total, func(page *display.Page, r admin.Redriven) {
		page.Line("Redrove %s.", display.Plural(r.Redriven, "letter"))
		if r.Waiting > 0 && r.Problem == "" {
			page.Line("Still on their way: %s.", display.Count(r.Waiting))
		}
	})
	if err == nil && total.Problem != "" {
		err = fmt.Errorf("%s cannot leave %s until this is mended, and any not yet taken need another redrive: %s",
			display.Plural(total.Waiting, "letter"), c.args[0], display.Safe(total.Problem))
	}
	return err
}
