package proto

import (
	"slices"
	"testing"
	"time"
)

func consumer(name string, filters ...string) *ConsumerConfig {
	return &ConsumerConfig{Name: name, Durable: true, Filters: filters, Start: StartAll, Ack: AckExplicit}
}

func consumerWith(change func(*ConsumerConfig)) *ConsumerConfig {
	c := consumer("c")
	change(c)
	return c
}

func TestAdmitValidates(t *testing.T) {
	const bad = CodeConsumerConfig
	for name, c := range map[string]struct {
		change            func(*ConsumerConfig)
		limits, workQueue Code
	}{
		"plain":                {unchanged[ConsumerConfig], "", ""},
		"filters and backoff":  {func(c *ConsumerConfig) { c.Filters, c.Backoff = []string{"a.*", "b.>"}, []time.Duration{1} }, "", ""},
		"from a sequence":      {func(c *ConsumerConfig) { c.Start, c.StartSeq = StartAtSeq, 1 }, "", CodeWorkQueueStart},
		"from a time":          {func(c *ConsumerConfig) { c.Start, c.StartTime = StartAtTime, 1 }, "", CodeWorkQueueStart},
		"without acks":         {func(c *ConsumerConfig) { c.Ack = AckNone }, "", CodeWorkQueueAck},
		"name":                 {func(c *ConsumerConfig) { c.Name = "a.b" }, bad, bad},
		"start policy":         {func(c *ConsumerConfig) { c.Start = "" }, bad, bad},
		"missing sequence":     {func(c *ConsumerConfig) { c.Start = StartAtSeq }, bad, bad},
		"stray sequence":       {func(c *ConsumerConfig) { c.StartSeq = 1 }, bad, bad},
		"stray time":           {func(c *ConsumerConfig) { c.StartTime = 1 }, bad, bad},
		"ack policy":           {func(c *ConsumerConfig) { c.Ack = "" }, bad, bad},
		"negative limit":       {func(c *ConsumerConfig) { c.MaxWaiting = -1 }, bad, bad},
		"negative time":        {func(c *ConsumerConfig) { c.AckWait = -1 }, bad, bad},
		"zero backoff":         {func(c *ConsumerConfig) { c.Backoff = []time.Duration{1, 0} }, bad, bad},
		"filter":               {func(c *ConsumerConfig) { c.Filters = []string{"a..b"} }, bad, bad},
		"filters that overlap": {func(c *ConsumerConfig) { c.Filters = []string{"a.b", "a.>"} }, CodeFiltersOverlap, CodeFiltersOverlap},
	} {
		for retention, want := range map[Retention]Code{RetainLimits: c.limits, RetainWorkQueue: c.workQueue} {
			changed, err := consumerWith(c.change).Admit(CreateOrUpdate, &StreamConfig{Retention: retention}, slices.Values([]*ConsumerConfig{}))
			if CodeOf(err) != want || changed != (want == "") {
				t.Errorf("%s under %s: got %v, %v; want %q", name, retention, changed, err, want)
			}
		}
	}
}

func TestAdmitAmongOthers(t *testing.T) {
	var (
		open      = StreamConfig{Retention: RetainLimits}
		full      = StreamConfig{Retention: RetainLimits, MaxConsumers: 2}
		roomy     = StreamConfig{Retention: RetainLimits, MaxConsumers: 3}
		workQueue = StreamConfig{Retention: RetainWorkQueue}
	)
	for name, c := range map[string]struct {
		stream  StreamConfig
		mode    PutMode
		put     *ConsumerConfig
		changed bool
		code    Code
	}{
		"create":                   {open, CreateOnly, consumer("c", "a.1"), true, ""},
		"create again":             {open, CreateOnly, consumer("a", "a.*"), false, ""},
		"create differently":       {open, CreateOnly, consumer("a", "z"), false, CodeConsumerExists},
		"update":                   {open, UpdateOnly, consumer("a", "z"), true, ""},
		"update a missing one":     {open, UpdateOnly, consumer("c"), false, CodeConsumerNotFound},
		"create up to the limit":   {roomy, CreateOrUpdate, consumer("c"), true, ""},
		"create past the limit":    {full, CreateOrUpdate, consumer("c"), false, CodeMaxConsumers},
		"update at the limit":      {full, CreateOrUpdate, consumer("a"), true, ""},
		"share a queue":            {workQueue, CreateOnly, consumer("c", "c.*"), true, ""},
		"overlap in a queue":       {workQueue, CreateOnly, consumer("c", "*.1"), false, CodeWorkQueueOverlap},
		"take all of a queue":      {workQueue, CreateOnly, consumer("c"), false, CodeWorkQueueUnfiltered},
		"overlap only with itself": {workQueue, UpdateOnly, consumer("a", "a.>"), true, ""},
		"update into an overlap":   {workQueue, UpdateOnly, consumer("a", "b.1"), false, CodeWorkQueueOverlap},
	} {
		existing := []*ConsumerConfig{consumer("a", "a.*"), consumer("b", "b.*")}
		changed, err := c.put.Admit(c.mode, &c.stream, slices.Values(existing))
		if changed != c.changed || CodeOf(err) != c.code {
			t.Errorf("%s: got %v, %v; want %v, %q", name, changed, err, c.changed, c.code)
		}
		slices.Reverse(existing)
		_, reversed := c.put.Admit(c.mode, &c.stream, slices.Values(existing))
		wantEqual(t, reversed, err)
	}
}

