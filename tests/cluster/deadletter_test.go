package cluster

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

func TestDeadLettersSurviveFailover(t *testing.T) {
	skipIfRanShort(t)
	t.Parallel()
	const each, total = 300, 900
	c := harness.Start(t, harness.Options{})
	home, victim, other := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	js := home.JetStream()
	jobs := createR3(t, js, jetstream.StreamConfig{Name: "JOBS", Retention: jetstream.WorkQueuePolicy})
	createR3(t, js, jetstream.StreamConfig{Name: "DEAD", Subjects: []string{"dead.>"}})
	worker, err := jobs.CreateConsumer(t.Context(), jetstream.ConsumerConfig{
		Durable: "worker", AckWait: time.Hour, MaxDeliver: 1, Metadata: map[string]string{"flotilla.dead_letter": "dead"},
	})
	if err != nil {
		t.Fatal(err)
	}
	publishAround(t, js, []string{"JOBS"}, 1, total, func() {})

	for round, leaders := range [][2]*harness.Node{{victim, other}, {other, victim}, {victim, victim}} {
		drive.StepDown(c, "JOBS", leaders[0])
		drive.StepDown(c, "DEAD", leaders[1])
		msgs := drive.Fetch(t, worker, each)
		// A target that is frozen stores the letters after their sender has died unanswered.
		if round == 0 {
			other.Freeze()
		}
		giveUp(t, js, msgs[:each/2])
		drive.ConsumerInfo(t, worker) // these leave time for the letters to set out
		giveUp(t, js, msgs[each/2:each-2])
		drive.ConsumerInfo(t, worker)
		if victim.Kill(); round == 0 {
			other.Thaw()
		}
		giveUp(t, js, msgs[each-2:])
		dead := uint64((round + 1) * each)
		awaitState(t, js, "JOBS", total, total-dead)
		awaitState(t, js, "DEAD", dead, dead)
		c.Restart()
	}
	letters := readStream(t, js, "DEAD", total)
	wantEachOnce(t, letters)
	for _, m := range letters {
		if h := m.Headers(); m.Subject() != "dead.JOBS" || h.Get("Flotilla-Dead-Sequence") != string(m.Data()) {
			t.Fatalf("letter %s has subject %s and headers %v", m.Data(), m.Subject(), h)
		}
	}
	wantPrinted(t, home, "dlq ls", "DEAD (900)")
	wantPrinted(t, home, "dlq peek DEAD --count 2", "(JOBS #1, consumer worker: terminated", "(JOBS #2, consumer worker: max_deliver")
	redriveThroughAKill(t, c, js, total)
	wantEachOnce(t, drive.Fetch(t, worker, total))
	drive.WantIdentical(t, c, "JOBS", 3)
	drive.WantIdentical(t, c, "DEAD", 3)
}

// giveUp terminates every other message, and hands the rest back, of which the last is confirmed.
func giveUp(t *testing.T, js jetstream.JetStream, msgs []jetstream.Msg) {
	t.Helper()
	for i, msg := range msgs[:len(msgs)-1] {
		if err := []func() error{msg.Term, msg.Nak}[i%2](); err != nil {
			t.Fatal(err)
		}
	}
	drive.Nak(t, js.Conn(), msgs[len(msgs)-1])
}

// redriveThroughAKill has the letters wait for room, so that the kill finds most in the outbox.
func redriveThroughAKill(t *testing.T, c *harness.Cluster, js jetstream.JetStream, total uint64) {
	t.Helper()
	limit := func(messages int64) {
		config := drive.OpenStream(t, js, "JOBS").CachedInfo().Config
		config.MaxMsgs, config.Discard = messages, jetstream.DiscardNew
		if _, err := js.UpdateStream(t.Context(), config); err != nil {
			t.Fatal(err)
		}
	}
	limit(10)
	drive.StepDown(c, "DEAD", c.Nodes[1])
	if out, err := operate(t, c.Nodes[0], "dlq redrive DEAD --all"); err == nil || !strings.Contains(out, "maximum messages exceeded") {
		t.Fatalf("a redrive into a full stream gave %v: %s", err, out)
	}
	c.Nodes[1].Kill()
	c.Restart()
	limit(-1)
	awaitState(t, js, "DEAD", total, 0)
	awaitState(t, js, "JOBS", 2*total, total)
}

