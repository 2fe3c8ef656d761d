package jsrules

import (
	"cmp"
	"encoding/json"
	"math/big"
	"strings"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

const (
	sharesField = "Nats-Counter-Sources"
	// maxCounterDigits bounds the arithmetic, whose cost is the square of a number's length.
	maxCounterDigits = 4096
)

var errCounterBroken = proto.Errorf(proto.CodeCounterBroken, "message counter is broken")

// counterShares has what each source has added to a counter, by stream and subject.
type counterShares map[string]map[string]string

// Count adds p's Increment to the total in the subject's previous message, which may
// be nil, and makes the sum p's body. A copy from a source adds what that source's
// own total has grown by instead, so that a gap in the copies loses nothing.
func Count(p *proto.Publish, previous *proto.Message) (total string, refusal *proto.Error) {
	step, ok := parseCount(p.Increment)
	if !ok {
		return "", proto.Errorf(proto.CodeIncrementInvalid, "message counter increment is invalid")
	}
	sum, shares, ok := readCounter(previous)
	var fields []natswire.Field
	if origin := strings.Fields(string(natswire.Value(p.Header, SourceHeader))); ok && len(origin) > 0 {
		step, ok = shares.update(origin, &p.Message)
		fields = append(fields, natswire.Field{Name: incrementHeader, Value: step.String()})
	}
	if !ok {
		return "", errCounterBroken
	}
	if total = sum.Add(sum, step).String(); len(total) > maxCounterDigits {
		return "", proto.Errorf(proto.CodeIncrementInvalid, "a counter cannot exceed %d digits", maxCounterDigits)
	}
	if len(shares) > 0 {
		text, _ := json.Marshal(shares) // maps of strings cannot fail
		p.Header = natswire.Amend(p.Header, append(fields, natswire.Field{Name: sharesField, Value: string(text)})...)
	} else {
		p.Header = natswire.Omit(p.Header, sharesField) // a client's would be read as ours next time
	}
	p.Body = []byte(`{"val":"` + total + `"}`)
	return total, nil
}

func parseCount(text string) (*big.Int, bool) {
	if len(text) > maxCounterDigits {
		return nil, false
	}
	return new(big.Int).SetString(text, 10)
}

func readTotal(body []byte) (*big.Int, bool) {
	var counter struct {
		Total string `json:"val"`
	}
	if json.Unmarshal(body, &counter) != nil {
		return nil, false
	}
	return parseCount(counter.Total)
}

func readCounter(m *proto.Message) (total *big.Int, shares counterShares, ok bool) {
	shares = counterShares{}
	if m == nil {
		return new(big.Int), shares, true
	}
	total, ok = readTotal(m.Body)
	if text := natswire.Value(m.Header, sharesField); ok && len(text) > 0 {
		ok = json.Unmarshal(text, &shares) == nil && shares != nil
	}
	return total, shares, ok
}

// update takes a copy's total as its source's share, and returns how that has changed.
// origin is the words of Nats-Stream-Source: the stream first, and the subject there fifth.
func (s counterShares) update(origin []string, copied *proto.Message) (step *big.Int, ok bool) {
	stream, subject := origin[0], copied.Subject
	if len(origin) > 4 {
		subject = origin[4]
	}
	now, ok := readTotal(copied.Body)
	before, known := parseCount(cmp.Or(s[stream][subject], "0"))
	if !ok || !known {
		return nil, false
	}
	if s[stream] == nil {
		s[stream] = map[string]string{}
	}
	s[stream][subject] = now.String()
	return now.Sub(now, before), true
}
