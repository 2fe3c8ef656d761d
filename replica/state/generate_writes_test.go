package state_test

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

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
	atomic := g.tries(g.model.config.AllowAtomic, 4)
	for left := g.upTo(3); left > 0; left-- {
		p := g.publish()
		p.More = atomic && (left > 1 || g.oneIn(16))
		b.Publishes = p.AppendTo(b.Publishes)
	}
	if g.oneIn(16) {
		b.Publishes, b.Refused = nil, &proto.Refusal{Publishes: 1 + g.upTo(2), Err: refusal(proto.CodeNoRoom)}
	}
	switch {
	case b.Refused != nil && g.oneIn(2):
		b.Refused.Command = true
	case g.tries(len(g.model.letters) > 0, 4):
		b.Command = &proto.Command{Posted: g.posted()}
	case g.tries(len(g.model.sources) > 0, 2):
		b.Command = &proto.Command{Ingest: g.ingest()}
	case g.oneIn(4):
		b.Command = g.command()
	}
	return b
}

// tries decides whether to use a feature: that often where it makes sense, and hardly ever elsewhere.
func (g *generator) tries(sensible bool, powerOfTwo int) bool {
	if !sensible {
		powerOfTwo = 128
	}
	return !g.plain && g.oneIn(powerOfTwo)
}

func (g *generator) ack() proto.Ack {
	ack := proto.Ack{Consumer: pick(g, someNames...), Seq: g.seq(), Kind: pick(g, proto.Nak, proto.Acknowledge, proto.Progress, proto.Terminate)}
	if c := g.model.consumers[ack.Consumer]; c != nil && !g.oneIn(4) {
		ack.Seq = pick(g, append(c.inPhase(out, overdue, givenUp), ack.Seq)...)
		if d := c.duties[ack.Seq]; d != nil && len(d.sentAs) > 0 && g.oneIn(2) {
			ack.ConsumerSeq = pick(g, d.sentAs...)
		}
	}
	if ack.Kind == proto.Nak && g.oneIn(2) {
		ack.Delay = int64(pick(g, 2*time.Second, time.Minute, -1, math.MaxInt64))
	}
	return ack
}

func (g *generator) publish() proto.Publish {
	p := g.message()
	if g.tries(true, 8) {
		number := uint64(1 + g.upTo(12))
		p.Postmark = proto.Postmark{Sender: pick(g, "p", "q"), Number: number, Floor: number - min(number-1, uint64(g.upTo(8)))}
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

// message is a publish without conditions.
func (g *generator) message() proto.Publish {
	c := g.model.config
	p := proto.Publish{Message: proto.Message{
		Subject: pick(g, someSubjects...), Header: pick(g, nil, coloured("r"), nil, coloured("g")), ID: rarely(g, "i", "j", "k"),
	}}
	if size := g.upTo(40); size > 0 {
		p.Body = bytes.Repeat([]byte{byte(size)}, size)
	}
	if g.tries(true, 2) {
		p.OrderKey = pick(g, "m", "n")
	}
	if g.tries(true, 8) {
		p.Delay = pick(g, someWaits...)
	} else if g.tries(true, 8) {
		p.NotBefore = g.soon()
	}
	if g.tries(c.AllowTTL, 2) {
		p.TTL, p.Marker = pick(g, 2*time.Second, 5*time.Second, proto.Forever, time.Minute, math.MaxInt64), g.oneIn(8)
	}
	if g.tries(c.AllowRollup, 8) {
		p.Rollup = pick(g, proto.RollupSubject, proto.RollupSubject, proto.RollupAll)
	}
	if g.tries(c.AllowSchedules, 4) {
		p.FireAt = g.soon()
	} else if g.tries(c.AllowSchedules, 8) {
		p.Cancels = pick(g, "k.a", "z")
	}
	if c.Counters != g.tries(false, 0) {
		p.Increment = pick(g, "1", "+20", "-7", "0")
	}
	return p
}

// firings has the leader's part made up too, and some of it out of date.
func (g *generator) firings() (plan []proto.Firing) {
	due := g.model.dueSchedules(g.model.now)
	for _, seq := range slices.Sorted(maps.Keys(due)) {
		f := proto.Firing{Seq: seq, Due: due[seq] + rarely[int64](g, 1), Next: pick(g, 0, g.soon())}
		if !g.oneIn(8) {
			f.Publish = new(g.message())
		}
		plan = append(plan, f)
	}
	return plan
}

func (g *generator) posted() *proto.Posted {
	p := &proto.Posted{Problem: rarely(g, "no target")}
	for _, l := range g.model.letters {
		if g.oneIn(2) {
			p.Numbers = append(p.Numbers, l.Number)
		}
	}
	if slices.Sort(p.Numbers); len(p.Numbers) > 0 && g.oneIn(4) {
		p.Numbers = append(p.Numbers, p.Numbers[0])
	}
	return p
}

func (g *generator) ingest() *proto.Ingest {
	in := &proto.Ingest{Source: proto.Source{Stream: pick(g, "A", "A", "B")}.Key(), Lag: uint64(g.upTo(2)), Problem: rarely(g, refusal(proto.CodeUnavailable))}
	in.Origin = max(g.model.sources[in.Source].Origin, 5)
	if g.oneIn(8) {
		in.Origin = in.Origin + 1 - proto.StreamID(g.upTo(2))
	}
	in.After = uint64(max(int(g.model.reached(in.Source, in.Origin))+rarely(g, -1, -3, 1), 0))
	seq := in.After
	for range g.upTo(4) {
		seq += pick[uint64](g, 1, 1, 3)
		in.Copies = append(in.Copies, proto.Copy{Seq: seq, Time: max(g.model.last.Time, g.model.now-int64(time.Second)), Publish: g.message()})
	}
	return in
}

func (g *generator) command() *proto.Command {
	switch name := pick(g, someNames...); {
	case g.oneIn(2):
		old := g.model.configOf(name)
		put := &proto.PutConsumer{Config: g.consumerConfig(name, old), Mode: rarely(g, proto.CreateOnly, proto.UpdateOnly, proto.PauseOnly)}
		if old != nil && old.Relay || g.tries(true, 8) {
			put = &proto.PutConsumer{Config: g.relayConfig(name)}
		}
		return &proto.Command{PutEphemeral: put}
	case g.tries(true, 4):
		return &proto.Command{Redrive: []uint64{g.seq(), g.seq(), g.seq()}}
	case g.oneIn(2):
		return &proto.Command{Remove: &proto.Remove{Seq: g.seq(), Erase: g.oneIn(2)}}
	case g.oneIn(4):
		return &proto.Command{DropEphemeral: name}
	}
	return &proto.Command{Purge: &proto.Purge{Filter: rarely(g, "k.*", "z"), Before: rarely(g, g.seq()), Keep: pick[uint64](g, 0, 3, 1)}}
}

func (g *generator) scan() proto.Scan {
	s := proto.Scan{Filter: pick(g, someFilters...), Limit: g.upTo(4), MaxBytes: rarely(g, 1, 60), LastPerSubject: g.oneIn(2)}
	if g.oneIn(2) {
		s.From = rarely(g, g.seq())
	} else {
		s.FromTime = rarely(g, g.model.now-int64(2*time.Second), g.model.now)
	}
	if s.LastPerSubject && g.oneIn(2) {
		s.UpTo = g.seq()
	} else if s.LastPerSubject {
		s.UpToTime = rarely(g, g.model.now-int64(2*time.Second), g.model.now)
	}
	return s
}
