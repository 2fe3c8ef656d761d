package api

import (
	"context"
	"io"
	"maps"
	"math"
	"time"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// refusalPause holds up a client that is refused for its rates. One that tries again at once
	// would otherwise cost the others more than one that is served.
	refusalPause = 100 * time.Millisecond
	// A wait for the rates is taken in steps: long enough to pass several messages after each,
	// and short enough to notice a new limit.
	minRateWait, maxRateWait = 10 * time.Millisecond, 250 * time.Millisecond
)

func rateWait(debt time.Duration) time.Duration { return min(max(debt, minRateWait), maxRateWait) }

func rateOf(t *proto.Traffic, d direction) rules.Rate {
	if d == inward {
		return rules.Rate{Messages: t.MessagesIn, Bytes: t.BytesIn}
	}
	return rules.Rate{Messages: t.MessagesOut, Bytes: t.BytesOut}
}

// spender is whose rates some traffic counts against: a tenant's, or those and a connection's.
type spender interface {
	limited(direction) bool
	debt(direction) time.Duration
	spend(d direction, messages, bytes int)
}

func (a *account) limited(d direction) bool {
	return rateOf(&a.actual().limits().Rates, d) != rules.Rate{}
}

func (a *account) debt(d direction) time.Duration {
	if a = a.actual(); !a.limited(d) {
		return 0
	}
	return a.flows[d].Debt(time.Now())
}

func (a *account) spend(d direction, messages, bytes int) {
	if a = a.actual(); a.limited(d) {
		a.flows[d].Spend(uint64(messages), uint64(bytes), rateOf(&a.limits().Rates, d), time.Now())
		a.unshared[d].add(messages, bytes)
	}
}

func (s *Session) connectionRate(d direction) (rate rules.Rate, limited bool) {
	rate = rateOf(&s.account.limits().ConnectionRates, d)
	return rate, rate != rules.Rate{}
}

func (s *Session) limited(d direction) bool {
	_, limited := s.connectionRate(d)
	return limited || s.account.limited(d)
}

func (s *Session) debt(d direction) time.Duration {
	if _, limited := s.connectionRate(d); limited {
		return max(s.ownFlow(d).Debt(time.Now()), s.account.debt(d))
	}
	return s.account.debt(d)
}

func (s *Session) spend(d direction, messages, bytes int) {
	if rate, limited := s.connectionRate(d); limited {
		s.ownFlow(d).Spend(uint64(messages), uint64(bytes), rate, time.Now())
	}
	s.account.spend(d, messages, bytes)
}

// ownFlow lets the requests of one HTTP connection, each of which logs in, share their allowance.
func (s *Session) ownFlow(d direction) *rules.Flow {
	if s.lasting {
		return &s.flows[d]
	}
	return &s.account.flowsOf(s.remote)[d]
}

// admitIn is for messages that are to be stored.
func (s *Session) admitIn(ctx context.Context, target string, messages, bytes int, patient bool) error {
	if err := s.allow(rules.Publish, target); err != nil {
		return err
	}
	err := s.account.checkStorage()
	if err == nil {
		err = s.pass(ctx, messages, bytes, patient)
	}
	return s.used(rules.Publish, target, err)
}

func (s *Session) pass(ctx context.Context, messages, bytes int, patient bool) (err error) {
	if s.prepaid.Load() > 0 && s.prepaid.Swap(0) > int64(bytes) && messages == 1 {
		return nil
	}
	if patient {
		err = s.await(ctx, func() time.Duration { return s.debt(inward) })
	} else {
		err = s.refuseInDebt(ctx, inward)
	}
	if err == nil {
		s.spend(inward, messages, bytes)
	}
	return err
}

// admitOut is for a request whose reply has messages. They are spent once they are known.
func (s *Session) admitOut(ctx context.Context, action proto.Action, target string) error {
	if err := s.allow(action, target); err != nil {
		return err
	}
	return s.used(action, target, s.refuseInDebt(ctx, outward))
}

