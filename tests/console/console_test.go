package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/tests/harness"
)

// rig is a tab on the first node's console, and the cluster's admin beside it.
type rig struct {
	*tab
	cluster *harness.Cluster
	api     *admin.Client
}

func TestConsole(t *testing.T) {
	browser := startBrowser(t)
	cluster := harness.Start(t, harness.Options{Size: 3, Closed: true, InMemory: true})
	api, err := admin.New(admin.Config{Servers: []string{cluster.Nodes[0].HTTPAddr}, Token: cluster.Token, Timeout: harness.Patience})
	if err != nil {
		t.Fatal(err)
	}
	defer api.Close()
	// The last leaves a node down.
	for _, c := range []struct {
		name string
		test func(*rig)
	}{
		{"logging in", testLogin}, {"other origins", testOtherOrigins}, {"lag", testLag}, {"a step-down", testStepDown},
		{"a redrive", testRedrive}, {"queues", testQueues}, {"markup", testMarkup}, {"huge sequences", testHugeSequences},
		{"the keyboard", testKeyboard}, {"tenants", testTenants}, {"every page", testEveryPage},
		{"a killed node", testKilledNode},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.test(&rig{useTab(browser, t, cluster.Nodes[0].HTTPURL()), cluster, api})
		})
	}
}

const submit = "form button[type=submit]"

func (r *rig) logIn() {
	r.Helper()
	r.do(chromedp.Navigate(r.origin))
	r.fill("input[name=token]", r.cluster.Token)
	r.click(submit, "Log in")
	r.see("[data-feed=live]", "")
}

// logInAsReader makes a user who may read over the whole cluster. It starts at the login form.
func (r *rig) logInAsReader(name string) {
	r.Helper()
	user, err := r.api.CreateCredential(r.Context(), admin.DefaultTenant, admin.NewCredential{
		Name: name, Kind: admin.CredentialPassword, Password: "süß? ~~~ >>> :ü€", Role: admin.RoleRead, Cluster: true,
	})
	r.must(err)
	r.click("button", "User and password")
	r.fill("input[name=user]", user.User)
	r.fill("input[name=password]", "süß? ~~~ >>> :ü€")
	r.click(submit, "Log in")
	r.see("[data-feed=live]", "")
}

func (r *rig) call(method, path, body string) {
	r.Helper()
	r.must(r.cluster.Nodes[0].Call(method, "/v1/"+path, []byte(body), nil))
}

// addStream captures the subjects under its name in lower case.
func (r *rig) addStream(name string) {
	r.Helper()
	_, err := r.api.CreateStream(r.Context(), admin.StreamConfig{Name: name, Subjects: []string{strings.ToLower(name) + ".>"}})
	r.must(err)
}

func (r *rig) publish(subject, body string) {
	r.Helper()
	_, err := r.api.Publish(r.Context(), subject, []byte(body), admin.PublishOptions{})
	r.must(err)
}

// awaitBodies waits until a stream holds exactly these.
func (r *rig) awaitBodies(stream string, want ...string) {
	r.Helper()
	harness.Await(r, fmt.Sprintf("%s to hold %q", stream, want), func() error {
		messages, err := r.api.PeekMessages(r.Context(), stream, admin.PeekOptions{})
		var bodies []string
		for _, m := range messages {
			bodies = append(bodies, string(m.Body))
		}
		if err == nil && !slices.Equal(bodies, want) {
			err = fmt.Errorf("it holds %q", bodies)
		}
		return err
	})
}

// take waits for a consumer's next messages, and returns their sequences as JSON.
func (r *rig) take(stream, consumer string) string {
	r.Helper()
	var seqs []string
	harness.Await(r, "a message for "+consumer, func() error {
		deliveries, err := r.api.Pull(r.Context(), stream, consumer, admin.PullOptions{Batch: 100})
		for _, d := range deliveries {
			seqs = append(seqs, fmt.Sprint(d.Seq))
		}
		if len(seqs) == 0 {
			return cmp.Or(err, errors.New("there is none"))
		}
		return nil
	})
	return "[" + strings.Join(seqs, ",") + "]"
}

func testLogin(r *rig) {
	r.do(chromedp.Navigate(r.origin + "/management")) // where MelonMQ has its console
	r.fill("input[name=token]", "not the token of anybody here")
	r.click(submit, "Log in")
	r.see("[role=alert]", "")
	r.seeNo("nav")

	r.logInAsReader("visitor")
	r.do(chromedp.Reload())
	r.see("[data-feed=live]", "")
	r.await("document.cookie + localStorage.length + location.href", "0"+r.origin+"/")

	r.must(r.api.RevokeCredential(r.Context(), admin.DefaultTenant, "visitor"))
	r.see("[role=alert]", "logged out")
	r.seeNo("nav")

	r.logIn()
	r.click(`button[aria-label="Log out"]`, "")
	r.do(chromedp.Reload())
	r.see("input[name=token]", "")
}

// testOtherOrigins also shows that a tab notices the faults which the other tests rely on it for.
func testOtherOrigins(r *rig) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `<!doctype html><a href=%q>console</a>`, r.origin)
	}))
	defer site.Close()
	awaitFault := func(part string) {
		harness.Await(r, "the fault "+part, func() error {
			if faults := strings.Join(r.takeFaults(), "\n"); !strings.Contains(faults, part) {
				return errors.New("it has not come")
			}
			return nil
		})
	}
	feed := `new Promise(done => {
		const login = btoa("Bearer " + ` + quote(r.cluster.Token) + `).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
		const socket = new WebSocket(` + quote("ws://"+r.cluster.Nodes[0].HTTPAddr+"/v1/live") + `, ["flotilla.v1", "authorization." + login]);
		socket.onmessage = () => done("fed");
		socket.onclose = () => done("refused");
	})`

	r.do(chromedp.Navigate(strings.Replace(site.URL, "127.0.0.1", "localhost", 1)))
	awaitFault("a request went to http://localhost")
	r.must(r.check(feed, "refused"))
	r.click("a", "console")
	r.see("input[name=token]", "")
	r.must(r.check(feed, "fed"))

	r.must(r.check(`(() => { try { document.body.innerHTML = "<b>markup</b>" } catch (e) { return e.name } })()`, "TypeError"))
	r.must(r.check(`fetch(`+quote(site.URL)+`, {mode: "no-cors"}).then(() => "sent", () => "stopped")`, "stopped"))
	r.must(r.check(`new Promise(done => Object.assign(new Image(), {onerror: () => done("stopped"), src: `+quote(site.URL+"/image")+`}))`, "stopped"))
	awaitFault("img-src")
	r.do(chromedp.Reload()) // after which no more of those can come
	r.takeFaults()
}
