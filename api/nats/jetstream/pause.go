package jetstream

import (
	"context"
	"time"
)

type pauseResponse struct {
	envelope
	Paused    bool          `json:"paused"`
	Until     time.Time     `json:"pause_until"`
	Remaining time.Duration `json:"pause_remaining,omitempty"`
}

// pauseConsumer resumes it, given no time or a past one.
func (s *scope) pauseConsumer(ctx context.Context, req request) (response, error) {
	var in struct {
		Until time.Time `json:"pause_until"`
	}
	if err := decode(req.body, &in); err != nil {
		return nil, err
	}
	until := clampedNanos(&in.Until)
	_, err := s.tenant.PauseConsumer(ctx, req.stream, req.consumer, until)
	remaining := pauseRemaining(until)
	return &pauseResponse{Paused: remaining > 0, Until: timestamp(until), Remaining: remaining}, err
}

func pauseRemaining(until int64) time.Duration { return max(time.Until(time.Unix(0, until)), 0) }
