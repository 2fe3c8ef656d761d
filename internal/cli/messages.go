package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/internal/cli/client"
	"github.com/flotillamq/flotilla/internal/cli/display"
	"github.com/flotillamq/flotilla/proto/schema"
)

const (
	maxBodyBytes = 64 << 20 // more than any server takes
	tailBatch    = 100
)

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// renderMessage indents all but the first line, so that no body can pass for another message.
func renderMessage(page *display.Page, m schema.Message, remark string) {
	if !m.NotBefore.IsZero() {
		remark += "  (not before " + timestamp(m.NotBefore) + ")"
	}
	page.Line("#%d  %s  %s%s", m.Seq, timestamp(m.Time), m.Subject, remark)
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		for _, value := range m.Headers[name] {
			page.Line("  > %s: %s", name, value)
		}
	}
	for line := range bytes.Lines(m.Body) {
		page.Line("  %s", bytes.TrimSuffix(line, []byte("\n")))
	}
}

func peekRequest(stream string, from uint64, subject string, limit int) client.Request {
	request := client.Get("streams", stream, "messages")
	request.Query = url.Values{"from": {strconv.FormatUint(max(from, 1), 10)}, "limit": {strconv.Itoa(limit)}}
	if subject != "" {
		request.Query.Set("subject", subject)
	}
	return request
}

func (a *app) streamPeek() *cobra.Command {
	var from uint64
	var subject string
	var count int
	cmd := a.command(&cobra.Command{
		Use:   "peek STREAM",
		Short: "Show some of a stream's messages, and change nothing",
		Example: `  flotilla stream peek ORDERS
  flotilla stream peek ORDERS --from 5000 --subject 'orders.eu.>' --count 3`,
	}, func(c *call) error {
		if count < 1 {
			return errors.New("--count must be at least 1")
		}
		return present(c, peekRequest(c.args[0], from, subject, count), func(page *display.Page, r schema.Messages) {
			if len(r.Messages) == 0 {
				c.note("There are no such messages.")
			}
			for _, m := range r.Messages {
				renderMessage(page, m, "")
			}
		})
	})
	cmd.Flags().Uint64Var(&from, "from", 0, "begin at this `sequence` (default: the oldest)")
	cmd.Flags().StringVar(&subject, "subject", "", "show only subjects under this `pattern`")
	cmd.Flags().IntVarP(&count, "count", "n", 10, "show up to `n` messages")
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
		s, err := getStream(c, c.args[0])
		if err != nil {
			return err
		}
		f.stream, f.end = c.args[0], s.value.LastSeq
		if !c.cmd.Flags().Changed("from") {
			if s.value.Leader == "" {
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
		var batch []json.RawMessage
		warned := false
		err := c.persist(func() (err error) {
			batch, err = f.peek(c)
			return err
		}, func(err error) {
			if !warned {
				c.note("%s", retryingText(err))
			}
			warned = true
		})
		if err == nil && len(batch) == 0 {
			err = c.pause()
		}
		if err != nil {
			return err
		}
		for _, raw := range batch {
			if err := f.print(c, raw); err != nil || f.shown == f.count {
				return err
			}
		}
	}
}

// peek returns the next messages, if there are any yet.
func (f *follower) peek(c *call) ([]json.RawMessage, error) {
	if f.next > f.end {
		s, err := getStream(c, f.stream)
		if err != nil || s.value.Leader == "" {
			return nil, err
		}
		if s.value.LastSeq < f.end {
			c.note("%s has been replaced; following it from its start.", f.stream)
			f.next = 1
		}
		if f.end = s.value.LastSeq; f.next > f.end {
			return nil, nil
		}
	}
	r, err := fetch[struct {
		Messages []json.RawMessage `json:"messages"`
	}](c, peekRequest(f.stream, f.next, f.subject, tailBatch))
	if err == nil && len(r.value.Messages) == 0 {
		f.next = f.end + 1
	}
	return r.value.Messages, err
}

func (f *follower) print(c *call, raw []byte) error {
	m := reply[schema.Message]{raw: raw}
	if err := json.Unmarshal(raw, &m.value); err != nil {
		return fmt.Errorf("read a message: %w", err)
	}
	f.next, f.end = m.value.Seq+1, max(f.end, m.value.Seq)
	f.shown++
	return m.show(c, func(page *display.Page, m schema.Message) { renderMessage(page, m, "") })
}

func (a *app) pub() *cobra.Command {
	var id string
	var headers []string
	var delay span
	cmd := a.command(&cobra.Command{
		Use:     "pub SUBJECT [BODY]",
		Aliases: []string{"publish"},
		Short:   "Publish one message, and wait until it is stored",
		Long:    "Publish one message, and wait until it is stored. Without BODY, it is standard input.",
		Example: `  flotilla pub orders.new '{"id":7}'
  flotilla pub orders.new --id order-7 -H 'Source: shop' < order.json`,
	}, func(c *call) error {
		if delay > 0 {
			headers = append(headers, "Nats-Msg-Deliver-After:"+delay.String())
		}
		header, err := messageHeader(headers, id)
		if err != nil {
			return err
		}
		body, err := messageBody(c)
		if err != nil {
			return err
		}
		request := client.Post(nil, "publish", c.args[0])
		request.Header, request.Body = header, func() io.Reader { return bytes.NewReader(body) }
		return present(c, request, func(page *display.Page, r schema.Published) {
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
	cmd.Flags().StringVar(&id, "id", "", "the message's Nats-Msg-Id, which makes it safe to publish again")
	cmd.Flags().Var(&delay, "delay", "keep it from consumers for this long")
	cmd.Flags().StringArrayVarP(&headers, "header", "H", nil, "a header, as `name:value`; repeatable")
	return cmd
}

func messageHeader(lines []string, id string) (http.Header, error) {
	header := http.Header{}
	for _, line := range lines {
		name, value, found := strings.Cut(line, ":")
		if !found || name == "" {
			return nil, fmt.Errorf("--header %q is not name:value", line)
		}
		if !strings.HasPrefix(strings.ToLower(name), "nats-") {
			name = schema.MessageHeaderPrefix + name
		}
		header.Add(name, strings.TrimSpace(value))
	}
	if id != "" {
		header.Set("Nats-Msg-Id", id)
	}
	for name, values := range header {
		if !validHeader(name, values) {
			return nil, fmt.Errorf("HTTP cannot carry the header %q as it is given", strings.TrimPrefix(name, schema.MessageHeaderPrefix))
		}
	}
	return header, nil
}

func validHeader(name string, values []string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/;<=>?@[\]{}`, r) }) &&
		!strings.ContainsFunc(strings.Join(values, ""), func(r rune) bool { return (r < ' ' && r != '\t') || r == 0x7f })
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
