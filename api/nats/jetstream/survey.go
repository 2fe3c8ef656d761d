package jetstream

import (
	"context"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

const (
	surveyPage = 256
	// maxSurveyedConsumers bounds one survey, over all its streams.
	maxSurveyedConsumers = 20_000
)

// Survey says which streams to describe for a monitoring tool, and how fully.
type Survey struct {
	Streams                       map[proto.StreamID]bool
	Consumers, Config, RaftGroups bool
}

// StreamDetail is a stream as monitoring tools know it. One whose leader does not
// answer has an empty state.
type StreamDetail struct {
	Name      string           `json:"name"`
	Created   time.Time        `json:"created"`
	Cluster   clusterInfo      `json:"cluster"`
	Config    *streamConfig    `json:"config,omitempty"`
	State     streamState      `json:"state"`
	Consumers []consumerDetail `json:"consumer_detail,omitempty"`
	Mirror    *sourceInfo      `json:"mirror,omitempty"`
	Sources   []sourceInfo     `json:"sources,omitempty"`
	RaftGroup string           `json:"stream_raft_group,omitempty"`
}

type consumerDetail struct {
	consumerInfo
	Config *consumerConfig `json:"config,omitempty"` // hides the other, which cannot be left out
}

// Survey describes a tenant's streams in order of name. It needs a quorum.
func (s *Service) Survey(ctx context.Context, tenant Tenant, survey Survey) ([]StreamDetail, error) {
	return (&scope{tenant, s.clusterName}).survey(ctx, survey)
}

func (s *scope) survey(ctx context.Context, survey Survey) ([]StreamDetail, error) {
	all, err := s.tenant.Streams(ctx)
	if err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(slices.Clone(all), func(a *proto.Assignment) bool { return !survey.Streams[a.ID] })
	details, room := make([]StreamDetail, len(chosen)), maxSurveyedConsumers
	for i, info := range s.tenant.StreamInfos(ctx, chosen) {
		if info == nil {
			details[i] = StreamDetail{Name: chosen[i].Config.Name, Created: timestamp(chosen[i].Created)}
			continue
		}
		details[i] = s.detailStream(info, survey)
		if survey.Consumers {
			details[i].Consumers = s.detailConsumers(ctx, info.Config.Name, min(info.State.Consumers, room), survey)
			room -= len(details[i].Consumers)
		}
	}
	return details, nil
}

func (s *scope) detailStream(info *proto.StreamInfo, survey Survey) StreamDetail {
	whole := s.describeStream(info)
	detail := StreamDetail{
		Name: info.Config.Name, Created: whole.Created, Cluster: whole.Cluster, State: whole.State, Mirror: whole.Mirror, Sources: whole.Sources,
	}
	if survey.Config {
		detail.Config = &whole.Config
	}
	if survey.RaftGroups {
		detail.RaftGroup = whole.Cluster.RaftGroup
	}
	return detail
}

// detailConsumers returns up to count, as far as the stream answers.
func (s *scope) detailConsumers(ctx context.Context, stream string, count int, survey Survey) (details []consumerDetail) {
	for len(details) < count {
		page, _, err := s.tenant.Consumers(ctx, stream, len(details), min(count-len(details), surveyPage))
		if err != nil || len(page) == 0 {
			break
		}
		for _, info := range page {
			whole := s.describeConsumer(stream, info)
			detail := consumerDetail{consumerInfo: whole}
			if survey.Config {
				detail.Config = &whole.Config
			}
			details = append(details, detail)
		}
	}
	return details
}

// Probe returns nil if the stream answers, and has the consumer if one is named.
func Probe(ctx context.Context, tenant Tenant, stream, consumer string) (err error) {
	if consumer == "" {
		_, err = tenant.StreamInfo(ctx, stream, proto.InfoOptions{})
	} else {
		_, err = tenant.ConsumerInfo(ctx, stream, consumer)
	}
	return err
}
