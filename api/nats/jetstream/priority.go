package jetstream

import (
	"context"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

var priorityPolicies = map[string]proto.PriorityPolicy{
	"none": proto.PriorityNone, "overflow": proto.PriorityOverflow, "pinned_client": proto.PriorityPinned, "prioritized": proto.PriorityRanked,
}

// groupState is a priority group in a consumer's information.
type groupState struct {
	Group string    `json:"group"`
	Pin   string    `json:"pinned_client_id,omitempty"`
	Since time.Time `json:"pinned_ts"`
}

func describePin(p proto.Pin) groupState { return groupState{p.Group, p.ID, timestamp(p.Since)} }

func (s *scope) unpinConsumer(ctx context.Context, req request) (response, error) {
	var in struct {
		Group string `json:"group"`
	}
	if err := decode(req.body, &in); err != nil {
		return nil, err
	}
	if in.Group == "" {
		return nil, errInvalidJSON.saying("invalid JSON: consumer group not specified")
	}
	if err := proto.CheckGroupName(in.Group); err != nil {
		return nil, err
	}
	return &envelope{}, s.tenant.Unpin(ctx, req.stream, proto.Unpin{Consumer: req.consumer, Group: in.Group})
}