func (s *Session) admitSubscriber(ctx context.Context, queue string) error {
	if s.debt(outward) <= rules.Burst {
		return s.use(rules.Consume, queue)
	}
	return s.admitOut(ctx, rules.Consume, queue)
}

func (s *Session) refuseInDebt(ctx context.Context, d direction) error {
	debt := s.debt(d)
	if debt == 0 {
		return nil
	}
	s.traffic.RateLimited()
	wake.Sleep(ctx, refusalPause)
	refusal := proto.Errorf(proto.CodeRateLimited, "the rate limit for messages %s is exceeded", [...]string{inward: "in", outward: "out"}[d])
	refusal.RetryAfter = max(debt, refusalPause)
	return refusal
}

// awaitBothRates is for a core message: only its publishers can slow what a tenant's subscribers get.
func (s *Session) awaitBothRates(ctx context.Context) error {
	return s.await(ctx, func() time.Duration { return max(s.debt(inward), s.account.debt(outward)) })
}

func (s *Session) await(ctx context.Context, debt func() time.Duration) error {
	d := debt()
	if d > 0 {
		s.traffic.RateLimited() // once, however many steps the wait takes
	}
	for ; d > 0; d = debt() {
		if !wake.Sleep(ctx, rateWait(d)) {
			return errGivenUp
		}
		if err := s.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (a *account) checkStorage() error {
	if limit := a.limits().StorageBytes; limit > 0 && a.storedBytes.Load() >= limit {
		return proto.OverQuota("bytes of storage", limit)
	}
	return nil
}

// withinStorage fails an upload that is larger than the room that the quota leaves. It is
// kept on a node's disk before anything of it is checked.
func (a *account) withinStorage(upload io.Reader) io.Reader {
	limit := a.limits().StorageBytes
	if limit == 0 {
		return upload
	}
	const besideMessages = 1 << 20
	room := min(limit-min(a.storedBytes.Load(), limit), math.MaxInt64/2) + besideMessages
	return io.MultiReader(io.LimitReader(upload, int64(room)), failingReader{proto.OverQuota("bytes of storage", limit), upload})
}

// failingReader fails unless rest is at its end.
type failingReader struct {
	err  error
	rest io.Reader
}

func (f failingReader) Read([]byte) (int, error) {
	if _, err := io.ReadFull(f.rest, make([]byte, 1)); err != nil {
		return 0, err
	}
	return 0, f.err
}

// admitConsumer counts the ephemeral consumers too, which the meta group does not know.
func (s *Session) admitConsumer(ctx context.Context, stream, name string) error {
	limit := s.account.limits().Consumers
	if limit == 0 {
		return nil
	}
	if _, err := s.tenant.ConsumerInfo(ctx, stream, name); proto.CodeOf(err) != proto.CodeConsumerNotFound {
		return nil // it is no new one, or the request will fail by itself
	}
	streams, consumers := s.service.meta.Streams(s.tenant.name), 0
	for i, info := range s.tenant.StreamInfos(ctx, streams) {
		if info != nil {
			consumers += info.State.Consumers
		} else {
			consumers += len(streams[i].Consumers)
		}
	}
	if uint64(consumers) >= limit {
		return proto.OverQuota("consumers", limit)
	}
	return nil
}

// flowsOf is for an HTTP connection, by its address.
func (a *account) flowsOf(remote string) *[2]rules.Flow {
	a.mu.Lock()
	defer a.mu.Unlock()
	flows := a.byRemote[remote]
	if flows == nil {
		flows = new([2]rules.Flow)
		a.byRemote[remote] = flows
	}
	return flows
}

// dropRestedFlows forgets the HTTP connections whose allowances are full again. It needs a.mu.
func (a *account) dropRestedFlows(now time.Time) {
	rested := now.Add(-rules.Burst)
	maps.DeleteFunc(a.byRemote, func(_ string, flows *[2]rules.Flow) bool {
		return flows[inward].Debt(rested) == 0 && flows[outward].Debt(rested) == 0
	})
}
