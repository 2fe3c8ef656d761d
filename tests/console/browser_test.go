package console

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/flotillamq/flotilla/tests/harness"
)

// startBrowser returns the context of its one tab.
func startBrowser(t *testing.T) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(harness.Tool(t, cmp.Or(os.Getenv("TEST_CHROMIUM"), "chromium"))),
		chromedp.StartTimeout(harness.Patience), chromedp.WindowSize(1400, 1000), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root, it does not start otherwise
		// The browser's own services get no further than a name.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.*, EXCLUDE localhost"),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-proxy-server", true),
	)
	allocator, release := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(release)
	browser, quit := chromedp.NewContext(allocator)
	t.Cleanup(func() {
		defer quit()
		ctx, cancel := context.WithTimeout(browser, harness.Patience)
		defer cancel()
		_ = chromedp.Cancel(ctx) // a browser that has to be killed only leaves temporary files
	})
	if err := chromedp.Do(browser); err != nil {
		t.Fatalf("start the browser: %v", err)
	}
	return browser
}

// tab is one test's use of the browser's tab. A new one for each would cost more than most of them do.
type tab struct {
	*testing.T
	ctx    context.Context
	origin string

	mu     sync.Mutex
	faults []string
	frames []string // of its WebSockets
}

func useTab(browser context.Context, t *testing.T, origin string) *tab {
	ctx, stopWatching := context.WithCancel(browser)
	p := &tab{T: t, ctx: ctx, origin: origin}
	t.Cleanup(func() {
		defer stopWatching()
		for _, fault := range p.takeFaults() {
			t.Error(fault)
		}
		if t.Failed() {
			text, _ := p.read(`location.href + "\n" + document.body.innerText`)
			t.Logf("the page is %.4000s", text)
		}
		p.must(p.check("sessionStorage.clear()", "undefined")) // which has the login
	})
	if err := chromedp.Listen(ctx, p.watch); err != nil {
		t.Fatalf("watch the tab: %v", err)
	}
	return p
}

// passingRefusals are those of a sound request: for want of a login, or while a leader changes.
var passingRefusals = []int64{http.StatusUnauthorized, http.StatusConflict, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

func (p *tab) watch(event any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	faultIf := func(wrong bool, format string, args ...any) {
		if fault := fmt.Sprintf(format, args...); wrong && !slices.Contains(p.faults, fault) {
			p.faults = append(p.faults, fault)
		}
	}
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		faultIf(true, "a script threw: %s %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception)
	case *runtime.EventConsoleAPICalled:
		for _, arg := range e.Args {
			faultIf(e.Type == "error", "a script logged an error: %s%s", arg.Description, arg.Value)
		}
	case *log.EventEntryAdded:
		faultIf(e.Entry.Source == "security" || e.Entry.Level == "error" && e.Entry.Source != "network", "the browser logged: %s", e.Entry.Text)
	case *page.EventJavascriptDialogOpening:
		faultIf(true, "a script opened a dialog: %s", e.Message)
	case *network.EventRequestWillBeSent:
		faultIf(p.foreign(e.Request.URL), "a request went to %s", e.Request.URL)
	case *network.EventWebSocketCreated:
		faultIf(p.foreign(strings.Replace(e.URL, "ws", "http", 1)), "a WebSocket went to %s", e.URL)
	case *network.EventResponseReceived:
		status := e.Response.Status
		faultIf(status >= http.StatusBadRequest && !slices.Contains(passingRefusals, status), "%s got %d", e.Response.URL, status)
	case *network.EventWebSocketFrameReceived:
		p.frames = append(p.frames, string(e.Response.PayloadData))
	}
}

// foreign lets data pass, from which the browser draws its own controls.
func (p *tab) foreign(address string) bool {
	u, err := url.Parse(address)
	return err != nil || u.Scheme != "data" && u.Scheme+"://"+u.Host != p.origin
}

func (p *tab) takeFaults() (faults []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	faults, p.faults = p.faults, nil
	return faults
}

// gotFrame returns an error unless a WebSocket has brought the text.
func (p *tab) gotFrame(text string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !strings.Contains(strings.Join(p.frames, "\n"), text) {
		return fmt.Errorf("none of %d frames has %s", len(p.frames), text)
	}
	return nil
}

func (p *tab) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, harness.Patience)
	defer cancel()
	p.must(chromedp.Do(ctx, steps...))
}