func TestAdmitNamesWhatCannotChange(t *testing.T) {
	at := func(policy StartPolicy, seq uint64, time int64) *ConsumerConfig {
		return consumerWith(func(c *ConsumerConfig) { c.Start, c.StartSeq, c.StartTime = policy, seq, time })
	}
	for field, c := range map[string][2]*ConsumerConfig{
		"durability":     {consumer("c"), consumerWith(func(c *ConsumerConfig) { c.Durable = false })},
		"deliver policy": {consumer("c"), at(StartNew, 0, 0)},
		"start sequence": {at(StartAtSeq, 1, 0), at(StartAtSeq, 2, 0)},
		"start time":     {at(StartAtTime, 0, 1), at(StartAtTime, 0, 2)},
		"ack policy":     {consumer("c"), consumerWith(func(c *ConsumerConfig) { c.Ack = AckAll })},
		"max waiting":    {consumer("c"), consumerWith(func(c *ConsumerConfig) { c.MaxWaiting = 1 })},
		"storage type":   {consumer("c"), consumerWith(func(c *ConsumerConfig) { c.Memory = true })},
		"ordering key":   {consumer("c"), consumerWith(func(c *ConsumerConfig) { c.OrderBy = OrderBySubject })},
	} {
		_, err := c[1].Admit(CreateOrUpdate, &StreamConfig{Retention: RetainLimits}, slices.Values(c[:1]))
		wantEqual(t, err, Errorf(CodeConsumerImmutable, "%s can not be updated", field))
	}
}

func TestOnlyAPauseChangesAPause(t *testing.T) {
	old := consumerWith(func(c *ConsumerConfig) { c.Description, c.PauseUntil = "old", 1 })
	asked := *consumerWith(func(c *ConsumerConfig) { c.Description, c.PauseUntil = "new", 2 })
	for _, c := range []struct {
		mode        PutMode
		old         *ConsumerConfig
		resolved    PutMode
		description string
		until       int64
	}{
		{CreateOrUpdate, nil, CreateOrUpdate, "new", 2},
		{CreateOrUpdate, old, CreateOrUpdate, "new", 1},
		{PauseOnly, old, UpdateOnly, "old", 2},
		{PauseOnly, nil, UpdateOnly, "new", 2},
	} {
		got := PutConsumer{Config: asked, Mode: c.mode}.Resolve(c.old)
		wantEqual(t, []any{got.Mode, got.Config.Description, got.Config.PauseUntil}, []any{c.resolved, c.description, c.until})
	}
	wantEqual(t, old.PauseUntil, int64(1))
}

func TestAdmitARelay(t *testing.T) {
	relay := func(name string, filters ...string) *ConsumerConfig {
		return &ConsumerConfig{Name: name, Filters: filters, Start: StartAtSeq, StartSeq: 5, Ack: AckAll, Relay: true}
	}
	full, workQueue := StreamConfig{Retention: RetainLimits, MaxConsumers: 1}, StreamConfig{Retention: RetainWorkQueue, MaxConsumers: 2}
	for name, c := range map[string]struct {
		stream StreamConfig
		put    *ConsumerConfig
		code   Code
	}{
		"past the limit":            {full, relay("new"), ""},
		"takes nobody's place":      {workQueue, consumer("c", "c.*"), ""},
		"the same starts it afresh": {workQueue, relay("r", "r.*"), ""},
		"overlap in a queue":        {workQueue, relay("r", "a.1"), CodeWorkQueueOverlap},
		"overlapped in a queue":     {workQueue, consumer("c", "r.1"), CodeWorkQueueOverlap},
		"over a user's consumer":    {full, relay("a"), CodeConsumerExists},
		"a user's consumer over it": {full, consumer("r"), CodeConsumerExists},
	} {
		changed, err := c.put.Admit(CreateOrUpdate, &c.stream, slices.Values([]*ConsumerConfig{consumer("a", "a.*"), relay("r", "r.*")}))
		if CodeOf(err) != c.code || changed != (err == nil) {
			t.Errorf("%s: got %v, %v; want %q", name, changed, err, c.code)
		}
	}
}

func TestOtherConsumersBearOnAPutOnlyInAWorkQueueOrAtTheLimit(t *testing.T) {
	byName := map[string]*ConsumerConfig{"a": consumer("a"), "b": consumer("b")}
	for what, c := range map[string]struct {
		stream StreamConfig
		name   string
		want   int
	}{
		"a new one":       {StreamConfig{Retention: RetainLimits}, "c", 0},
		"an update":       {StreamConfig{Retention: RetainInterest}, "a", 1},
		"below the limit": {StreamConfig{Retention: RetainLimits, MaxConsumers: 3}, "c", 0},
		"at the limit":    {StreamConfig{Retention: RetainLimits, MaxConsumers: 2}, "c", 2},
		"a work queue":    {StreamConfig{Retention: RetainWorkQueue}, "c", 2},
	} {
		got := slices.Collect(BearingOn(c.name, &c.stream, byName, func(c *ConsumerConfig) *ConsumerConfig { return c }))
		if len(got) != c.want || c.want == 1 && got[0].Name != c.name {
			t.Errorf("%s: got %v", what, got)
		}
	}
}
