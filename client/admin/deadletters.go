package admin

import (
	"context"
	"iter"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

type (
	// DeadLetterRoute says where one consumer's dead letters go.
	DeadLetterRoute = schema.DeadLetterRoute
	// DeadLetterQueue is a stream that captures dead letters, perhaps of several consumers.
	DeadLetterQueue = schema.DeadLetterQueue
	// DeadLetter is a stored message, and what its headers say of its end.
	DeadLetter = schema.DeadLetter
	// Death is where a dead letter came from, and why.
	Death = schema.Death
	// DeadLetterPage has some Letters, and where the Next page begins. It may have none
	// before the end, where Next is zero.
	DeadLetterPage = schema.DeadLetters
	// RedriveOptions name dead letters by Seqs, or else with All take those that the other
	// fields select, up to a Limit if there is one.
	RedriveOptions = schema.Redrive
	// Redriven counts the letters that were sent back. If some were left, Next and UpTo are
	// the From and UpTo that select them.
	Redriven = schema.Redriven
)

// DeadLetterOptions select a stream's dead letters.
type DeadLetterOptions struct {
	From     uint64 // the least sequence
	Origin   string // the stream that they came from
	Consumer string // the one that gave up on them
	Subject  string // a pattern for their original subjects
	Limit    int    // the most in one page, up to 1000
}

// DeadLetterRoutes lists the durable consumers that have a dead-letter prefix.
func (c *Client) DeadLetterRoutes(ctx context.Context) ([]DeadLetterRoute, error) {
	reply, err := call[schema.DeadLetterRoutes](ctx, c, get("dead-letters"))
	return reply.Consumers, err
}

// PeekDeadLetters returns one page of the dead letters that a stream holds, 10 by default,
// and changes nothing.
func (c *Client) PeekDeadLetters(ctx context.Context, stream string, options DeadLetterOptions) (DeadLetterPage, error) {
	r := get("streams", stream, "dead-letters").with("from", number(options.From)).with("limit", number(options.Limit)).
		with("origin", options.Origin).with("consumer", options.Consumer).with("subject", options.Subject)
	return call[DeadLetterPage](ctx, c, r)
}

// DeadLetters is PeekDeadLetters for page after page, up to the stream's end or the first error.
func (c *Client) DeadLetters(ctx context.Context, stream string, options DeadLetterOptions) iter.Seq2[DeadLetter, error] {
	return pages(options.From, options.Limit, func(from uint64, limit int) ([]DeadLetter, uint64, error) {
		options := options
		options.From, options.Limit = from, limit
		page, err := c.PeekDeadLetters(ctx, stream, options)
		return page.Letters, page.Next, err
	})
}

// Redrive moves dead letters back to the streams that they came from. It goes page by page,
// so an error is about the last page, and the result still counts those before. It stops at
// the first Problem, so that no more letters pile up behind it.
func (c *Client) Redrive(ctx context.Context, stream string, options RedriveOptions) (Redriven, error) {
	var total Redriven
	for next := options; ; {
		if options.Limit > 0 {
			next.Limit = min(options.Limit-int(total.Redriven), proto.MaxDeadLetters)
		}
		page, err := call[Redriven](ctx, c, post(actsEachTime, next, "streams", stream, "redrive"))
		if err != nil {
			return total, err
		}
		page.Redriven += total.Redriven
		total, next.From, next.UpTo = page, page.Next, page.UpTo
		if total.Next == 0 || total.Problem != "" || options.Limit > 0 && int(total.Redriven) >= options.Limit {
			return total, nil
		}
	}
}
