package jetstream

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/proto/subject"
)

// listTimeout has a list go out, without the streams that do not answer, before
// the five seconds that clients wait.
const listTimeout = 3 * time.Second

type streamResponse struct {
	envelope
	streamInfo
	// DidCreate is set for a repeat too, as in a cluster of nats-servers.
	DidCreate bool `json:"did_create,omitempty"`
}

func (s *scope) createStream(ctx context.Context, req request) (response, error) {
	in, config, err := s.parseStreamRequest(req)
	if err != nil {
		return nil, err
	}
	if err := s.fitOrigins(&config, in.Pedantic); err != nil {
		return nil, err
	}
	existing := s.tenant.Stream(config.Name)
	info, err := s.tenant.CreateStream(ctx, config)
	if err != nil {
		return nil, err
	}
	return &streamResponse{streamInfo: s.describeStream(info), DidCreate: existing == nil || existing.ID != info.Group.Stream}, nil
}

func (s *scope) updateStream(ctx context.Context, req request) (response, error) {
	in, config, err := s.parseStreamRequest(req)
	if err != nil {
		return nil, err
	}
	all, err := s.tenant.Streams(ctx) // unlike Stream, never behind another node
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(all, func(a *proto.Assignment) bool { return a.Config.Name == config.Name })
	if i < 0 {
		return nil, proto.StreamNotFound(config.Name)
	}
	old := all[i]
	in.keepUnsaid(&config, &old.Config)
	if err := cmp.Or(s.fitOrigins(&config, in.Pedantic), config.ValidateUpdate(&old.Config), checkConsumerLimits(&config, old)); err != nil {
		return nil, err
	}
	info, err := s.tenant.UpdateStream(ctx, config)
	if err != nil {
		return nil, err
	}
	return &streamResponse{streamInfo: s.describeStream(info)}, nil
}

func (s *scope) parseStreamRequest(req request) (in streamConfig, config proto.StreamConfig, err error) {
	// A stray request must not make a stream, or reset one to the defaults.
	if body := bytes.TrimSpace(req.body); len(body) == 0 || string(body) == "null" {
		return in, config, errStreamMismatch
	}
	if err = decode(req.body, &in); err == nil {
		config, err = in.parse(req.stream, s.clusterName)
	}
	return in, config, err
}

// checkConsumerLimits refuses new limits that a durable consumer is already beyond.
func checkConsumerLimits(update *proto.StreamConfig, old *proto.Assignment) error {
	idle, ackPending := update.ConsumerIdleLimit, update.ConsumerMaxAckPending
	if idle == old.Config.ConsumerIdleLimit && ackPending == old.Config.ConsumerMaxAckPending {
		return nil
	}
	var beyond []string
	for name, c := range old.Consumers {
		if idle > 0 && c.Config.IdleLimit > idle || ackPending > 0 && c.Config.MaxAckPending > ackPending {
			beyond = append(beyond, name)
		}
	}
	if len(beyond) == 0 {
		return nil
	}
	slices.Sort(beyond)
	return errStreamUpdate.saying("change to limits violates consumers: %.4000s", strings.Join(beyond, ", "))
}

func (s *scope) deleteStream(ctx context.Context, req request) (response, error) {
	if err := checkEmpty(req.body); err != nil {
		return nil, err
	}
	return &successResponse{Success: true}, s.tenant.DeleteStream(ctx, req.stream)
}

type streamInfoResponse struct {
	envelope
	paging // of the subjects
	streamInfo
	Alternates []alternate `json:"alternates,omitempty"`
}

func (s *scope) streamInfo(ctx context.Context, req request) (response, error) {
	var in struct {
		Deleted bool   `json:"deleted_details"`
		Filter  string `json:"subjects_filter"`
		Offset  int    `json:"offset"`
	}
	if err := decode(req.body, &in); err != nil {
		return nil, err
	}
	if err := checkFilter("subjects_filter", in.Filter); err != nil {
		return nil, err
	}
	options := proto.InfoOptions{Deleted: in.Deleted, SubjectFilter: in.Filter, SubjectOffset: max(in.Offset, 0)}
	info, err := s.tenant.StreamInfo(ctx, req.stream, options)
	if err != nil {
		return nil, err
	}
	out := &streamInfoResponse{streamInfo: s.describeStream(info), Alternates: s.alternates(req.stream)}
	if info.State.SubjectsMatched > 0 {
		out.paging = paging{Total: info.State.SubjectsMatched, Offset: options.SubjectOffset, Limit: proto.MaxListed}
	}
	return out, nil
}

