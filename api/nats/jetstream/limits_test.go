package jetstream

import (
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

func TestShortagesAndLimitsKeepTheEnginesWords(t *testing.T) {
	noRoom, limit := proto.Errorf(proto.CodeNoRoom, "why"), proto.Errorf(proto.CodeLimit, "why")
	for _, c := range []struct {
		subject, body string
		err           *proto.Error
		want          apiError
	}{
		{"a", "", noRoom, apiError{503, 10023, "why"}},
		{"a", "", limit, apiError{400, 10002, "why"}},
		{createStream, "{}", noRoom, apiError{503, 10023, "why"}},
		{createStream, "{}", limit, apiError{400, 10027, "why"}},
		{createConsumer, consumerBody(""), limit, apiError{400, 10026, "why"}},
	} {
		f := newFake(t)
		f.err, f.receipt.Err = c.err, c.err
		if got := errorIn(t, f.ask(c.subject, "", c.body)); got != c.want {
			t.Errorf("%s, with %s: got %+v, want %+v", c.subject, c.err.Code, got, c.want)
		}
	}
}

func TestRequestsAreBounded(t *testing.T) {
	nested := func(depth int) string {
		return `{"template_owner":` + strings.Repeat(`{"a":`, depth-1) + "null" + strings.Repeat("}", depth)
	}
	long := strings.Repeat("a", jsrules.MaxSubjectBytes+1)
	for name, c := range map[string]struct {
		subject, body string
		want          int
	}{
		"deepest":            {createStream, nested(maxJSONDepth), 0},
		"too deep":           {createStream, nested(maxJSONDepth + 1), 10025},
		"brackets in a text": {createStream, `{"description":"\"` + strings.Repeat("[", 100) + `"}`, 0},
		"too large":          {createStream, "{" + strings.Repeat(" ", maxJSONBytes) + "}", 10025},
		"longest subject":    {createStream, `{"subjects":["` + long[1:] + `"]}`, 0},
		"long subject":       {createStream, `{"no_ack":true,"subjects":["` + long + `"]}`, 10052},
		"long filter":        {createConsumer, consumerBody(`"filter_subjects":["` + long + `"]`), 10012},
		"long lookup":        {apiPrefix + "STREAM.MSG.GET.S", `{"last_by_subj":"` + long + `"}`, 10003},
	} {
		if got := errorIn(t, newFake(t).ask(c.subject, "", c.body)); got.Number != c.want {
			t.Errorf("%s: got %+v, want error %d", name, got, c.want)
		}
	}
}

func TestANodesPullsAreBounded(t *testing.T) {
	f := newFake(t)
	service := f.session.service
	service.pulls.count = 1
	other := service.NewSession(t.Context(), f)
	other.Handle(&proto.CoreMessage{Subject: nextSubject, Reply: "inbox"})
	if got := f.ask(nextSubject, "", "").header; got != string(statusTooManyWaiting) {
		t.Errorf("got %q", got)
	}
	other.Close(false)
	if service.pulls.count != 1 || service.pulls.bytes != nodePullBytes {
		t.Errorf("a closed session left room for %d pulls and %d bytes", service.pulls.count, service.pulls.bytes)
	}
}

func TestLongReplySubjectsAreBounded(t *testing.T) {
	f := newFake(t)
	reply := strings.Repeat("r", 1000)
	f.session.service.longReplies.bytes = len(reply) + len(ackSubject)
	for range 2 { // each answer gives the room back
		f.session.Handle(&proto.CoreMessage{Subject: "a", Reply: reply})
		f.session.Handle(&proto.CoreMessage{Subject: ackSubject, Reply: reply})
		if published, acked := f.next(), f.next(); errorIn(t, published).Number != 0 || acked != (sent{}) {
			t.Fatalf("got %q and %q", published, acked)
		}
	}
	f.session.Handle(&proto.CoreMessage{Subject: "a", Reply: reply + reply})
	f.session.Handle(&proto.CoreMessage{Subject: ackSubject, Reply: reply + reply})
	if published, acked := f.next(), f.next(); errorIn(t, published).Status != 429 || acked == (sent{}) {
		t.Errorf("got %q and %q", published, acked)
	}
	if len(f.published) != 2 || len(f.acks) != 2 {
		t.Errorf("the engine got %d publishes and %d acks", len(f.published), len(f.acks))
	}
}
