package compat

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

func TestConsumerDefaults(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	for path, c := range map[string]struct {
		fields string
		want   jetstream.ConsumerConfig
	}{
		"DURABLE.CREATE." + a.name + ".old": {
			`"durable_name":"old","ack_policy":"explicit"`,
			jetstream.ConsumerConfig{Name: "old", Durable: "old", AckWait: 30 * time.Second, MaxAckPending: 1000},
		},
		"CREATE." + a.name + ".named." + a.subject(">"): {
			fmt.Sprintf(`"name":"named","inactive_threshold":60000000000,"filter_subject":%q`, a.subject(">")),
			jetstream.ConsumerConfig{Name: "named", AckPolicy: jetstream.AckNonePolicy, FilterSubject: a.subject(">"), InactiveThreshold: time.Minute},
		},
	} {
		check(t, a.call("CONSUMER."+path, fmt.Sprintf(`{"stream_name":%q,"config":{%s}}`, a.name, c.fields)))
		afterCreate()
		created, err := a.worker.Consumer(t.Context(), a.name, c.want.Name)
		check(t, err)
		got := created.CachedInfo().Config
		got.Metadata = nil // nats-server adds its version
		c.want.MaxDeliver, c.want.MaxWaiting = -1, 512
		equal(t, "config", got, c.want)
	}
	ephemeral, err := a.admin.CreateConsumer(t.Context(), a.name, jetstream.ConsumerConfig{})
	check(t, err)
	equal(t, "inactive threshold", ephemeral.CachedInfo().Config.InactiveThreshold, 5*time.Second)
}

func TestConsumerLifecycle(t *testing.T) {
	for kind, config := range map[string]jetstream.ConsumerConfig{
		"durable":   {Durable: "c"},
		"ephemeral": {Name: "c", InactiveThreshold: time.Hour},
	} {
		t.Run(kind, func(t *testing.T) {
			a := withStream(t, jetstream.StreamConfig{MaxConsumers: 1})
			ctx := t.Context()
			_, err := a.admin.UpdateConsumer(ctx, a.name, config)
			wantError(t, err, jetstream.ErrConsumerDoesNotExist)
			a.publish("a", "b", "a")
			c := a.consumer(config)
			c.answer("+ACK", c.fetch(1)...)
			check(t, a.tryConsumer(c.CachedInfo().Config))
			wantAPIError(t, a.tryConsumer(jetstream.ConsumerConfig{Durable: "extra"}), 400, 10026)

			config.FilterSubject = a.subject("a")
			wantError(t, a.tryConsumer(config), jetstream.ErrConsumerExists)
			_, err = a.producer.UpdateConsumer(ctx, a.name, config)
			check(t, err)
			c.fetch(3)
			config.AckPolicy = jetstream.AckAllPolicy
			_, err = a.producer.CreateOrUpdateConsumer(ctx, a.name, config)
			wantAPIError(t, err, 500, 10012)

			check(t, a.producer.DeleteConsumer(ctx, a.name, "c"))
			equal(t, "description", wantAPIError(t, a.call("CONSUMER.INFO."+a.name+".c", ""), 404, 10014), "consumer not found")
			wantError(t, a.admin.DeleteConsumer(ctx, a.name, "c"), jetstream.ErrConsumerNotFound)
			a.consumer(config).fetch(1, 3)
		})
	}
}

func TestBadConsumerRequests(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{Replicas: 1})
	for fields, number := range map[string]int{
		`"colour":"red"`:                               10025,
		`"ack_policy":"sometimes"`:                     10025,
		`"durable_name":"other"`:                       10017,
		`"opt_start_seq":1`:                            10094,
		`"deliver_policy":"by_start_time"`:             10094,
		`"deliver_policy":"last_per_subject"`:          10094,
		`"max_expires":1`:                              10115,
		`"max_deliver":1,"backoff":[1000000,2000000]`:  10116,
		`"num_replicas":3`:                             10126,
		`"filter_subject":"a","filter_subjects":["b"]`: 10136,
		`"filter_subjects":["a.*","a.b"]`:              10138,
		`"filter_subjects":[""]`:                       10139,
		`"ack_wait":-1`:                                10183,
	} {
		t.Run(fields, func(t *testing.T) {
			wantAPIError(t, a.call("CONSUMER.CREATE."+a.name+".c", fmt.Sprintf(`{"stream_name":%q,"config":{%s}}`, a.name, fields)), 400, number)
		})
	}
	_, err := a.admin.CreateConsumer(t.Context(), a.name+"_missing", jetstream.ConsumerConfig{Durable: "c"})
	wantError(t, err, jetstream.ErrStreamNotFound)
}

