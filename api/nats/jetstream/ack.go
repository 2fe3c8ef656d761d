package jetstream

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
)

// A delivery's reply subject is its receipt:
//
//	$JS.ACK.<stream>.<consumer>.<count>.<seq>.<consumer seq>.<time>.<pending>
const receiptNumbers = 5

// receiptPrefix is the part that all of a consumer's receipts share.
func receiptPrefix(stream, consumer string) string { return ackPrefix + stream + "." + consumer }

func appendReceipt(b []byte, prefix string, d *proto.Delivery) []byte {
	b = append(b, prefix...)
	for _, n := range [receiptNumbers]uint64{d.Count, d.Seq, d.ConsumerSeq, uint64(d.Time), d.Pending} {
		b = strconv.AppendUint(append(b, '.'), n, 10)
	}
	return b
}

// parseReceipt reads what follows ackPrefix.
func parseReceipt(receipt string) (stream string, ack proto.Ack, ok bool) {
	stream, rest, _ := strings.Cut(receipt, ".")
	consumer, numbers, _ := strings.Cut(rest, ".")
	_, rest, _ = strings.Cut(numbers, ".")
	digits, rest, _ := strings.Cut(rest, ".")
	seq, err := strconv.ParseUint(digits, 10, 64)
	digits, _, _ = strings.Cut(rest, ".")
	consumerSeq, _ := strconv.ParseUint(digits, 10, 64) // the engine does without it
	return stream, proto.Ack{Consumer: consumer, Seq: seq, ConsumerSeq: consumerSeq}, err == nil && strings.Count(numbers, ".") == receiptNumbers-1
}

// readVerdict sets the kind, delay and reason of ack from an acknowledgement's body.
func readVerdict(ack *proto.Ack, body []byte) (ok bool) {
	switch {
	case len(body) == 0, string(body) == "+ACK", string(body) == "+OK":
		ack.Kind = proto.Acknowledge
	case string(body) == "+WPI":
		ack.Kind = proto.Progress
	case bytes.HasPrefix(body, []byte("+TERM")):
		ack.Kind, ack.Reason = proto.Terminate, termReason(body[len("+TERM"):])
	case bytes.HasPrefix(body, []byte("-NAK")):
		ack.Kind, ack.Delay = proto.Nak, int64(max(nakDelay(body[len("-NAK"):]), 0))
	default:
		return false
	}
	return true
}

// termReason keeps what fits and is UTF-8, which the log's encoding demands.
func termReason(text []byte) string {
	text = bytes.TrimSpace(text)
	return strings.ToValidUTF8(string(text[:min(len(text), proto.MaxReasonBytes)]), "")
}

// nakDelay reads JSON or a Go duration. A delay that cannot be read is none:
// the client did refuse the message, and is rarely listening for an error.
func nakDelay(text []byte) time.Duration {
	text = bytes.TrimSpace(text)
	if len(text) == 0 {
		return 0
	}
	var options struct {
		Delay time.Duration `json:"delay"`
	}
	if checkJSONBounds(text) == nil && json.Unmarshal(text, &options) == nil {
		return options.Delay
	}
	delay, _ := time.ParseDuration(string(text))
	return delay
}

// acknowledge passes on a verdict, and reports whether it could be read.
func (s *Session) acknowledge(receipt string, m *proto.CoreMessage) (served bool) {
	stream, ack, ok := parseReceipt(receipt)
	if !ok {
		return false
	}
	if !s.settles { // most acks have no reply that could carry the engine's refusal
		unserved(s.client, m.Subject, m.Reply, s.tenant.Allow(rules.Settle))
		return true
	}
	if next, found := bytes.CutPrefix(m.Body, []byte("+NXT")); found {
		s.tenant.Ack(s.ctx, stream, ack, nil)
		s.pull(stream, ack.Consumer, m, next)
		return true
	}
	if !readVerdict(&ack, m.Body) {
		return false
	}
	switch {
	case m.Reply == "":
		s.tenant.Ack(s.ctx, stream, ack, nil)
	case s.owe(len(m.Subject) + len(m.Reply)):
		s.tenant.Ack(s.ctx, stream, ack, s.confirmation(m.Subject, m.Reply))
	default:
		unserved(s.client, m.Subject, m.Reply, errTooManyRequests)
	}
	return true
}

// confirmation returns what answers an ack once it is committed, and settles
// what is owed. A failure is never a plain status message, which a client without
// headers would receive as the empty message that means success.
func (s *Session) confirmation(requested, reply string) func(error) {
	return func(err error) {
		defer s.settle(len(requested) + len(reply))
		if err != nil {
			unserved(s.client, requested, reply, err)
			return
		}
		s.answer(reply, nil, nil)
	}
}
