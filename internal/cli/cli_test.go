package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

func streamOn(moving bool, nodes ...string) schema.Stream {
	s := schema.Stream{Name: "S", Leader: nodes[0], Moving: moving, Config: schema.StreamConfig{Replicas: 3, MaxMessages: 100}}
	for _, node := range nodes {
		s.Replicas = append(s.Replicas, schema.Replica{Node: node, Online: true})
	}
	return s
}

func anyChange(t *testing.T) *mock {
	s, empty := []any{streamOn(false, "a", "b", "c")}, []any{schema.Empty{}}
	return newMock(t, script{
		"GET /v1/streams/S": s, "PATCH /v1/streams/S": s, "DELETE /v1/streams/S": empty, "POST /v1/streams/S/purge": empty,
		"GET /v1/streams/S/consumers/C": empty, "DELETE /v1/streams/S/consumers/C": empty,
		"GET /v1/nodes/a": empty, "DELETE /v1/nodes/a": empty,
		"GET /v1/tenants/T": empty, "DELETE /v1/tenants/T": empty, "DELETE /v1/tenants/T/credentials/C": empty, "DELETE /v1/tenants/T/keys/K": empty,
		"POST /v1/streams/S/recover": s, "POST /v1/cluster/recover": empty, "POST /v1/cluster/upgrade": empty,
	})
}

func TestDestructionNeedsConsent(t *testing.T) {
	for _, line := range []string{
		"stream rm S", "stream purge S", "consumer rm S C", "node rm a",
		"tenant rm T --contents", "credential revoke C --tenant T", "tenant revoke-key T K", "tenant revoke-key K --tenant T",
		"stream recover S --survivor a", "cluster recover --survivor a", "cluster upgrade",
		"stream scale S 1 --no-wait", "stream edit S --replicas 2 --no-wait",
		"stream edit S --max-messages 99", "stream edit S --max-age 7d", "stream edit S --retention interest", "stream edit S --seal",
	} {
		m := anyChange(t)
		m.typed = "y\n"
		m.fails(line, "pass --yes")
		m.terminal = true
		for _, m.typed = range []string{"n\n", "\n", "", "yy\n"} {
			m.fails(line, "cancelled")
		}
		if got := m.changes(); len(got) > 0 {
			t.Errorf("%s: without consent, sent %q", line, got)
		}
		m.typed = "Y\n"
		m.succeeds(line)
		m.terminal = false
		m.succeeds(line + " --yes")
		if got := m.changes(); len(got) != 2 {
			t.Errorf("%s: with consent twice, sent %q", line, got)
		}
	}
}

func TestAnEditSendsOnlyWhatIsGiven(t *testing.T) {
	for flags, want := range map[string]string{
		"--max-messages 0 --tag=":                 `{"max_messages":0,"tags":[]}`,
		"--max-messages 101 --replicas 5":         `{"replicas":5,"max_messages":101}`,
		"--max-bytes 2GB --max-age 2d --yes":      `{"max_bytes":2147483648,"max_age":"48h0m0s"}`,
		"--compress=false --transform= --source=": `{"compress":false,"transform":{},"sources":[]}`,
	} {
		m := anyChange(t)
		m.succeeds("stream edit S --no-wait --tenant T " + flags)
		if got := m.changes(); !slices.Equal(got, []string{"PATCH /v1/streams/S?tenant=T&wait=false " + want}) {
			t.Errorf("%s: sent %q", flags, got)
		}
	}
}

func TestMistakesReachNoServer(t *testing.T) {
	m := newMock(t, nil)
	for line, want := range map[string]string{
		"stream lss":                                      "did you mean ls?",
		"stream info":                                     "missing STREAM",
		"cluster recover -y":                              "missing --survivor",
		"stream move S":                                   "missing NODE",
		"stream info S T":                                 `unexpected argument "T"`,
		"stream edit S":                                   "no setting to change",
		"stream scale S 6":                                "from 1 to 5",
		"stream add S --max-bytes 1.5GB":                  "whole size",
		"stream add S --max-bytes 9999999999TB":           "whole size",
		"stream add S --max-age -1s":                      "want a duration",
		"stream add S --discard both":                     "choose from old, new",
		"stream purge S -y --subject=":                    "--subject is empty",
		"stream purge S -y --before 0":                    "at least 1",
		"stream ls --server=":                             "--server is empty",
		"stream add S --transform a":                      "SOURCE=DEST",
		"consumer add S C --order-by colour":              "header:NAME",
		"consumer edit S C":                               "no setting to change",
		"consumer pause S C":                              "[for until]",
		"pub a b -H novalue":                              "not name:value",
		"pub a b -H a(b:c":                                "cannot carry",
		"backup create f --tenant T":                      "every tenant",
		"stream ls --tenant=":                             "--tenant is empty",
		"tenant rm":                                       "missing TENANT",
		"tenant revoke-key":                               "missing KEY",
		"tenant info T --tenant U":                        `--tenant names "U"`,
		"tenant usage T --all":                            "either --all",
		"tenant usage T --csv --json":                     "either --csv",
		"credential create C":                             "missing --role",
		"credential create C --role root":                 "choose from read, app",
		"credential create C --role app --password-stdin": "one line",
		"audit --since yesterday":                         "--since takes",
	} {
		m.fails(line, want)
	}
	if len(m.requests) > 0 {
		t.Errorf("sent %q", m.requests)
	}
}

