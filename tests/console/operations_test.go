package console

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/tests/harness"
)

func testLag(r *rig) {
	const figure = `document.querySelector('[data-chart="Consumer lag"] [data-series=Lag]')?.textContent`
	r.addStream("LAG")
	r.call("PUT", "streams/LAG/consumers/slow", `{"filters":["lag.work"],"ack":"none"}`)
	r.logIn()
	r.visit("streams/LAG")
	r.await(figure, "0")

	for range 25 {
		r.publish("lag.work", "job")
	}
	r.await(figure, "25")
	r.must(r.gotFrame(`{"stream":"LAG","consumer":"slow","lag":25,`))

	harness.Await(r, "the consumer to catch up, and the figure to fall", func() error {
		_, err := r.api.Pull(r.Context(), "LAG", "slow", admin.PullOptions{Batch: 100})
		return errors.Join(err, r.check(figure, "0"))
	})
	r.visit("")
	harness.Await(r, "the publishes to show", func() error {
		r.publish("lag.other", "noise")
		return r.check(`document.querySelector('[data-series=In]')?.dataset.value > 0`, "true")
	})
	r.must(r.gotFrame(`"publish_p99_ms":`))
}

func testStepDown(r *rig) {
	r.addStream("LED")
	r.logIn()
	r.visit("streams/LED")
	// The cluster may move the leader too, and even back again.
	harness.Await(r, "the page to name a new leader", func() error {
		before := r.cluster.AwaitCurrent("LED").Name
		r.click("main button", "Step down")
		r.see("dialog[open]", "Step down the leader of LED?")
		if err := r.confirm(); err != nil {
			return err
		}
		r.see("[data-toasts]", "now leads LED")
		var after string
		harness.Await(r, "the page to agree with the cluster", func() error {
			after = r.cluster.AwaitLeader("LED").Name
			return r.check(`document.querySelector("tr[data-replica=leader]")?.dataset.on`, after)
		})
		if after == before {
			return fmt.Errorf("%s leads again", after)
		}
		return nil
	})
	harness.Await(r, "the step-down to be in the audit log", func() error {
		page, err := r.api.Audit(r.Context(), admin.AuditOptions{Limit: 1000})
		if err == nil && !slices.ContainsFunc(page.Records, func(a admin.AuditRecord) bool {
			return a.Action == "stream.stepdown" && a.Target == "LED" && a.Outcome == "ok"
		}) {
			err = errors.New("it is not")
		}
		return err
	})
}

// bury has a new stream's consumer give up on messages, and returns the stream that then holds them.
func (r *rig) bury(stream string, bodies ...string) (holder string) {
	r.Helper()
	holder = stream + "_DEAD"
	r.addStream(stream)
	r.addStream(holder)
	worker := "streams/" + stream + "/consumers/worker"
	r.call("PUT", worker, `{"ack_wait":"1h","dead_letter":"`+strings.ToLower(holder)+`"}`)
	for i, body := range bodies {
		r.publish(strings.ToLower(stream)+".new", body)
		r.call("POST", worker+"/ack", `{"kind":"term","seqs":`+r.take(stream, "worker")+"}")
		r.awaitBodies(holder, bodies[:i+1]...)
	}
	return holder
}

func testRedrive(r *rig) {
	holder := r.bury("JOBS", "stays", "returns")
	r.logIn()
	r.click("nav a", "Dead letters")
	r.click("main a", holder)
	r.see(`tr[data-letter="2"]`, "returns")

	r.click(`button[aria-label="Redrive letter 1"]`, "")
	r.click("dialog[open] button", "Cancel")
	r.click(`button[aria-label="Redrive letter 2"]`, "")
	r.must(r.confirm())
	r.see("[data-toasts]", "1 letter redriven")
	r.awaitBodies("JOBS", "stays", "returns", "returns")
	r.awaitBodies(holder, "stays")
	r.seeNo(`tr[data-letter="2"]`)
	r.see(`tr[data-letter="1"]`, "stays")
}

func testKilledNode(r *rig) {
	victim := r.cluster.Nodes[2]
	condition := func(n *harness.Node) string { return "[data-node=" + quote(n.Name) + "] .condition" }
	red := func(n *harness.Node) string {
		return `(([r, g, b]) => r > 150 && r > 1.5 * g && r > 1.5 * b)(getComputedStyle(` + find(condition(n), "") + `).color.match(/[\d.]+/g))`
	}
	r.logIn()
	r.see(condition(victim), "Online")
	r.await(red(victim), "false")

	victim.Kill()
	r.see(condition(victim), "Offline")
	for range 2 { // in both themes
		r.await(red(victim), "true")
		r.await(red(r.cluster.Nodes[0]), "false")
		r.click(`button[aria-label$=" theme"]`, "")
	}
}
