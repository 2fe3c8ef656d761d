package rules_test

import (
	"testing"
	"time"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
)

func TestCheck(t *testing.T) {
	root := proto.Rights{Role: proto.RoleAdmin, Cluster: true}
	for _, c := range []struct {
		rights           proto.Rights
		action           proto.Action
		foreign, allowed bool
	}{
		{root, "stream.invented", false, false},
		{root, rules.Login, false, false},
		{root, rules.DeleteStream, true, true},
		{proto.Rights{}, rules.Inspect, false, false},
		{proto.Rights{Role: "root", Cluster: true}, rules.Inspect, false, false},
		{proto.Rights{Role: proto.RoleRead}, rules.Publish, false, false},
		{proto.Rights{Role: proto.RoleOperator}, rules.Publish, false, true},
		{proto.Rights{Role: proto.RoleAdmin}, rules.Monitor, false, false},
		{proto.Rights{Role: proto.RoleAdmin}, rules.ViewTenant, true, false},
		{proto.Rights{Role: proto.RoleRead, Cluster: true}, rules.ViewTenant, true, true},
		{proto.Rights{Role: proto.RoleOperator, Cluster: true}, rules.CreateCredential, true, false},
	} {
		if err := rules.Check(&c.rights, c.action, c.foreign); (err == nil) != c.allowed {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestSubjectPermissions(t *testing.T) {
	p := rules.NewPermit(&proto.Permissions{
		Publish:   proto.SubjectRule{Allow: []string{"orders.>"}, Deny: []string{"orders.*.secret"}},
		Subscribe: proto.SubjectRule{Allow: []string{"news.*", "log.>", "jobs v1.*"}, Deny: []string{"log.private.>", "news.sport test"}},
	})
	for subject, want := range map[string]bool{"orders.eu": true, "orders": false, "orders.eu.secret": false, "other": false} {
		if p.Publishes(subject) != want {
			t.Errorf("publish to %s: want %v", subject, want)
		}
	}
	for sub, want := range map[[2]string]bool{
		{"news.sport"}: true, {"news.*"}: true, {"news.>"}: false, {">"}: false, {"*.sport"}: false, {"news.a.b"}: false,
		{"log.>"}: true, {"log.private.a"}: false, {"news.sport", "test"}: false, {"news.sport", "live"}: true,
		{"jobs"}: false, {"jobs", "v1.a"}: true, {"jobs", "v2.a"}: false,
	} {
		if p.Subscribes(sub[0], sub[1]) != want {
			t.Errorf("subscribe to %q: want %v", sub, want)
		}
	}
	if p.Receives(&proto.CoreMessage{Subject: "log.private.a"}, "") || !p.Receives(&proto.CoreMessage{Subject: "log.open"}, "") {
		t.Error("a wildcard subscription is not filtered by what is denied")
	}
}

func TestARuleWithQueueGroupsNarrowsOneWithout(t *testing.T) {
	p := rules.NewPermit(&proto.Permissions{Subscribe: proto.SubjectRule{Allow: []string{">", "jobs v1", "jobs v2"}}})
	for sub, want := range map[[2]string]bool{{"jobs"}: true, {"jobs", "v1"}: true, {"jobs", "v2"}: true, {"jobs", "v3"}: false, {"news", "v3"}: true} {
		if p.Subscribes(sub[0], sub[1]) != want {
			t.Errorf("subscribe to %q: want %v", sub, want)
		}
	}
}

func TestAResponderMayOnlyAnswer(t *testing.T) {
	p := rules.NewPermit(&proto.Permissions{Responses: &proto.Responses{Max: 2, Within: -1}})
	if p.Publishes("inbox") {
		t.Error("it answered before it was asked")
	}
	p.Receives(&proto.CoreMessage{Subject: "ask", Reply: "inbox"}, "")
	if got := [...]bool{p.Publishes("inbox"), p.Publishes("inbox"), p.Publishes("inbox")}; got != [...]bool{true, true, false} {
		t.Errorf("got %v, want two answers", got)
	}
}

func TestAnAllowanceHoldsItsRate(t *testing.T) {
	var a rules.Allowance
	start, passed := time.Unix(1e9, 0), 0
	for now := start; now.Sub(start) < 10*time.Second; now = now.Add(time.Millisecond) {
		for ; a.Debt(now) == 0; passed++ {
			a.Spend(1, 100, now)
		}
	}
	if passed != 1100 {
		t.Errorf("%d passed, want ten seconds' worth and a burst", passed)
	}
	later := start.Add(time.Hour)
	if a.Spend(500, 100, later); a.Debt(later) != 4*time.Second {
		t.Errorf("after a rest and five seconds' worth, the debt is %v", a.Debt(later))
	}
}
