package jetstream

import (
	"math"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/api/nats/share"
	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

func TestShortagesAndLimitsKeepTheEnginesWords(t *testing.T) {
	noRoom, limit := proto.Errorf(proto.CodeNoRoom, "why"), proto.Errorf(proto.CodeLimit, "why")
	quota := proto.Errorf(proto.CodeOverQuota, "why")
	for _, c := range []struct {
		subject, body string
		err           *proto.Error
		want          apiError
	}{
		{"a", "", noRoom, apiError{503, 10023, "why"}},
		{"a", "", limit, apiError{400, 10002, "why"}},
		{"a", "", quota, apiError{400, 10002, "why"}},
		{"a", "", proto.Errorf(proto.CodeRateLimited, "why"), apiError{429, 10167, "why"}},
		{createStream, "{}", proto.Errorf(proto.CodeForbidden, "why"), apiError{403, 10003, "why"}},
		{createStream, "{}", quota, apiError{400, 10027, "why"}},
		{createConsumer, consumerBody(""), quota, apiError{400, 10026, "why"}},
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

func TestANodesPullsAreBoundedAndShared(t *testing.T) {
	f := newFake(t)
	service, size := NewService(ClusterName), share.Amount{Count: 4, Bytes: nodePullBytes}
	service.pulls = share.NewPool(size)
	var sessions []*Session
	for _, c := range []struct {
		tenant share.Owner
		fit    int
	}{{"greedy", 3}, {"other", 1}, {"late", 0}} {
		f.session = service.NewAccount(c.tenant, ampleRoom).NewSession(t.Context(), f, f)
		sessions = append(sessions, f.session)
		for range c.fit {
			f.handle(nextSubject, "", "")
		}
		if got := f.ask(nextSubject, "", "").header; got != string(statusTooManyWaiting) || len(f.sent) > 0 {
			t.Errorf("%s: got %q and %d more", c.tenant, got, len(f.sent))
		}
	}
	sessions[0].Close(false)
	sessions[1].Close(false)
	if free := service.pulls.Free(); free != size {
		t.Errorf("closed sessions left %+v", free)
	}
}

func TestAccountShowsItsOwnQuotasAndRequests(t *testing.T) {
	f := newFake(t)
	f.ask(apiPrefix+"NOTHING", "", "")
	f.session = f.session.account.service.NewAccount("other", ampleRoom).NewSession(t.Context(), f, f)
	f.limits = proto.TenantLimits{StorageBytes: 100, Consumers: math.MaxUint64}
	got := decodeAs[accountResponse](t, f.ask(apiPrefix+"INFO", "", "").body)
	if want := (accountLimits{100, 100, -1, math.MaxInt, -1, -1, -1, false}); got.Limits != want || got.API.Total != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestTransfersAreRefusedBeforeTheyBegin(t *testing.T) {
	for action, request := range map[proto.Action][2]string{
		rules.BackUpStream:  {"STREAM.SNAPSHOT.S", `{"deliver_subject":"orders.new"}`},
		rules.RestoreStream: {"STREAM.RESTORE.T", `{"config":{"name":"T"}}`},
	} {
		f := newFake(t)
		f.forbidden = action
		got := errorIn(t, f.ask(apiPrefix+request[0], "", request[1]))
		if f.session.Wait(); got.Status != 403 || len(f.sent) > 0 {
			t.Errorf("%s: got %+v and %d more", action, got, len(f.sent))
		}
	}
}

func TestAFlowAnswerCarriesNothing(t *testing.T) {
	if got := newFake(t).ask(FlowPrefix+"S.C.x", "K: v", "body"); got != (sent{}) {
		t.Errorf("got %q", got)
	}
}

func TestLongReplySubjectsAreBounded(t *testing.T) {
	f := newFake(t)
	reply := strings.Repeat("r", 1000)
	f.session.account.service.longReplies = share.NewPool(share.Amount{Bytes: len(reply) + len(ackSubject)})
	for range 2 { // each answer gives the room back
		f.session.Handle(&proto.CoreMessage{Subject: "a", Reply: reply}, f.streams[0])
		f.session.Handle(&proto.CoreMessage{Subject: ackSubject, Reply: reply}, nil)
		if published, acked := f.next(), f.next(); errorIn(t, published).Number != 0 || acked != (sent{}) {
			t.Fatalf("got %q and %q", published, acked)
		}
	}
	f.session.Handle(&proto.CoreMessage{Subject: "a", Reply: reply + reply}, f.streams[0])
	f.session.Handle(&proto.CoreMessage{Subject: ackSubject, Reply: reply + reply}, nil)
	if published, acked := f.next(), f.next(); errorIn(t, published).Status != 429 || acked == (sent{}) {
		t.Errorf("got %q and %q", published, acked)
	}
	if len(f.published) != 2 || len(f.acks) != 2 {
		t.Errorf("the engine got %d publishes and %d acks", len(f.published), len(f.acks))
	}
}
