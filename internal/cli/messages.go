package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

const (
	maxBodyBytes = 64 << 20 // more than any server takes
	tailBatch    = 100
)

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// renderMessage indents all but the first line, so that no body can pass for another message.
func renderMessage(page *display.Page, m admin.Message, remark string) {
	if !m.NotBefore.IsZero() {
		remark += "  (not before " + timestamp(m.NotBefore) + ")"
	}
	page.Line("#%d  %s  %s%s", m.Seq, timestamp(m.Time), m.Subject, remark)
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		for _, value := range m.Headers[name] {
			page.Line("  > %s: %s", name, value)
		}
	}
	renderBody(page, m.Body)
}

func renderBody(page *display.Page, body []byte) {
	for line := range bytes.Lines(body) {
		page.Line("  %s", bytes.TrimSuffix(line, []byte("\n")))
	}
}

func (a *app) streamPeek() *cobra.Command {
	var options admin.PeekOptions
	cmd := a.command(&cobra.Command{
		Use:   "peek STREAM",
		Short: "Show some of a stream's messages, and change nothing",
		Example: `  flotilla stream peek ORDERS
  flotilla stream peek ORDERS --from 5000 --subject 'orders.eu.>' --count 3`,
	}, func(c *call) error {
		if options.Limit < 1 {
			return errors.New("--count must be at least 1")
		}
		messages, err := c.api.PeekMessages(c.ctx, c.args[0], options)
		if err != nil {
			return err
		}
		return show(c, messages, func(page *display.Page, messages []admin.Message) {
			if len(messages) == 0 {
				c.note("There are no such messages.")
			}
			for _, m := range messages {
				renderMessage(page, m, "")
			}
		})
	})
	cmd.Flags().Uint64Var(&options.From, "from", 0, "begin at this `sequence` (default: the oldest)")
	cmd.Flags().StringVar(&options.Subject, "subject", "", "show only subjects under this `pattern`")
	cmd.Flags().IntVarP(&options.Limit, "count", "n", 10, "show up to `n` messages")
	return cmd
}

// follower is a tail's place in a stream.
type follower struct {
	stream, subject string
	next            uint64 // the sequence to look at next
	end             uint64 // the stream's last, when it was last asked
	count, shown    uint64
}

func (a *app) tail() *cobra.Command {
	var f follower
	var last uint64
	cmd := a.command(&cobra.Command{
		Use:   "tail STREAM",
		Short: "Follow a stream's messages",
		Long: `Print a stream's newest messages, and then each that arrives, until Ctrl-C. It only
peeks: it makes no consumer and takes nothing, so it misses a message that is
removed before it looks. With --json, each message is one line.`,
		Example: `  flotilla tail ORDERS
  flotilla tail ORDERS --last 0 --subject 'orders.eu.>'
  flotilla tail ORDERS --from 1 --count 100 --json | jq -r '.body | @base64d'`,
	}, func(c *call) error {
		s, err := c.api.Stream(c.ctx, c.args[0])
		if err != nil {
			return err
		}
		f.stream, f.end = c.args[0], s.LastSeq
		if !c.cmd.Flags().Changed("from") {
			if s.Leader == "" {
				return fmt.Errorf("stream %s has no leader, so its end is unknown", f.stream)
			}
			f.next = f.end - min(f.end, last) + 1
		}
		c, stop := c.interruptible()
		defer stop()
		if err := f.follow(c); c.ctx.Err() == nil {
			return err
		}
		return nil
	})
	cmd.Flags().Uint64Var(&last, "last", 10, "begin `n` sequences before the end")
	cmd.Flags().Uint64Var(&f.next, "from", 0, "begin at this `sequence`")
	cmd.Flags().StringVar(&f.subject, "subject", "", "show only subjects under this `pattern`")
	cmd.Flags().Uint64Var(&f.count, "count", 0, "exit after `n` messages")
	cmd.MarkFlagsMutuallyExclusive("last", "from")
	return cmd
}

func (f *follower) follow(c *call) error {
	for {
		var batch []admin.Message
		err := c.persistAloud(func() (err error) {
			batch, err = f.peek(c)
			return err
		})
		switch {
		case err != nil:
		case len(batch) == 0:
			err = c.pause()
		default:
			err = f.print(c, batch)
		}
		if err != nil || f.finished() {
			return err
		}
	}
}

