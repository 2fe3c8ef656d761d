package jsrules

import (
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func TestAScheduleFiresNothingOutOfBounds(t *testing.T) {
	longHeader := scheduleOf("@hourly|X: " + strings.Repeat("x", maxHeaderBytes-100))
	longHeader.Subject = "s." + strings.Repeat("x", 200)
	lengthening := permissive()
	lengthening.Transform = &proto.Transform{Source: "s.*", Dest: strings.Repeat("$1.", MaxSubjectBytes/4) + "x"}
	for p, config := range map[*proto.Publish]*proto.StreamConfig{longHeader: permissive(), scheduleOf("@hourly"): lengthening} {
		if fired, next := Fire(&proto.Stored{Message: p.Message}, noon.UnixNano(), noon.UnixNano(), noMessage, config); fired != nil || next == 0 {
			t.Errorf("with a header of %d bytes: it fires, or never again", len(p.Header))
		}
		if ReadHeader(p, config, noon) == nil {
			t.Errorf("with a header of %d bytes: it is accepted", len(p.Header))
		}
	}
}
