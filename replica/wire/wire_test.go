package wire

import (
	"testing"

	"github.com/flotillamq/flotilla/proto/packtest"
)

func TestEveryFieldIsPacked(t *testing.T) {
	packtest.RoundTrip(t, new(Request))
	packtest.RoundTrip(t, new(Answer))
}
