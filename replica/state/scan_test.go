package state_test

import (
	"fmt"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func TestTheSearchForLastMessagesIsBounded(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	var subjects, narrow, wide []string
	for i := range 400 {
		subjects = append(subjects, fmt.Sprintf("m.%d.v", i))
		narrow, wide = append(narrow, fmt.Sprintf("m.%d.*", i)), append(wide, fmt.Sprintf("m.*.%d", i))
	}
	s.publish(subjects...)
	run, err := s.Scan(proto.Scan{LastPerSubject: true, Filter: append(narrow, "m.*.v", "*.*.none")})
	check(t, err)
	equal(t, "subjects", len(run.Messages), len(subjects))
	_, err = s.Scan(proto.Scan{LastPerSubject: true, Filter: wide})
	equal(t, "the code", proto.CodeOf(err), proto.CodeBadRequest)
}
