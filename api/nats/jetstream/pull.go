package jetstream

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
	"github.com/flotillamq/flotilla/proto/subject"
)

const (
	// shortestHeartbeat keeps one pull from spinning a stream's leader.
	shortestHeartbeat = 10 * time.Millisecond
	maxRank           = 9
)

var errRank = errBadRequest.saying("Priority must be between 0 and %d", maxRank)

var (
	statusAPILevel       = natswire.Status(412, "Required Api Level")
	statusTooManyWaiting = natswire.Status(409, "Exceeded MaxWaiting")
)

type pullRequest struct {
	Batch     int           `json:"batch"`
	MaxBytes  int           `json:"max_bytes"`
	Expires   time.Duration `json:"expires"`
	NoWait    bool          `json:"no_wait"`
	Heartbeat time.Duration `json:"idle_heartbeat"`

	Group         string `json:"group"`
	MinPending    int64  `json:"min_pending"`
	MinAckPending int64  `json:"min_ack_pending"`
	Pin           string `json:"id"`
	Rank          int    `json:"priority"`
}

// parsePull reads nothing, a number of messages, or JSON.
func parsePull(body []byte) (proto.Pull, error) {
	if batch, err := strconv.Atoi(string(bytes.TrimSpace(body))); err == nil {
		return proto.Pull{Batch: max(batch, 1)}, nil
	}
	var in pullRequest
	if err := decode(body, &in); err != nil {
		return proto.Pull{}, err
	}
	switch {
	case in.Rank < 0 || in.Rank > maxRank:
		return proto.Pull{}, errRank
	case len(in.Group) > proto.MaxNameBytes || len(in.Pin) > proto.MaxNameBytes: // an open pull keeps them
		return proto.Pull{}, errors.New("group or id too long")
	}
	out := proto.Pull{
		Batch: max(in.Batch, 1), MaxBytes: max(in.MaxBytes, 0), Expires: in.Expires, NoWait: in.NoWait,
		Group: in.Group, MinPending: toLimit(in.MinPending), MinAckPending: toLimit(in.MinAckPending), Pin: in.Pin, Rank: in.Rank,
	}
	if in.Expires < 0 { // a client's own deadline has just passed
		out.Expires = time.Nanosecond
	}
	if in.Heartbeat > 0 {
		if in.Heartbeat > in.Expires/2 {
			return proto.Pull{}, errors.New("heartbeat value too large")
		}
		out.Heartbeat = max(in.Heartbeat, shortestHeartbeat)
	}
	return out, nil
}

// next serves "<stream>.<consumer>".
func (s *Session) next(target string, m *proto.CoreMessage) (served bool) {
	stream, consumer, _ := strings.Cut(target, ".")
	s.pull(stream, consumer, m, m.Body)
	return true
}

// pull starts the pull that m asks for with body.
func (s *Session) pull(stream, consumer string, m *proto.CoreMessage, body []byte) {
	if !subject.ValidPattern(m.Reply) || !s.tenant.HasInterest(m.Reply) {
		return // its messages would count as delivered, and reach nobody
	}
	if needsHigherLevel(m.Header) {
		s.answer(m.Reply, statusAPILevel, nil)
		return
	}
	ask, err := parsePull(body)
	if err != nil {
		s.answer(m.Reply, badPullStatus(err), nil)
		return
	}
	addresser := NewAddresser(stream, consumer, m.Reply)
	ask.Consumer, ask.Overhead = consumer, len(addresser.prefix)+receiptNumbers // a dot before each
	p := &pull{courier: s.pulls, ask: ask, requested: m.Subject, inbox: m.Reply, addresser: addresser}
	if !s.pulls.start(stream, p) {
		s.answer(m.Reply, statusTooManyWaiting, nil)
	}
}

// pull is a client's request for messages, and the engine's sink for them.
type pull struct {
	courier   *courier
	ask       proto.Pull
	requested string // the subject that it came on
	inbox     string
	addresser Addresser

	abandoned atomic.Bool
	cancel    func() // under the courier's lock; nil before the engine has the pull, and once used
	queued    int    // under the courier's lock; its jobs that are not finished

	sent, sentBytes int // for the courier's goroutine
}

func (p *pull) inboxTokens() int { return strings.Count(p.inbox, ".") + 1 }

// cost estimates the memory that the pull takes while it is open.
func (p *pull) cost() int {
	const bytesPerToken = 256
	return len(p.requested) + len(p.inbox) + len(p.addresser.prefix) + len(p.ask.Group) + len(p.ask.Pin) + bytesPerToken*p.inboxTokens()
}

// Deliver implements proto.PullSink.
func (p *pull) Deliver(parcel *proto.Parcel, consumed func()) {
	if !p.courier.enqueue(job{pull: p, parcel: parcel, consumed: consumed}) {
		consumed()
	}
}

// End implements proto.PullSink.
func (p *pull) End(end proto.PullEnd) { p.courier.enqueue(job{pull: p, end: end}) }

// endStatus returns the status that tells the client of the end, or nil if it
// needs none. Clients match the exact words.
func (p *pull) endStatus(end proto.PullEnd) []byte {
	switch end.Reason {
	case proto.EndFilled:
		if p.sentBytes < p.ask.MaxBytes {
			return p.statusWithRemainder(409, "Batch Completed")
		}
	case proto.EndDrained:
		if p.sent == 0 {
			return natswire.Status(404, "No Messages")
		}
		return p.statusWithRemainder(408, "Request Timeout")
	case proto.EndExpired:
		return p.statusWithRemainder(408, "Request Timeout")
	case proto.EndNextTooLarge:
		return p.statusWithRemainder(409, "Message Size Exceeds MaxBytes")
	case proto.EndConsumerDeleted:
		return natswire.Status(409, "Consumer Deleted")
	case proto.EndLeaderChanged:
		return natswire.Status(409, "Leadership Change")
	case proto.EndTooManyWaiting:
		if p.ask.Heartbeat == 0 { // the others would ask again at once; silence paces them
			return statusTooManyWaiting
		}
	case proto.EndBatchOverLimit:
		return natswire.Status(409, fmt.Sprintf("Exceeded MaxRequestBatch of %d", end.Limit))
	case proto.EndBytesOverLimit:
		return natswire.Status(409, fmt.Sprintf("Exceeded MaxRequestMaxBytes of %d", end.Limit))
	case proto.EndExpiresOverLimit:
		return natswire.Status(409, fmt.Sprintf("Exceeded MaxRequestExpires of %v", time.Duration(end.Limit)))
	case proto.EndPushBased:
		return natswire.Status(409, "Consumer is push based")
	case proto.EndBadRequest:
		return badPullStatus(end.Err)
	case proto.EndWrongPin:
		return natswire.Status(423, "Nats-Pin-Id mismatch")
	case proto.EndUnpinned:
		return p.statusWithRemainder(423, "Nats-Wrong-Pin-Id")
	case proto.EndCancelled, proto.EndFailed:
	}
	return nil
}

func badPullStatus(err error) []byte { return natswire.Status(400, "Bad Request - "+err.Error()) }

// statusWithRemainder also says what was not served, which clients take off the
// amount that they are still waiting for.
func (p *pull) statusWithRemainder(code int, description string) []byte {
	return natswire.Status(code, description,
		natswire.Field{Name: "Nats-Pending-Messages", Value: strconv.Itoa(p.ask.Batch - p.sent)},
		natswire.Field{Name: "Nats-Pending-Bytes", Value: strconv.Itoa(max(p.ask.MaxBytes-p.sentBytes, 0))},
	)
}
