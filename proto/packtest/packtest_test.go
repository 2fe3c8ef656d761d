package packtest

import (
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func TestEveryFieldOfTheEnginesTypesIsPacked(t *testing.T) {
	RoundTrip(t, new(proto.Entry))
	RoundTrip(t, new(proto.BatchResult))
	RoundTrip(t, new(proto.Parcel))
}