func TestWhereTheServersComeFrom(t *testing.T) {
	for _, c := range [][3]string{{"flag", "variable", "flag"}, {"", "variable", "variable"}, {"", " ", "127.0.0.1:9090"}} {
		t.Setenv(serverVariable, c[1])
		var a app
		a.defineFlags()
		a.server = c[0]
		if got, err := a.servers(); got != c[2] || err != nil {
			t.Errorf("%q: got %q, %v", c, got, err)
		}
	}
}

func TestJSONIsTheReplyItself(t *testing.T) {
	const reply = `{"streams":[],"from_a_later_release":">"}` + "\n"
	m := newMock(t, script{"GET /v1/streams": {[]byte(reply)}, "GET /v1/streams/S": {proto.StreamNotFound("S")}})
	if got := m.succeeds("--json stream ls").stdout; got != reply {
		t.Errorf("got %q", got)
	}
	if got := m.fails("stream info S --json", "not found").stdout; !strings.Contains(got, `"code":"stream_not_found"`) {
		t.Errorf("got %q", got)
	}
}

func TestUsersTextCannotDriveTheTerminal(t *testing.T) {
	const text = "x\x1b]0;title\a\u009b\r"
	s := streamOn(false, text)
	s.Config = schema.StreamConfig{Subjects: []string{text}, Description: text}
	m := newMock(t, script{
		"GET /v1/streams": {schema.Streams{Streams: []schema.Stream{s}}}, "GET /v1/streams/S": {s},
		"GET /v1/streams/S/messages": {schema.Messages{Messages: []schema.Message{
			{Seq: 1, Subject: text, Headers: map[string][]string{text: {text}}, Body: []byte(text)},
		}}},
	})
	for _, line := range []string{"stream ls", "stream info S", "stream peek S", "stream info S --json"} {
		if got := m.succeeds(line, "title").stdout; strings.ContainsAny(got, "\x1b\a\u009b\r") {
			t.Errorf("%s: printed %q", line, got)
		}
	}
}

func TestBadNewsIsAFailure(t *testing.T) {
	cluster := func(online bool) proto.ClusterInfo {
		return proto.ClusterInfo{Leader: "a", Nodes: []proto.NodeInfo{{Name: "b", Online: online, Healthy: online}}}
	}
	minor := proto.Finding{Problem: "skewed", Remedy: "flotilla cluster rebalance"}
	grave := proto.Finding{Critical: true, Problem: "no quorum", Remedy: "start b"}
	m := newMock(t, script{
		"GET /v1/cluster": {cluster(false), cluster(true)},
		"GET /v1/cluster/findings": {
			schema.Findings{}, schema.Findings{Findings: []proto.Finding{minor}}, schema.Findings{Findings: []proto.Finding{minor, grave}},
		},
		"POST /v1/streams/S/verify": {
			proto.Verification{Replicas: []proto.ReplicaHash{{Hash: "1"}, {Hash: "2"}}},
			proto.Verification{Replicas: []proto.ReplicaHash{{Hash: "1"}, {Error: "offline"}}},
		},
	})
	m.fails("health --json", "b is offline")
	m.succeeds("health", "Healthy")
	m.fails("health", "no quorum")
	const want = "CRITICAL  no quorum\n  remedy  start b\n\nWARNING   skewed\n  remedy  flotilla cluster rebalance\n\n"
	if got := m.fails("doctor", "found 2 problems").stdout; got != want {
		t.Errorf("doctor printed %q", got)
	}
	m.fails("stream verify S --json", "differ")
	m.fails("stream verify S", "not every replica")
}

func TestAPublishWhoseAnswerIsLostIsNotRepeated(t *testing.T) {
	m := newMock(t, script{"POST /v1/publish/a": {hangUp}})
	m.url += "," + m.url
	m.fails("pub a body", "may have taken effect")
	if got := m.changes(); len(got) != 1 {
		t.Errorf("sent %q", got)
	}
}

func TestCompletionOffersTheClustersNames(t *testing.T) {
	m := newMock(t, script{
		"GET /v1/streams":             {schema.Streams{Streams: []schema.Stream{{Name: "S"}, {Name: "S$(x)"}, {Name: "T"}}}},
		"GET /v1/streams/S/consumers": {schema.Consumers{Consumers: []schema.Consumer{{Name: "C"}}}},
		"GET /v1/streams/T/consumers": {hangUp},
		"GET /v1/cluster":             {proto.ClusterInfo{Nodes: []proto.NodeInfo{{Name: "a"}}}},
	})
	for line, want := range map[string]string{
		"stream info <tab>": "S T", "tail S<tab>": "S", "consumer rm S <tab>": "C", "consumer rm T <tab>": "",
		"stream move S b <tab>": "a", "cluster stepdown --to <tab>": "a", "backup create f --stream <tab>": "S T",
		"stream add <tab>": "", "stream add S --discard <tab>": "old new",
	} {
		names, _, _ := strings.Cut(m.succeeds("__complete "+line).stdout, ":")
		if got := strings.Join(strings.Fields(names), " "); got != want {
			t.Errorf("%s: offered %q, want %q", line, got, want)
		}
	}
}
