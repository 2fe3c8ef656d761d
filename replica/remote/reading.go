package remote

import (
	"context"
	"sync"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/wire"
)

// Reading returns all that the stream has counted.
func (s *Stream) Reading(ctx context.Context) (*proto.Reading, error) {
	a, err := s.Query(ctx, wire.Query{Reading: true})
	if err != nil {
		return nil, err
	}
	if a.Reading == nil {
		return nil, proto.Errorf(proto.CodeInternal, "the leader of stream %q gave an answer that does not fit", s.name)
	}
	return a.Reading, nil
}

// LastReading is for a stream without a leader. It returns the latest that any of those
// replicas has, which is empty if none answers before ctx ends.
func (s *Stream) LastReading(ctx context.Context, replicas []proto.MemberID) *proto.Reading {
	readings := make([]*proto.Reading, len(replicas))
	var asking sync.WaitGroup
	for i, member := range replicas {
		asking.Go(func() { readings[i] = s.call(ctx, member.Node(), wire.Request{LastReading: true}).Reading })
	}
	asking.Wait()
	latest := new(proto.Reading)
	for _, r := range readings {
		if r != nil && r.At > latest.At {
			latest = r
		}
	}
	return latest
}
