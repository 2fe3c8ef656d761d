package console

import (
	"regexp"
	"slices"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/flotillamq/flotilla/tests/harness"
)

// pages has, for each of the console's routes, an address, something that the page shows, and the
// actions that an admin is offered there.
var pages = []struct{ route, path, shows, actions string }{
	{"", "", "Meta group", ""},
	{"nodes", "nodes", "Online", "Step down meta leader,Rebalance,Drain"},
	{"streams", "streams", "TOUR", ""},
	{"streams/*", "streams/TOUR", "worker", "Publish,Step down"},
	{"streams/*/messages", "streams/TOUR/messages", "a sight", "Publish"},
	{"queues", "queues", "stops", ""},
	{"queues/*", "queues/stops", "Replicas", "Publish,Step down"},
	{"queues/*/messages", "queues/stops/messages", "No messages", "Publish"},
	{"exchanges", "exchanges", "guide", ""},
	{"exchanges/*", "exchanges/guide", "stops", "Publish"},
	{"consumers", "consumers", "TOUR", ""},
	{"consumers/*/*", "consumers/TOUR/worker", "tour_dead", ""},
	{"dead-letters", "dead-letters", "TOUR_DEAD", ""},
	{"dead-letters/*", "dead-letters/TOUR_DEAD", "a sight", "Redrive chosen,Redrive all,Redrive"},
	{"tenants", "tenants", "acme", ""},
	{"tenants/*", "tenants/acme", "acme", ""},
	{"usage", "usage", "Usage", ""},
	{"audit", "audit", "tenant.create", ""},
}

// offered lists the page's buttons whose verb changes something.
const offered = `[...new Set([...document.querySelectorAll("main button")].map(e => e.textContent))]
	.filter(text => /^(Publish|Step down|Rebalance|(Un)?drain|Redrive|Delete|Purge|Create|Suspend|Revoke|Pause)/i.test(text))`

func testEveryPage(r *rig) {
	var listed, served []string
	for _, page := range pages {
		listed = append(listed, page.route)
	}
	for _, match := range regexp.MustCompile(`(?m)^  \["(.*?)", `).FindAllStringSubmatch(harness.Source(r, "api/admin/console/static/routes.js"), -1) {
		served = append(served, match[1])
	}
	if !slices.Equal(listed, served) {
		r.Errorf("the table has %q,\nbut the console has %q", listed, served)
	}
	r.bury("TOUR", "a sight")
	r.call("POST", "queues", `{"name":"stops"}`)
	r.call("POST", "exchanges", `{"name":"guide"}`)
	r.call("POST", "exchanges/guide/bind", `{"queue":"stops"}`)
	r.call("POST", "tenants", `{"name":"acme"}`)

	r.logIn()
	for _, page := range pages {
		r.visit(page.path)
		r.see("main", page.shows)
		r.await(offered, page.actions)
	}

	r.visit("")
	r.click(`button[aria-label="Log out"]`, "")
	r.logInAsReader("reader")
	r.seeNo(`button.tenant, nav a[href*=audit]`)
	for _, page := range pages {
		if page.route != "audit" {
			r.visit(page.path)
			r.see("main", page.shows)
			r.must(r.check(offered, ""))
		}
	}
}

// testTenants has a stream of the same name in two tenants.
func testTenants(r *rig) {
	r.addStream("TWIN")
	r.call("POST", "tenants", `{"name":"globex"}`)
	r.call("POST", "streams?tenant=globex", `{"name":"TWIN","subjects":["twin.>"],"description":"of globex"}`)
	r.logIn()
	r.click("button.tenant", "")
	r.click("dialog[open] a", "globex")
	r.click("nav a", "Streams")
	r.click("main a", "TWIN")
	r.see("main", "of globex")
	r.click("main button", "Publish")
	r.fill("dialog [name=subject]", "twin.new")
	r.must(r.confirm())
	r.see("[data-toasts]", "Stored as message 1 of TWIN")
	r.awaitBodies("TWIN")

	// The address stays, and is no longer the user's to see.
	r.click(`button[aria-label="Log out"]`, "")
	r.logInAsReader("stranger")
	r.see("main", "This address is of the tenant globex")
	r.click("main a", "your own")
	r.see("main h1", "Overview")
}

// testKeyboard logs in, finds a stream and publishes to it, with no click.
func testKeyboard(r *rig) {
	r.addStream("KEYS")
	r.do(chromedp.Navigate(r.origin))
	r.await("document.activeElement.name", "token")
	r.press(r.cluster.Token + kb.Enter)
	r.tabTo("nav a", "Streams")
	r.press(kb.Enter)
	r.await("document.activeElement.tagName", "MAIN")
	r.tabTo("input[type=search]", "")
	r.press("keys")
	r.await(`[...document.querySelectorAll("[data-stream]")].map(e => e.dataset.stream)`, "KEYS")
	r.tabTo("main a", "KEYS")
	r.press(kb.Enter)
	r.see("main h1", "KEYS")

	r.tabTo("main button", "Publish")
	r.press(kb.Enter)
	r.await(`!!document.activeElement.closest("dialog[open]")`, "true")
	r.press(kb.Escape)
	r.seeNo("dialog[open]")
	r.await("document.activeElement.textContent", "Publish")

	r.press(kb.Enter)
	r.tabTo("dialog [name=subject]", "")
	r.press(kb.End + "typed")
	r.tabTo("dialog [name=body]", "")
	r.press("from keys")
	r.tabTo("dialog button[type=submit]", "")
	r.press(kb.Enter)
	r.see("[data-toasts]", "Stored as message 1 of KEYS")
	r.awaitBodies("KEYS", "from keys")
}
