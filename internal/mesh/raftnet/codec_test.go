package raftnet

import (
	"testing"

	"github.com/flotillamq/flotilla/proto/packtest"
)

func TestEveryFieldIsPacked(t *testing.T) {
	packtest.RoundTrip(t, new(call))
	packtest.RoundTrip(t, new(answer))
}
