package admin

import (
	"context"
	"iter"
	"net/http"
	"strconv"
	"strings"

	"github.com/flotillamq/flotilla/proto/schema"
)

// pageSize is what an iterator asks for at a time, unless it is given a Limit.
const pageSize = 1000

type (
	// Message is a stored message.
	Message = schema.Message
	// Published is where a message was stored. A Duplicate has the original's Seq.
	Published = schema.Published
	// PurgeOptions narrow a purge to the subjects under Filter, and either to the messages
	// below sequence Before or to all but the newest Keep.
	PurgeOptions = schema.Purge
)

// PublishOptions are what a message has besides its subject and body.
type PublishOptions struct {
	// ID makes it safe to publish again: within its duplicate window, a stream stores an ID once.
	ID string
	// Headers are stored with the message. HTTP changes the case of their names, to Like-This.
	Headers map[string][]string
}

// PeekOptions select a stream's messages.
type PeekOptions struct {
	From    uint64 // the least sequence
	Subject string // a pattern
	Limit   int    // the most in one page, up to 1000
}

// Publish returns once the stream that captures the subject has stored the message.
func (c *Client) Publish(ctx context.Context, subject string, body []byte, options PublishOptions) (Published, error) {
	r := post(actsEachTime, nil, "publish", subject).sending("application/octet-stream", body)
	if err := options.addTo(r.header); err != nil {
		return Published{}, err
	}
	return call[Published](ctx, c, r)
}

func (o PublishOptions) addTo(header http.Header) error {
	for name, values := range o.Headers {
		if !validHeaderName(name) || !validHeaderValue(strings.Join(values, "")) {
			return badRequest("HTTP cannot carry the header %q as it is given", name)
		}
		if !strings.HasPrefix(strings.ToLower(name), "nats-") {
			name = schema.MessageHeaderPrefix + name
		}
		for _, value := range values {
			header.Add(name, value)
		}
	}
	// HTTP would trim the spaces, and make two IDs one.
	if !validHeaderValue(o.ID) || o.ID != strings.Trim(o.ID, " \t") {
		return badRequest("HTTP cannot carry the ID %q as it is given", o.ID)
	}
	if o.ID != "" {
		header.Set("Nats-Msg-Id", o.ID)
	}
	return nil
}

// Message returns the message at a sequence.
func (c *Client) Message(ctx context.Context, stream string, seq uint64) (Message, error) {
	return call[Message](ctx, c, get("streams", stream, "messages", strconv.FormatUint(seq, 10)))
}

// PeekMessages returns one page of a stream's messages, 10 by default, and changes nothing.
// A page is also bounded in bytes, so only an empty one marks the end.
func (c *Client) PeekMessages(ctx context.Context, stream string, options PeekOptions) ([]Message, error) {
	r := get("streams", stream, "messages").
		with("from", number(options.From)).with("limit", number(options.Limit)).with("subject", options.Subject)
	reply, err := call[schema.Messages](ctx, c, r)
	return reply.Messages, err
}

// Messages is PeekMessages for page after page, up to the stream's end or the first error.
func (c *Client) Messages(ctx context.Context, stream string, options PeekOptions) iter.Seq2[Message, error] {
	return pages(options.From, options.Limit, func(from uint64, limit int) ([]Message, uint64, error) {
		page, err := c.PeekMessages(ctx, stream, PeekOptions{From: from, Subject: options.Subject, Limit: limit})
		if len(page) == 0 {
			return nil, 0, err
		}
		return page, page[len(page)-1].Seq + 1, nil
	})
}

// pages yields the items of each page that fetch returns, until next is zero.
func pages[T any](first uint64, limit int, fetch func(from uint64, limit int) (page []T, next uint64, err error)) iter.Seq2[T, error] {
	if limit == 0 {
		limit = pageSize
	}
	return func(yield func(T, error) bool) {
		for from := max(first, 1); from != 0; {
			page, next, err := fetch(from, limit)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page {
				if !yield(item, nil) {
					return
				}
			}
			from = next
		}
	}
}

// DeleteMessage erases the message at a sequence.
func (c *Client) DeleteMessage(ctx context.Context, stream string, seq uint64) error {
	return c.do(ctx, remove("streams", stream, "messages", strconv.FormatUint(seq, 10)))
}

// PurgeStream deletes a stream's messages: with zero options, all of them.
func (c *Client) PurgeStream(ctx context.Context, name string, options PurgeOptions) (purged uint64, err error) {
	reply, err := call[schema.Purged](ctx, c, post(actsEachTime, options, "streams", name, "purge"))
	return reply.Purged, err
}
