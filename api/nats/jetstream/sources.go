package jetstream

import (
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
	Silent     time.Duration `json:"active"` // -1 before the first contact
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
		if state.Contact != 0 {
			report.Silent = max(now.Sub(timestamp(state.Contact)), 0) // two nodes' clocks
		}
		if state.Problem != nil {
			report.Error = kind.saying("%s", toAPIError(state.Problem).Description)
		}
		out = append(out, report)
	}
	return out
}