// read returns the value of a JavaScript expression, as a string.
func (p *tab) read(expression string) (string, error) {
	ctx, cancel := context.WithTimeout(p.ctx, harness.Patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[string]("(async () => String(await ("+expression+")))()", chromedp.EvalAwaitPromise))
}

func (p *tab) check(expression, want string) error {
	got, err := p.read(expression)
	if err == nil && got != want {
		err = fmt.Errorf("it is %.500q", got)
	}
	return err
}

func (p *tab) await(expression, want string) {
	p.Helper()
	harness.Await(p, fmt.Sprintf("%s to be %q", expression, want), func() error { return p.check(expression, want) })
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string cannot fail
	return string(quoted)
}

// find is an expression for the first element that matches a selector, and has the text. It may be undefined.
func find(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%s)].find(e => e.textContent.includes(%s))", quote(selector), quote(text))
}

func (p *tab) see(selector, text string) {
	p.Helper()
	p.await(find(selector, text)+"?.checkVisibility()", "true")
}

func (p *tab) seeNo(selector string) {
	p.Helper()
	p.await(find(selector, "")+"?.outerHTML", "undefined")
}

// click waits until a mouse could reach the element. It does both in one step, since a live page may shift.
func (p *tab) click(selector, text string) {
	p.Helper()
	p.await(`(e => {
		if (!e) return "missing";
		if (e.ariaDisabled === "true") return "disabled";
		e.scrollIntoView({block: "center"});
		const box = e.getBoundingClientRect();
		if (!e.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2))) return "covered";
		e.focus();
		e.click();
		return "clicked";
	})(`+find(selector, text)+")", "clicked")
}

// fill replaces the text of a field.
func (p *tab) fill(selector, text string) {
	p.Helper()
	p.click(selector, "")
	p.await("document.activeElement.select()", "undefined")
	_, err := chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: text})
	p.must(err)
}

func (p *tab) press(keys string) {
	p.Helper()
	p.do(chromedp.KeyEvent(keys))
}

// tabTo presses Tab until the element has the focus, which must show.
func (p *tab) tabTo(selector, text string) {
	p.Helper()
	harness.Await(p, "Tab to reach "+selector+" "+text, func() error {
		err := p.check("document.activeElement === "+find(selector, text), "true")
		if err != nil {
			p.press(kb.Tab)
		}
		return err
	})
	p.await(`(s => s.outlineStyle !== "none" || s.boxShadow !== "none")(getComputedStyle(document.activeElement))`, "true")
}

// open goes to a page of the console.
func (p *tab) open(path string) {
	p.Helper()
	p.await(`new Promise(done => {
		const hash = "#/" + `+quote(path)+`;
		if (location.hash === hash) return done(true);
		addEventListener("hashchange", () => setTimeout(done, 0, true), {once: true});
		location.hash = hash;
	})`, "true")
}

// visit opens a page, and waits until all of it has loaded.
func (p *tab) visit(path string) {
	p.Helper()
	p.open(path)
	p.see("main h1", "")
	p.await(find("main .failed button", "Try again")+"?.click() ?? "+find("main .skeleton, main [role=alert]", "")+"?.outerHTML", "undefined")
}

// confirm submits the open dialog. If that is refused, it closes the dialog and says why.
func (p *tab) confirm() error {
	p.Helper()
	p.click("dialog[open] button[type=submit]", "")
	p.await(`!document.querySelector("dialog[open]") || !!document.querySelector("dialog [role=alert]")`, "true")
	refusal, err := p.read(`document.querySelector("dialog[open] [role=alert]")?.textContent ?? ""`)
	if p.must(err); refusal == "" {
		return nil
	}
	p.click("dialog[open] button", "Cancel")
	return errors.New(refusal)
}
