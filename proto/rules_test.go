package proto

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// tests/compat has the rules that nats-server shares. These are the rest.

func TestStreamBoundsAndText(t *testing.T) {
	for says, change := range map[string]func(*StreamConfig){
		"first sequence": func(c *StreamConfig) { c.FirstSeq = 1 << 63 },
		"negative":       func(c *StreamConfig) { c.ConsumerIdleLimit = -1 },
		"1024 sources":   func(c *StreamConfig) { c.Sources = make([]Source, maxSources+1) },
		"1024 transforms": func(c *StreamConfig) {
			c.Sources = []Source{{Stream: "O", Transforms: make([]Transform, maxTransforms+1)}}
		},
		`"a..b"`:       func(c *StreamConfig) { c.Sources = []Source{{Stream: "O", Filter: "a..b"}} },
		"UTF-8":        func(c *StreamConfig) { c.Transform = &Transform{Source: "a", Dest: "\xff"} },
		"own subjects": func(c *StreamConfig) { c.Republish = &Republish{} },
	} {
		if err := streamWith(change).Validate(); CodeOf(err) != CodeStreamConfig || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestAnyStreamCanBeSealedAndUpdatedAfter(t *testing.T) {
	for _, change := range []func(*StreamConfig){
		func(c *StreamConfig) { c.Counters, c.MaxAge = true, time.Hour },
		func(c *StreamConfig) {
			c.AllowSchedules, c.AllowTTL, c.AllowRollup, c.MarkerTTL = true, true, true, time.Second
		},
	} {
		open, sealed := streamWith(change), streamWith(change)
		sealed.Sealed = true
		sealed.ApplySeal()
		wantEqual(t, sealed.ValidateUpdate(open), nil)
		wantEqual(t, sealed.ValidateUpdate(sealed), nil)
		wantEqual(t, CodeOf(sealed.CheckNew()), CodeStreamConfig)
	}
}

func TestARestoreMayFinishWithAnyFeatures(t *testing.T) {
	staged := streamWith(func(c *StreamConfig) { c.Metadata = map[string]string{RestoreMarker: "r"} })
	final := streamWith(func(c *StreamConfig) { c.Subjects, c.Mirror = nil, &Source{Stream: "O"} })
	wantEqual(t, final.ValidateUpdate(staged), nil)
	wantEqual(t, CodeOf(final.ValidateUpdate(streamWith(unchanged))), CodeStreamConfig)
}

func TestConsumerBoundsAndText(t *testing.T) {
	for says, change := range map[string]func(*ConsumerConfig){
		"deliver group":    func(c *ConsumerConfig) { c.DeliverGroup = "a b" },
		"deliver subject":  func(c *ConsumerConfig) { c.DeliverTo = "\xff" },
		"dead letter":      func(c *ConsumerConfig) { c.DeadLetter = strings.Repeat("x", maxPrefixBytes+1) },
		"percentage":       func(c *ConsumerConfig) { c.SampleRate = "-1%" },
		"unknown priority": func(c *ConsumerConfig) { c.Priority = "first" },
		"64 priority":      func(c *ConsumerConfig) { c.Priority, c.Groups = PriorityRanked, make([]string, maxGroups+1) },
		"header's name":    func(c *ConsumerConfig) { c.OrderBy, c.OrderHeader = OrderByHeader, "a:b" },
		"ordering header":  func(c *ConsumerConfig) { c.OrderHeader = "K" },
		"explicit acks":    func(c *ConsumerConfig) { c.OrderBy, c.Ack = OrderByKey, AckAll },
	} {
		if err := consumerWith(change).Validate(streamWith(unchanged), nil); CodeOf(err) != CodeConsumerConfig || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestAConsumerOutlivesChangesToItsStream(t *testing.T) {
	stream := streamWith(func(c *StreamConfig) { c.ConsumerMaxAckPending, c.ConsumerIdleLimit = 1, 1 })
	for _, change := range []func(*ConsumerConfig){
		func(c *ConsumerConfig) { c.MaxAckPending = 2 },
		func(c *ConsumerConfig) { c.IdleLimit = 2 },
		func(c *ConsumerConfig) { c.DeliverTo = "a.d" },
	} {
		old, paused := consumerWith(change), consumerWith(change)
		paused.PauseUntil = 1
		_, err := paused.Admit(UpdateOnly, stream, slices.Values([]*ConsumerConfig{old}))
		wantEqual(t, err, nil)
		wantEqual(t, CodeOf(paused.Validate(stream, nil)), CodeConsumerConfig)
	}
}

func TestPullAndPushStayWhatTheyAre(t *testing.T) {
	pull, push := consumer("c"), consumerWith(func(c *ConsumerConfig) { c.DeliverTo = "d" })
	wantEqual(t, CodeOf(pull.checkUpdate(push)), CodeConsumerImmutable)
	wantEqual(t, CodeOf(push.checkUpdate(pull)), CodeConsumerImmutable)
}
