package admin

import (
	"cmp"
	"reflect"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

// applyRouting sets where else a stream's messages come from and go to. It replaces
// what c points to, which the meta group shares.
func applyRouting(c *proto.StreamConfig, in *schema.StreamConfig) error {
	c.Transform, c.Republish, c.Mirror = nil, nil, nil
	if in.Transform != (schema.Transform{}) {
		c.Transform = new(proto.Transform(in.Transform))
	}
	if r := in.Republish; r != (schema.Republish{}) {
		c.Republish = &proto.Republish{Transform: proto.Transform{Source: cmp.Or(r.Source, ">"), Dest: r.Dest}, HeadersOnly: r.HeadersOnly}
	}
	for _, s := range append([]schema.Source{in.Mirror}, in.Sources...) {
		if !fitsEngine(s.StartTime) {
			return badStreamConfig("start_time must be %s", timeRange)
		}
	}
	if !reflect.ValueOf(in.Mirror).IsZero() {
		c.Mirror = new(engineSource(in.Mirror))
	}
	c.Sources = convert(in.Sources, engineSource)
	return nil
}

func engineSource(s schema.Source) proto.Source {
	return proto.Source{
		Stream: s.Stream, StartSeq: s.StartSeq, StartTime: nanosOf(s.StartTime), Filter: s.Filter,
		Transforms: convert(s.Transforms, func(t schema.Transform) proto.Transform { return proto.Transform(t) }),
	}
}

func describeRouting(out *schema.StreamConfig, c *proto.StreamConfig) {
	if c.Transform != nil {
		out.Transform = schema.Transform(*c.Transform)
	}
	if r := c.Republish; r != nil {
		out.Republish = schema.Republish{Source: r.Source, Dest: r.Dest, HeadersOnly: r.HeadersOnly}
	}
	if c.Mirror != nil {
		out.Mirror = describeSource(*c.Mirror)
	}
	out.Sources = convert(c.Sources, describeSource)
}

func describeSource(s proto.Source) schema.Source {
	return schema.Source{
		Stream: s.Stream, StartSeq: s.StartSeq, StartTime: timeOf(s.StartTime), Filter: s.Filter,
		Transforms: convert(s.Transforms, func(t proto.Transform) schema.Transform { return schema.Transform(t) }),
	}
}

// describeSourceStates has none for a stream without a leader.
func describeSourceStates(info *proto.StreamInfo) (states []schema.SourceState) {
	origins := info.Config.Origins()
	for i, s := range info.State.Sources[:min(len(origins), len(info.State.Sources))] {
		state := schema.SourceState{Stream: origins[i].Stream, Seq: s.Seq, Lag: s.Lag}
		if s.Problem != nil {
			state.Problem = s.Problem.Message
		}
		states = append(states, state)
	}
	return states
}