func operate(t *testing.T, n *harness.Node, line string) (string, error) {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), harness.Binary(t), append(strings.Fields(line), "--server", "http://"+n.HTTPAddr)...).CombinedOutput()
	return string(out), err
}

func wantPrinted(t *testing.T, n *harness.Node, line string, parts ...string) {
	t.Helper()
	out, err := operate(t, n, line)
	for _, part := range parts {
		if err != nil || !strings.Contains(out, part) {
			t.Fatalf("%s: want %q, got %v: %s", line, part, err, out)
		}
	}
}

// wantEachOnce checks that the bodies are the numbers from 1 on, in any order.
func wantEachOnce(t *testing.T, msgs []jetstream.Msg) {
	t.Helper()
	seen := make([]bool, len(msgs)+1)
	for _, m := range msgs {
		n, err := strconv.Atoi(string(m.Data()))
		if err != nil || n < 1 || n > len(msgs) || seen[n] {
			t.Fatalf("%q came twice, or was never sent", m.Data())
		}
		seen[n] = true
	}
}

func TestDelayedMessagesSurviveFailover(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	const count, step = 100, 25 * time.Millisecond
	c := harness.Start(t, harness.Options{})
	home, victim := c.Nodes[0], c.Nodes[1]
	js := home.JetStream()
	createR3(t, js, jetstream.StreamConfig{Name: "LATER"})
	createR3(t, js, jetstream.StreamConfig{Name: "MIRROR", Mirror: &jetstream.StreamSource{Name: "LATER"}})
	drive.StepDown(c, "LATER", victim)
	drive.StepDown(c, "MIRROR", victim)

	// The later a message is published, the sooner it is due. The first never is.
	due := map[string]time.Time{}
	var futures []jetstream.PubAckFuture
	for n := range count + 1 {
		body, delay := strconv.Itoa(n), time.Duration(count+1-n)*step
		if n == 0 {
			delay = time.Hour
		}
		due[body] = time.Now().Add(delay)
		when := []string{delay.String(), due[body].Format(time.RFC3339Nano)}[n%2]
		future, err := js.PublishMsgAsync(&nats.Msg{Subject: "LATER", Data: []byte(body), Header: nats.Header{"Nats-Msg-Deliver-After": {when}}})
		if err != nil {
			t.Fatal(err)
		}
		futures = append(futures, future)
	}
	awaitStored(t, futures...)

	arrivals := make(chan string, 100*count)
	for _, stream := range []string{"LATER", "MIRROR"} {
		// A delivery that the kill swallows comes back after the ack wait.
		consumer, err := js.CreateConsumer(t.Context(), stream, jetstream.ConsumerConfig{Durable: "worker", AckWait: time.Second})
		if err != nil {
			t.Fatal(err)
		}
		consuming, err := consumer.Consume(func(m jetstream.Msg) {
			arrival := stream + " " + string(m.Data())
			if early := time.Until(due[string(m.Data())]); early > 0 {
				arrival = fmt.Sprintf("early: %s, by %v", arrival, early)
			}
			arrivals <- arrival
			_ = m.Ack() // a lost one only brings the message again
		}, jetstream.PullExpiry(time.Second))
		if err != nil {
			t.Fatal(err)
		}
		defer consuming.Stop()
	}
	for seen := map[string]bool{}; len(seen) < 2*count; {
		select {
		case arrival := <-arrivals:
			if strings.HasPrefix(arrival, "early") {
				t.Fatal(arrival)
			}
			if seen[arrival] = true; len(seen) == count/2 && victim.Live() {
				victim.Kill()
			}
		case <-time.After(harness.Patience):
			t.Fatalf("only %d of %d messages came", len(seen), 2*count)
		}
	}
}
