package jetstream

import (
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

type transform struct {
	Source string `json:"src"`
	Dest   string `json:"dest"`
}

type republish struct {
	Source      string `json:"src,omitempty"`
	Dest        string `json:"dest"`
	HeadersOnly bool   `json:"headers_only,omitempty"`
}

// source is a mirror's or a source's configuration.
type source struct {
	Name       string      `json:"name"`
	StartSeq   uint64      `json:"opt_start_seq,omitempty"`
	StartTime  *time.Time  `json:"opt_start_time,omitempty"`
	Filter     string      `json:"filter_subject,omitempty"`
	Transforms []transform `json:"subject_transforms,omitempty"`
	unbuiltSourceFields
}

// unbuiltSourceFields is for refuseUnbuilt.
type unbuiltSourceFields struct {
	External any `json:"external,omitempty" feature:"streams of other accounts, domains and leaf nodes"`
	Domain   any `json:"domain,omitempty" feature:"JetStream domains"`
	Consumer any `json:"consumer,omitempty" feature:"a source's own consumer"`
}

func (s source) toEngine() proto.Source {
	return proto.Source{
		Stream: s.Name, StartSeq: s.StartSeq, StartTime: clampedNanos(s.StartTime), Filter: s.Filter,
		Transforms: convertAll(s.Transforms, func(t transform) proto.Transform { return proto.Transform(t) }),
	}
}

func describeSource(s proto.Source) source {
	return source{
		Name: s.Stream, StartSeq: s.StartSeq, StartTime: optionalTime(s.StartTime), Filter: s.Filter,
		Transforms: convertAll(s.Transforms, func(t proto.Transform) transform { return transform(t) }),
	}
}

// sourceInfo says how far a mirror or a source has got.
type sourceInfo struct {
	Name       string        `json:"name"`
	Lag        uint64        `json:"lag"`
	Seq        uint64        `json:"seq,omitempty"` // the last one copied; a mirror's state says it
	Silent     time.Duration `json:"active"`        // -1 before the first contact
	Error      *apiError     `json:"error,omitempty"`
	Filter     string        `json:"filter_subject,omitempty"`
	Transforms []transform   `json:"subject_transforms,omitempty"`
}

// describeOrigins reports on a stream's mirror or sources. A problem is an error of
// the given kind.
func describeOrigins(info *proto.StreamInfo, kind *apiError, now time.Time) []sourceInfo {
	var out []sourceInfo
	for i, origin := range info.Config.Origins() {
		var state proto.SourceState
		if i < len(info.State.Sources) { // a stream that did not answer has none
			state = info.State.Sources[i]
		}
		config := describeSource(origin)
		report := sourceInfo{Name: config.Name, Lag: state.Lag, Silent: -1, Filter: config.Filter, Transforms: config.Transforms}
		if info.Config.Mirror == nil {
			report.Seq = state.Seq
		}
		switch {
		case state.Contact == 0:
		case state.Problem == nil: // an idle source reports nothing until it fails
			report.Silent = 0
		default:
			report.Silent = max(now.Sub(timestamp(state.Contact)), 0) // two nodes' clocks
		}
		if state.Problem != nil {
			report.Error = kind.saying("%s", toAPIError(state.Problem).Description)
		}
		out = append(out, report)
	}
	return out
}

// alternate is a stream that a reader could use for another's messages.
type alternate struct {
	Name    string `json:"name"`
	Cluster string `json:"cluster"`
}

// alternates lists a stream that has mirrors, and then those.
func (s *scope) alternates(stream string) []alternate {
	mirrors := s.tenant.Mirrors(stream)
	if len(mirrors) == 0 {
		return nil
	}
	return convertAll(slices.Insert(mirrors, 0, stream), func(name string) alternate { return alternate{name, s.clusterName} })
}

// fitOrigins checks a configuration against the streams that it copies, and has a
// mirror follow its origin in offering direct gets.
func (s *scope) fitOrigins(c *proto.StreamConfig, strict bool) error {
	for _, source := range c.Origins() {
		origin := s.configOf(source.Stream)
		switch tooSmall := origin != nil && c.MaxMessageSize > 0 && c.MaxMessageSize < origin.MaxMessageSize; {
		case tooSmall && c.Mirror != nil:
			return errMirrorTooSmall
		case tooSmall:
			return errSourceTooLarge
		case origin == nil || c.Mirror == nil:
		case strict && c.MirrorDirect != origin.AllowDirect:
			return pedantic("origin stream has direct get set, mirror has it disabled")
		default:
			c.MirrorDirect = origin.AllowDirect
		}
	}
	return c.CheckCycles(s.configOf)
}

// configOf returns nil for a stream that this node does not know.
func (s *scope) configOf(stream string) *proto.StreamConfig {
	if a := s.tenant.Stream(stream); a != nil {
		return &a.Config
	}
	return nil
}
