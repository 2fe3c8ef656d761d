package jsrules

import (
	"bytes"
	"strconv"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// horizon is the furthest ahead that anything is timed, which keeps every sum of a
// time and a duration within 64 bits of nanoseconds.
const horizon = 100 * 365 * 24 * time.Hour

const ttlRule = `takes a number of seconds, a duration of at least 1s, or "never"`

// ErrTTL refuses a malformed TTL.
var ErrTTL = badHeader(ttl, ttlRule)

var (
	errTTLOff = proto.Errorf(proto.CodeTTLDisabled, "the headers %s and %s need a stream that allows TTLs", ttl, scheduleTTL)
	errDelay  = badHeader(deliverAfter, `takes a duration such as "30s" that is not negative, or an RFC 3339 time, at most 100 years ahead`)
)

func (a *asked) readTTL(p *proto.Publish, config *proto.StreamConfig) *proto.Error {
	if a.ttl == nil {
		return nil
	}
	lifetime, ok := parseTTL(a.ttl)
	if !ok {
		return faultIf(config.AllowTTL, ErrTTL, errTTLOff)
	}
	// A message that expired ahead of an earlier marker on its subject would not be
	// the last, and so would leave none. With one message a subject, there is no such marker.
	if least := config.MarkerTTL.Truncate(time.Second); lifetime != proto.Forever && lifetime < least && config.MaxPerSubject != 1 {
		lifetime = min(least, horizon)
		p.Header = natswire.Amend(p.Header, natswire.Field{Name: ttl, Value: strconv.Itoa(int(lifetime / time.Second))})
	}
	p.TTL = lifetime
	return nil
}

// parseTTL returns whole seconds, or Forever.
func parseTTL(text []byte) (lifetime time.Duration, ok bool) {
	if bytes.EqualFold(text, []byte("never")) {
		return proto.Forever, true
	}
	if seconds, err := strconv.ParseUint(string(text), 10, 63); err == nil {
		return time.Duration(min(seconds, uint64(horizon/time.Second))) * time.Second, seconds > 0
	}
	lifetime, err := time.ParseDuration(string(text))
	return min(lifetime, horizon).Truncate(time.Second), err == nil && lifetime >= time.Second
}

func (a *asked) readDelay(p *proto.Publish, now time.Time) *proto.Error {
	if a.deliverAfter == nil {
		return nil
	}
	text := string(a.deliverAfter)
	if delay, err := time.ParseDuration(text); err == nil && delay >= 0 && delay <= horizon {
		p.Delay = delay
		return nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil || at.Sub(now) > horizon {
		return errDelay
	}
	p.NotBefore = instant(at, now)
	return nil
}

// instant returns t in Unix nanoseconds: never zero, which would stand for no time
// at all, and never beyond the horizon.
func instant(t, now time.Time) int64 {
	switch {
	case t.Unix() <= 0:
		return 1
	case t.Sub(now) > horizon:
		return now.Add(horizon).UnixNano()
	}
	return t.UnixNano()
}