func (f *follower) finished() bool { return f.count > 0 && f.shown == f.count }

// peek returns the next messages, if there are any yet.
func (f *follower) peek(c *call) ([]admin.Message, error) {
	if f.next > f.end {
		s, err := c.api.Stream(c.ctx, f.stream)
		if err != nil || s.Leader == "" {
			return nil, err
		}
		if s.LastSeq < f.end {
			c.note("%s has been replaced; following it from its start.", f.stream)
			f.next = 1
		}
		if f.end = s.LastSeq; f.next > f.end {
			return nil, nil
		}
	}
	batch, err := c.api.PeekMessages(c.ctx, f.stream, admin.PeekOptions{From: max(f.next, 1), Subject: f.subject, Limit: tailBatch})
	if err == nil && len(batch) == 0 {
		f.next = f.end + 1
	}
	return batch, err
}

// print shows each message of the latest reply as if it were a reply of its own.
func (f *follower) print(c *call, batch []admin.Message) error {
	var reply struct{ Messages []json.RawMessage }
	if err := json.Unmarshal(c.latestReply(), &reply); err != nil {
		return fmt.Errorf("read the messages: %w", err)
	}
	for i, m := range batch {
		f.next, f.end = m.Seq+1, max(f.end, m.Seq)
		f.shown++
		c.remember(reply.Messages[i])
		if err := show(c, m, func(page *display.Page, m admin.Message) { renderMessage(page, m, "") }); err != nil || f.finished() {
			return err
		}
	}
	return nil
}

func (a *app) pub() *cobra.Command {
	var options admin.PublishOptions
	var headers []string
	var delay span
	cmd := a.command(&cobra.Command{
		Use:     "pub SUBJECT [BODY]",
		Aliases: []string{"publish"},
		Short:   "Publish one message, and wait until it is stored",
		Long:    "Publish one message, and wait until it is stored. Without BODY, it is standard input.",
		Example: `  flotilla pub orders.new '{"id":7}'
  flotilla pub orders.new --id order-7 -H 'Source: shop' < order.json`,
	}, func(c *call) (err error) {
		if delay > 0 {
			headers = append(headers, "Nats-Msg-Deliver-After:"+delay.String())
		}
		if options.Headers, err = parseHeaders(headers); err != nil {
			return err
		}
		body, err := messageBody(c)
		if err != nil {
			return err
		}
		stored, err := c.api.Publish(c.ctx, c.args[0], body, options)
		if err != nil {
			return err
		}
		return show(c, stored, func(page *display.Page, r admin.Published) {
			switch {
			case r.Duplicate:
				page.Line("Not stored again: it is a duplicate of #%d in %s.", r.Seq, r.Stream)
			case r.Total != "":
				page.Line("Stored as #%d in %s; the total is %s.", r.Seq, r.Stream, r.Total)
			default:
				page.Line("Stored as #%d in %s.", r.Seq, r.Stream)
			}
		})
	})
	cmd.Flags().StringVar(&options.ID, "id", "", "the message's Nats-Msg-Id, which makes it safe to publish again")
	cmd.Flags().Var(&delay, "delay", "keep it from consumers for this long")
	cmd.Flags().StringArrayVarP(&headers, "header", "H", nil, "a header, as `name:value`; repeatable")
	return cmd
}

func parseHeaders(lines []string) (http.Header, error) {
	header := http.Header{}
	for _, line := range lines {
		name, value, found := strings.Cut(line, ":")
		if !found || name == "" {
			return nil, fmt.Errorf("--header %q is not name:value", line)
		}
		header.Add(name, strings.TrimSpace(value))
	}
	return header, nil
}

func messageBody(c *call) ([]byte, error) {
	if len(c.args) > 1 {
		return []byte(c.args[1]), nil
	}
	if c.isTerminal(c.cmd.InOrStdin()) {
		c.note("Type the body, and end it with Ctrl-D.")
	}
	body, err := io.ReadAll(io.LimitReader(c.cmd.InOrStdin(), maxBodyBytes+1))
	if len(body) > maxBodyBytes {
		return nil, fmt.Errorf("standard input holds more than %s, which is too much for a message", display.Bytes(maxBodyBytes))
	}
	return body, err
}