func TestConsumerLists(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	list := func() (named, listed []string) {
		names, infos := a.stream.ConsumerNames(t.Context()), a.stream.ListConsumers(t.Context())
		for name := range names.Name() {
			named = append(named, name)
		}
		for info := range infos.Info() {
			listed = append(listed, info.Name)
		}
		check(t, errors.Join(names.Err(), infos.Err()))
		return named, listed
	}
	named, listed := list()
	equal(t, "at first", append(named, listed...), nil)
	a.consumer(jetstream.ConsumerConfig{Durable: "b"})
	a.consumer(jetstream.ConsumerConfig{Name: "a", InactiveThreshold: time.Hour})
	named, listed = list()
	equal(t, "names", named, []string{"a", "b"})
	equal(t, "list", listed, []string{"a", "b"})
}

func TestDeliverPolicies(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	a.publish("a", "b", "a", "c", "b")
	fourth, err := a.stream.GetMsg(t.Context(), 4)
	check(t, err)
	type config = jetstream.ConsumerConfig
	cases := map[string]struct {
		config config
		want   []uint64 // before one more is published, under "a"
	}{
		"all":         {config{}, []uint64{1, 2, 3, 4, 5}},
		"filtered":    {config{FilterSubjects: []string{a.subject("a"), a.subject("c")}}, []uint64{1, 3, 4}},
		"last":        {config{DeliverPolicy: jetstream.DeliverLastPolicy}, []uint64{5}},
		"last_of_a":   {config{DeliverPolicy: jetstream.DeliverLastPolicy, FilterSubject: a.subject("a")}, []uint64{3}},
		"new":         {config{DeliverPolicy: jetstream.DeliverNewPolicy}, nil},
		"sequence":    {config{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: 3}, []uint64{3, 4, 5}},
		"time":        {config{DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &fourth.Time}, []uint64{4, 5}},
		"per_subject": {config{DeliverPolicy: jetstream.DeliverLastPerSubjectPolicy, FilterSubject: a.subject("*")}, []uint64{3, 4, 5}},
	}
	consumers := map[string]*consumer{}
	for name, c := range cases {
		t.Log(name)
		c.config.Durable = name
		consumers[name] = a.consumer(c.config)
		consumers[name].wantProgress(progress{pending: len(c.want)})
	}
	future := a.consumer(config{Durable: "future", DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: 7})
	a.publish("a")
	for name, c := range cases {
		t.Log(name)
		consumers[name].fetch(append(c.want, 6)...)
	}
	a.publish("a")
	future.fetch(7)
}

func TestPendingCountsAreExact(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	a.publish("a", "b", "a", "a", "b", "a", "a")
	c := a.consumer(jetstream.ConsumerConfig{Durable: "c", FilterSubject: a.subject("a")})
	c.wantProgress(progress{pending: 5})
	check(t, a.stream.DeleteMsg(t.Context(), 3))
	check(t, a.stream.DeleteMsg(t.Context(), 5))
	c.wantProgress(progress{pending: 4})

	for i, m := range c.fetch(1, 4) {
		meta := metadata(t, m)
		equal(t, "subject", m.Subject(), a.subject("a"))
		equal(t, "origin", []string{meta.Stream, meta.Consumer}, []string{a.name, "c"})
		equal(t, "numbers", []uint64{meta.Sequence.Consumer, meta.NumDelivered, meta.NumPending}, []uint64{uint64(i + 1), 1, uint64(3 - i)})
	}
	a.publish("b", "a")
	c.wantProgress(progress{delivered: 2, unacked: 2, pending: 3})
	check(t, a.stream.Purge(t.Context()))
	c.wantProgress(progress{delivered: 2, floor: 2})
}

func TestIdleConsumerExpires(t *testing.T) {
	const threshold = time.Second
	a := withStream(t, jetstream.StreamConfig{})
	for _, config := range []jetstream.ConsumerConfig{{Name: "ephemeral"}, {Durable: "durable"}} {
		config.InactiveThreshold = threshold
		start := time.Now()
		check(t, a.tryConsumer(config))
		harness.Await(t, "the consumer to expire", func() error {
			_, err := a.worker.Consumer(t.Context(), a.name, config.Name+config.Durable)
			return differ(errors.Is(err, jetstream.ErrConsumerNotFound), true)
		})
		wantElapsed(t, start, threshold)
	}
}

func TestWaitingPullKeepsAConsumer(t *testing.T) {
	const threshold = 3 * time.Second
	a := withStream(t, jetstream.StreamConfig{})
	a.consumer(jetstream.ConsumerConfig{Name: "c", InactiveThreshold: threshold}).wantNothing(threshold + 2*time.Second)
}