type purgeResponse struct {
	envelope
	Success bool   `json:"success"`
	Purged  uint64 `json:"purged"`
}

func (s *scope) purgeStream(ctx context.Context, req request) (response, error) {
	var in struct {
		Filter string `json:"filter"`
		Seq    uint64 `json:"seq"`
		Keep   uint64 `json:"keep"`
	}
	if err := decode(req.body, &in); err != nil {
		return nil, err
	}
	if in.Seq > 0 && in.Keep > 0 {
		return nil, errBadRequest.saying("a purge takes seq or keep, not both")
	}
	if err := checkFilter("filter", in.Filter); err != nil {
		return nil, err
	}
	purged, err := s.tenant.Purge(ctx, req.stream, proto.Purge{Filter: in.Filter, Before: in.Seq, Keep: in.Keep})
	return &purgeResponse{Success: true, Purged: purged}, err
}

// checkFilter accepts a pattern or nothing.
func checkFilter(field, pattern string) error {
	if tooLong(pattern) || pattern != "" && !subject.ValidPattern(pattern) {
		return errBadRequest.saying("%s %.200q is not a valid subject", field, pattern)
	}
	return nil
}

func tooLong(pattern string) bool { return len(pattern) > jsrules.MaxSubjectBytes }

// streamsResponse has an empty list rather than null, which some clients reject.
type streamsResponse[T any] struct {
	envelope
	paging
	Streams []T      `json:"streams"`
	Missing []string `json:"missing,omitempty"`
}

func (s *scope) streamNames(ctx context.Context, req request) (response, error) {
	page, place, err := s.pageOfStreams(ctx, req, namesPerPage)
	if err != nil {
		return nil, err
	}
	out := &streamsResponse[string]{paging: place, Streams: []string{}}
	for _, stream := range page {
		out.Streams = append(out.Streams, stream.Config.Name)
	}
	return out, nil
}

func (s *scope) listStreams(ctx context.Context, req request) (response, error) {
	page, place, err := s.pageOfStreams(ctx, req, infosPerPage)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	out := &streamsResponse[streamInfo]{paging: place, Streams: []streamInfo{}}
	for i, info := range s.tenant.StreamInfos(ctx, page) {
		stream := page[i]
		if info == nil && s.tenant.Stream(stream.Config.Name) == nil {
			out.Total-- // deleted meanwhile
			continue
		}
		if info == nil {
			// Clients page until they have seen the total, so it needs an entry too.
			info = &proto.StreamInfo{Config: stream.Config, Created: stream.Created, Group: proto.GroupInfo{Stream: stream.ID}}
			out.Missing = append(out.Missing, stream.Config.Name)
		}
		out.Streams = append(out.Streams, s.describeStream(info))
	}
	return out, nil
}

func (s *scope) pageOfStreams(ctx context.Context, req request, limit int) ([]*proto.Assignment, paging, error) {
	var in struct {
		Subject string `json:"subject"`
		Offset  int    `json:"offset"`
	}
	if err := decode(req.body, &in); err != nil {
		return nil, paging{}, err
	}
	if err := checkFilter("subject", in.Subject); err != nil {
		return nil, paging{}, err
	}
	all, err := s.tenant.Streams(ctx)
	if err != nil {
		return nil, paging{}, err
	}
	if in.Subject != "" {
		overlaps := func(pattern string) bool { return subject.Overlap(pattern, in.Subject) }
		all = slices.DeleteFunc(slices.Clone(all), func(stream *proto.Assignment) bool {
			return !slices.ContainsFunc(stream.Config.Subjects, overlaps)
		})
	}
	offset := min(max(in.Offset, 0), len(all))
	return all[offset:min(offset+limit, len(all))], paging{Total: len(all), Offset: offset, Limit: limit}, nil
}
