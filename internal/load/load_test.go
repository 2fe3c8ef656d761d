package load

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/zstd"
)

var publishing = map[string]func(context.Context, Plan, ...Publisher) (Result, error){"waiting": Wait, "pipelined": Pipeline}

// taking returns a publisher whose nth call, from one, takes so long.
func taking(delay func(n int64) time.Duration) Calls {
	var calls atomic.Int64
	return Calls{Do: func(ctx context.Context) error {
		select {
		case <-time.After(delay(calls.Add(1))):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}}
}

func TestAStallCountsAgainstEveryMessageThatWasDue(t *testing.T) {
	const stall = 200 * time.Millisecond
	p := taking(func(n int64) time.Duration {
		if n == 1 {
			return stall
		}
		return 0
	})
	r, err := Wait(t.Context(), Plan{Duration: stall / 2, Rate: 1000, Patience: time.Minute}, p)
	if err != nil || r.Messages != 100 || r.Latency(1) < stall/2 || r.Latency(100) < stall {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestNothingIsSentBeforeItIsDue(t *testing.T) {
	var last atomic.Int64
	began := time.Now()
	p := Calls{Messages: 10, Do: func(context.Context) error {
		last.Store(int64(time.Since(began)))
		return nil
	}}
	r, err := Pipeline(t.Context(), Plan{Duration: 50 * time.Millisecond, Rate: 1000, Patience: time.Minute}, p, p)
	if sent := time.Duration(last.Load()); err != nil || r.Messages != 50 || sent < 40*time.Millisecond || r.Rate() > 1000 {
		t.Errorf("got %+v, %v, with the last batch after %v", r, err, sent)
	}
}

func TestAWindowBoundsWhatIsInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := taking(func(int64) time.Duration { return time.Second })
		r, err := Pipeline(t.Context(), Plan{Messages: 3 * windowCalls, Patience: time.Minute}, p, p)
		if err != nil || r.Elapsed != 3*time.Second || r.Of(0)+r.Of(1) != 3*windowCalls || r.Latency(50).Round(10*time.Millisecond) != time.Second {
			t.Errorf("got %+v, %v", r, err)
		}
	})
}

func TestARunEndsOnFailureSilenceOrInterruption(t *testing.T) {
	for name, publish := range publishing {
		synctest.Test(t, func(t *testing.T) {
			plan, refusal := Plan{Duration: time.Hour, Patience: time.Minute}, errors.New("refused")
			slow := taking(func(int64) time.Duration { return 10 * time.Second })
			if _, err := publish(t.Context(), plan, slow, Calls{Do: func(context.Context) error { return refusal }}); !errors.Is(err, refusal) {
				t.Errorf("%s, with a refusal: %v", name, err)
			}

			_, err := publish(t.Context(), plan, taking(func(int64) time.Duration { return time.Hour }))
			if err == nil || !strings.Contains(err.Error(), "confirmed nothing for 1m0s") {
				t.Errorf("%s, with a silent server: %v", name, err)
			}

			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			began := time.Now()
			if _, err := publish(ctx, plan, slow); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != 10*time.Second {
				t.Errorf("%s, interrupted: %v after %v, want it to await what was in flight", name, err, time.Since(began))
			}
		})
	}
}

// forgetful confirms every message, and loses the first.
type forgetful struct {
	Service
	confirmed, streams atomic.Int64
}

func (f *forgetful) create(context.Context, *Benchmark, string) error {
	f.streams.Add(1)
	return nil
}

func (f *forgetful) publisher(context.Context, *Benchmark, string, int) (Publisher, error) {
	return taking(func(n int64) time.Duration {
		f.confirmed.Store(n)
		return time.Second
	}), nil
}

func (f *forgetful) held(context.Context, string) (int, error) {
	return int(f.confirmed.Load()) - 1, nil
}

func (f *forgetful) dismiss(context.Context) {}

func (f *forgetful) remove(context.Context, string) error {
	f.streams.Add(-1)
	return nil
}

func TestALostMessageFailsABenchmark(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var service forgetful
		b := Benchmark{Plan: Plan{Duration: 4 * time.Second, Patience: 5 * time.Second}, Workload: Waiting, Clients: 1, Streams: 1, Note: t.Logf}
		_, err := b.Run(t.Context(), &service)
		if err == nil || !strings.Contains(err.Error(), "holds 4 messages") || service.streams.Load() != 0 {
			t.Errorf("got %v, with %d streams left", err, service.streams.Load())
		}
	})
}

func TestPayloadsDoNotCompressTogether(t *testing.T) {
	var batch []byte
	for range 1000 {
		batch = append(batch, Payload(1000)...)
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	if err != nil {
		t.Fatal(err)
	}
	if packed := encoder.EncodeAll(batch, nil); len(packed) < len(batch) {
		t.Errorf("%d bytes shrank to %d", len(batch), len(packed))
	}
	for range 2 * noisePeriod / MaxSize {
		if got := len(Payload(MaxSize)); got != MaxSize {
			t.Errorf("the largest payload has %d bytes", got)
		}
	}
}
