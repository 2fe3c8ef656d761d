package state_test

import (
	"bytes"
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
	return c
}

func (g *generator) consumerConfig(name string, old *proto.ConsumerConfig) proto.ConsumerConfig {
	c := filled(proto.ConsumerConfig{
		Name: name, Filters: pick(g, someFilters...), AckWait: pick(g, someWaits...),
		Backoff:    rarely(g, []time.Duration{time.Second, 3 * time.Second}, []time.Duration{2 * time.Second, math.MaxInt64}),
		MaxDeliver: pick[uint64](g, 2, 0, 1, 3), MaxAckPending: pick(g, 0, 2, 1, 5),
	})
	if old != nil {
		c.Start, c.StartSeq, c.StartTime, c.Ack = old.Start, old.StartSeq, old.StartTime, old.Ack
		return c
	}
	if g.assignment.Config.Retention == proto.RetainWorkQueue {
		return c
	}
	c.Ack = pick(g, proto.AckExplicit, proto.AckAll, proto.AckNone)
	switch c.Start = pick(g, proto.StartAll, proto.StartLastPerSubject, proto.StartAtSeq, proto.StartAtTime, proto.StartLast, proto.StartNew); c.Start {
	case proto.StartAtSeq:
		c.StartSeq = g.seq()
	case proto.StartAtTime:
		c.StartTime = g.model.now + int64(time.Duration(1-g.upTo(8))*time.Second)
	}
	return c
}

// reassign makes one change that the meta group would accept, or none.
func (g *generator) reassign() {
	a, name := &g.assignment, pick(g, someNames...)
	a.Revision++
	a.Consumers = maps.Clone(a.Consumers)
	switch {
	case g.oneIn(4):
		if config := g.streamConfig(); config.ValidateUpdate(&a.Config) == nil {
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

func (g *generator) batch(session string) proto.Batch {
	b := proto.Batch{Session: session, Number: 1}
	if gateway := g.model.gateways[session]; gateway != nil {
		b.Number = gateway.last + 1
	}
	if g.oneIn(8) {
		b.Number = uint64(max(int(b.Number)+1-g.upTo(5), 0))
	}
	b.Confirmed = uint64(max(int(b.Number)-g.upTo(4), 0))
	for range g.upTo(3) {
		b.Acks = append(b.Acks, g.ack())
	}
	for range g.upTo(3) {
		p := g.publish()
		b.Publishes = p.AppendTo(b.Publishes)
	}
	if g.oneIn(16) {
		b.Publishes, b.Refused = nil, &proto.Refusal{Publishes: 1 + g.upTo(2), Err: refusal(proto.CodeNoRoom)}
	}
	if g.oneIn(4) {
		b.Command = g.command()
	}
	return b
}

func (g *generator) ack() proto.Ack {
	ack := proto.Ack{Consumer: pick(g, someNames...), Seq: g.seq(), Kind: pick(g, proto.Nak, proto.Acknowledge, proto.Progress, proto.Terminate)}
	if c := g.model.consumers[ack.Consumer]; c != nil && !g.oneIn(4) {
		ack.Seq = pick(g, append(c.inPhase(out, overdue, givenUp), ack.Seq)...)
	}
	if ack.Kind == proto.Nak && g.oneIn(2) {
		ack.Delay = int64(pick(g, 2*time.Second, time.Minute, -1, math.MaxInt64))
	}
	return ack
}

func (g *generator) publish() proto.Publish {
	p := proto.Publish{Message: proto.Message{Subject: pick(g, someSubjects...), Header: rarely(g, []byte("header")), ID: rarely(g, "i", "j", "k")}}
	if size := g.upTo(40); size > 0 {
		p.Body = bytes.Repeat([]byte{byte(size)}, size)
	}
	if !g.oneIn(4) {
		return p
	}
	p.ExpectLastSeq, p.ExpectLastID = rarely(g, new(g.model.last.Seq), new(g.seq())), rarely(g, "i", "j")
	if g.oneIn(2) {
		p.ExpectSubject = rarely(g, "k.>", "z")
		p.ExpectSubjectSeq = new(pick(g, g.model.lastUnder(p.Subject), g.model.lastUnder("k.>"), 0))
	}
	return p
}

func (g *generator) command() *proto.Command {
	switch name := pick(g, someNames...); {
	case g.oneIn(2):
		var old *proto.ConsumerConfig
		if c := g.model.consumers[name]; c != nil {
			old = &c.config
		}
		return &proto.Command{PutEphemeral: &proto.PutConsumer{Config: g.consumerConfig(name, old), Mode: rarely(g, proto.CreateOnly, proto.UpdateOnly)}}
	case g.oneIn(2):
		return &proto.Command{Remove: &proto.Remove{Seq: g.seq(), Erase: g.oneIn(2)}}
	case g.oneIn(4):
		return &proto.Command{DropEphemeral: name}
	}
	return &proto.Command{Purge: &proto.Purge{Filter: rarely(g, "k.*", "z"), Before: rarely(g, g.seq()), Keep: pick[uint64](g, 0, 3, 1)}}
}
