package security

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/tests/harness"
)

// feed is a WebSocket on /v1/live.
type feed struct {
	*opsRig
	conn *websocket.Conn
}

func (o *opsRig) openFeed(token, url string) feed {
	o.Helper()
	options := &websocket.DialOptions{HTTPClient: o.http, HTTPHeader: http.Header{"Authorization": {"Bearer " + token}}}
	conn, _, err := websocket.Dial(o.Context(), url, options) //nolint:bodyclose // the connection is the body
	o.must(err)
	o.Cleanup(func() { _ = conn.CloseNow() })
	return feed{o, conn}
}

// until reads frames up to one that has the text, or with no text, to the end.
func (f feed) until(text string) (frames string, end error) {
	ctx, cancel := context.WithTimeout(f.Context(), harness.Patience)
	defer cancel()
	for end == nil && (text == "" || !strings.Contains(frames, text)) {
		var frame []byte
		_, frame, end = f.conn.Read(ctx)
		frames += string(frame)
	}
	return frames, end
}

func (f feed) wantEnd(code websocket.StatusCode, reason string) {
	f.Helper()
	_, err := f.until("")
	if end, _ := errors.AsType[websocket.CloseError](err); end.Code != code || end.Reason != reason {
		f.Errorf("the feed ended with %v, want %v %q", err, code, reason)
	}
}

func testLiveFeed(o *opsRig) {
	tokens, live := map[string]map[string]string{}, o.cluster.Nodes[0].HTTPURL()+"/v1/live"
	for _, tenant := range []string{"watched", "watching"} {
		tokens[tenant] = o.tokens(tenant, admin.Limits{})
		app := tokens[tenant][admin.RoleApp]
		o.want("a stream", o.ask(app, "POST", "/v1/streams", `{"name":"S","subjects":["s"],"replicas":1}`), 201, "")
		o.want("a consumer", o.ask(app, "PUT", "/v1/streams/S/consumers/of-"+tenant, ""), 201, "")
		o.want("a publish", o.ask(app, "POST", "/v1/publish/s", "hello"), 200, "")
	}
	own, admins := o.openFeed(tokens["watching"][admin.RoleRead], live), o.openFeed(o.cluster.Token, live+"?tenant=watched")
	_, err := admins.until(`"consumer":"of-watched","lag":1`)
	o.must(err)
	frames, err := own.until(`"consumer":"of-watching","lag":1`)
	if o.must(err); strings.Contains(frames, "of-watched") || regexp.MustCompile(`"(free_bytes|replicas)":[1-9]`).MatchString(frames) {
		o.Errorf("a tenant is told of others: %s", frames)
	}
	o.must(o.root.RevokeCredential(o.Context(), "watching", admin.RoleRead))
	own.wantEnd(websocket.StatusPolicyViolation, "revoked")

	suspended := o.openFeed(tokens["watched"][admin.RoleRead], live)
	_, err = o.root.SuspendTenant(o.Context(), "watched")
	o.must(err)
	suspended.wantEnd(websocket.StatusPolicyViolation, "suspended")
}

// The console, the feed and the profiles go where the operator routes go, and nowhere else.
func TestTheAdminListener(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, harness.Options{Size: 1, Closed: true, InMemory: true})
	n, address := cluster.Nodes[0], harness.Loopback(harness.ReservePorts(t, 1))
	n.Args = append(n.Args, "--admin-addr="+address) // only now, since the harness needs /v1 on the other
	n.Stop()
	n.Restart()
	o := &opsRig{T: t, cluster: cluster, http: n.HTTPClient()}
	operators := "http://" + address
	for _, path := range []string{"/", "/console/main.js", "/v1/whoami", "/debug/pprof/", "/debug/pprof/heap"} {
		o.want(path, o.ask(cluster.Token, "GET", operators+path, ""), 200, "")
		if r := o.ask(cluster.Token, "GET", path, ""); r.status != 404 {
			t.Errorf("the other listener answers %s with %d", path, r.status)
		}
	}
	o.want("the command line", o.ask(cluster.Token, "GET", operators+"/debug/pprof/cmdline", ""), 404, "not_found")
	o.want("a link to the console", o.ask("", "GET", operators, "", "Sec-Fetch-Site", "cross-site"), 200, "")
	o.want("a link to a profile", o.ask(cluster.Token, "GET", operators+"/debug/pprof/heap", "", "Sec-Fetch-Site", "cross-site"), 403, "cross_origin")
	harness.Await(t, "the profile to be in the audit log", func() error {
		if log := o.ask(cluster.Token, "GET", operators+"/v1/audit", "").body; !strings.Contains(log, `"action":"node.profile","target":"heap"`) {
			return errors.New(log)
		}
		return nil
	})

	// A client that reads nothing does not keep the node from stopping.
	o.openFeed(cluster.Token, operators+"/v1/live")
	n.Stop()
}
