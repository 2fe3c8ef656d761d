package state_test

import (
	"maps"
	"math"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

// Few names and small numbers, so that things collide.
var (
	someSubjects = []string{"k.a", "k.b", "z", "k.a.x", "k.*"}
	someFilters  = []subject.Filter{nil, {"k.a"}, {"z"}, {"k.*"}, {"k.b", "z"}, {"k.>"}, {"k.a.x", "*.b"}}
	someNames    = []string{"c", "d", "e"}
	someWaits    = []time.Duration{0, time.Second, 3 * time.Second, time.Minute, math.MaxInt64}
)

// generator makes up what clients and the meta group do. It looks at the model
// only to aim: at sequences that exist, and batches that come next.
type generator struct {
	t          *rapid.T
	model      *model
	assignment proto.Assignment
	// plain leaves out all but limits, retention and acks, which so get runs of their own.
	plain bool
}

func pick[T any](g *generator, from ...T) T { return rapid.SampledFrom(from).Draw(g.t, "pick") }

func (g *generator) upTo(n int) int { return rapid.IntRange(0, n).Draw(g.t, "number") }

// oneIn is built on coin flips, since rapid's numbers lean towards the small.
func (g *generator) oneIn(powerOfTwo int) bool {
	for ; powerOfTwo > 1; powerOfTwo /= 2 {
		if !rapid.Bool().Draw(g.t, "coin") {
			return false
		}
	}
	return true
}

func rarely[T any](g *generator, from ...T) (v T) {
	if g.oneIn(4) {
		v = pick(g, from...)
	}
	return v
}

// seq is near the end of the stream, or just past it.
func (g *generator) seq() uint64 {
	return uint64(max(int(g.model.last.Seq)+2-g.upTo(15), 1))
}

func (g *generator) time() int64 {
	if g.oneIn(16) {
		return g.model.now + int64(pick(g, -time.Hour, time.Minute, time.Hour))
	}
	return g.model.now + int64(pick(g, 0, time.Second, 0, 2*time.Second))
}

// soon is a time that a few entries will reach, or that has just passed.
func (g *generator) soon() int64 {
	return g.model.now + int64(pick(g, 2*time.Second, 5*time.Second, 0, time.Minute, -time.Second))
}

func (g *generator) streamConfig() proto.StreamConfig {
	c := proto.StreamConfig{
		Name: "S", Replicas: 1, Memory: g.oneIn(4),
		Retention:   pick(g, proto.RetainWorkQueue, proto.RetainInterest, proto.RetainLimits),
		MaxMessages: rarely[uint64](g, 8, 3, 1), MaxBytes: rarely[uint64](g, 400, 150, 60), MaxMessageSize: rarely[uint64](g, 20),
		MaxPerSubject: rarely[uint64](g, 2, 1, 4), MaxAge: rarely(g, time.Minute, 5*time.Second, math.MaxInt64),
		MaxConsumers: rarely(g, 2), DuplicateWindow: pick(g, someWaits...),
		DiscardNew: g.oneIn(2), DenyDelete: g.oneIn(16), DenyPurge: g.oneIn(16),
	}
	c.DiscardNewPerSubject = c.DiscardNew && c.MaxPerSubject > 0 && g.oneIn(2)
	if c.MaxAge > 0 {
		c.DuplicateWindow = min(c.DuplicateWindow, c.MaxAge)
	}
	for _, add := range streamFeatures {
		if with := c; !g.plain && g.oneIn(add.rarity) {
			if add.to(&with); with.Validate() == nil {
				c = with
			}
		}
	}
	return c
}

var streamFeatures = []struct {
	rarity int
	to     func(*proto.StreamConfig)
}{
	{8, func(c *proto.StreamConfig) { c.Mirror = &proto.Source{Stream: "A"} }},
	{16, func(c *proto.StreamConfig) { c.Counters = true }},
	{4, func(c *proto.StreamConfig) { c.Sources = []proto.Source{{Stream: "A"}, {Stream: "B"}} }},
	{2, func(c *proto.StreamConfig) { c.AllowRollup = true }},
	{2, func(c *proto.StreamConfig) { c.AllowTTL = true }},
	{4, func(c *proto.StreamConfig) { c.AllowTTL, c.AllowRollup, c.MarkerTTL = true, true, 3*time.Second }},
	{4, func(c *proto.StreamConfig) { c.AllowSchedules, c.AllowRollup = true, true }},
	// With all three limits, a run that would just fit may be refused.
	{2, func(c *proto.StreamConfig) { c.AllowAtomic = !c.DiscardNew || c.MaxBytes == 0 || c.MaxPerSubject == 0 }},
	{4, func(c *proto.StreamConfig) { c.Compress = true }},
	{8, func(c *proto.StreamConfig) { c.FirstSeq = 100 }},
	{8, func(c *proto.StreamConfig) {
		c.Republish = &proto.Republish{Transform: proto.Transform{Source: "k.>", Dest: "out.>"}}
	}},
}

// streamUpdate keeps what cannot change.
func (g *generator) streamUpdate(old proto.StreamConfig) proto.StreamConfig {
	if !g.plain && g.oneIn(16) {
		old.Sealed = true
		old.ApplySeal()
		return old
	}
	c := g.streamConfig()
	c.Memory, c.Counters, c.AllowTTL = old.Memory, old.Counters, c.AllowTTL || old.AllowTTL
	if c.AllowSchedules = c.AllowSchedules || old.AllowSchedules; !g.oneIn(4) {
		c.Mirror = old.Mirror
	}
	return c
}

func (g *generator) consumerConfig(name string, old *proto.ConsumerConfig) proto.ConsumerConfig {
	c := filled(proto.ConsumerConfig{
		Name: name, Filters: pick(g, someFilters...), AckWait: pick(g, someWaits...),
		Backoff:    rarely(g, []time.Duration{time.Second, 3 * time.Second}, []time.Duration{2 * time.Second, math.MaxInt64}),
		MaxDeliver: pick[uint64](g, 2, 0, 1, 3), MaxAckPending: pick(g, 0, 2, 1, 5),
	})
	switch {
	case old != nil:
		c.Start, c.StartSeq, c.StartTime, c.Ack = old.Start, old.StartSeq, old.StartTime, old.Ack
	case g.assignment.Config.Retention != proto.RetainWorkQueue:
		g.position(&c)
	}
	if !g.plain {
		g.extend(&c, old)
	}
	return c
}

func (g *generator) extend(c, old *proto.ConsumerConfig) {
	c.HeadersOnly = g.oneIn(8)
	if g.oneIn(8) {
		c.PauseUntil = g.soon()
	}
	if c.Ack != proto.AckNone && g.oneIn(2) {
		c.DeadLetter = pick(g, "dead", "lost")
	}
	if old != nil {
		c.OrderBy = old.OrderBy
	} else if c.Ack == proto.AckExplicit && g.oneIn(2) {
		c.OrderBy = pick(g, proto.OrderBySubject, proto.OrderByHeader, proto.OrderByKey)
	}
	if c.OrderBy == proto.OrderByHeader {
		c.OrderHeader = "Colour"
	}
}

func (g *generator) relayConfig(name string) proto.ConsumerConfig {
	return proto.ConsumerConfig{
		Name: name, Relay: true, Filters: pick(g, someFilters...), Start: proto.StartAtSeq, StartSeq: g.seq(),
		Ack: pick(g, proto.AckAll, proto.AckNone), AckWait: pick(g, someWaits...),
	}
}

func (g *generator) position(c *proto.ConsumerConfig) {
	c.Ack = pick(g, proto.AckExplicit, proto.AckAll, proto.AckNone)
	switch c.Start = pick(g, proto.StartAll, proto.StartLastPerSubject, proto.StartAtSeq, proto.StartAtTime, proto.StartLast, proto.StartNew); c.Start {
	case proto.StartAtSeq:
		c.StartSeq = g.seq()
	case proto.StartAtTime:
		c.StartTime = g.model.now + int64(time.Duration(1-g.upTo(8))*time.Second)
	}
}

// reassign makes one change that the meta group would accept, or none.
func (g *generator) reassign() {
	a, name := &g.assignment, pick(g, someNames...)
	a.Revision++
	a.Consumers = maps.Clone(a.Consumers)
	switch {
	case g.oneIn(4):
		if config := g.streamUpdate(a.Config); config.ValidateUpdate(&a.Config) == nil {
			a.Config = config
		}
	case g.oneIn(4):
		delete(a.Consumers, name)
	default:
		g.assign(name)
	}
}

func (g *generator) assign(name string) {
	a := &g.assignment
	put := proto.ConsumerAssignment{ID: a.Revision, Revision: a.Revision, Created: g.model.now}
	var old *proto.ConsumerConfig
	var existing []*proto.ConsumerConfig
	for _, c := range a.Consumers {
		if existing = append(existing, &c.Config); c.Config.Name == name {
			old, put.ID, put.Created = &c.Config, c.ID, c.Created
		}
	}
	put.Config = g.consumerConfig(name, old)
	put.Config.Durable = true
	if changed, _ := put.Config.Admit(proto.CreateOrUpdate, &a.Config, slices.Values(existing)); changed {
		a.Consumers[name] = &put
	}
}
