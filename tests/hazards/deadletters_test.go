package hazards

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/faults"
	"github.com/flotillamq/flotilla/tests/harness"
)

const rejected = 100

var oneNode = faults.Options{Size: 1}

// workQueue captures the subjects under its name.
func workQueue(name string, replicas int) jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: name, Subjects: []string{name + ".>"}, Replicas: replicas, Retention: jetstream.WorkQueuePolicy}
}

// consumeWithDeadLetters takes the subjects under the stream's name.
func consumeWithDeadLetters(t *testing.T, js jetstream.JetStream, stream, prefix string) jetstream.Consumer {
	t.Helper()
	consumer, err := js.CreateConsumer(t.Context(), stream, jetstream.ConsumerConfig{
		Durable: "worker", FilterSubject: stream + ".>", AckWait: time.Hour, Metadata: map[string]string{"flotilla.dead_letter": prefix},
	})
	must(t, err)
	return consumer
}

func pourJobs(t *testing.T, js jetstream.JetStream, subject string) {
	t.Helper()
	must(t, pour(js, rejected, func(i int) *nats.Msg { return &nats.Msg{Subject: subject, Data: []byte(strconv.Itoa(i))} }))
}

// reject terminates the messages. Verdicts keep their order, so only the last needs an answer.
func reject(t *testing.T, js jetstream.JetStream, msgs []jetstream.Msg) {
	t.Helper()
	for _, msg := range msgs[:len(msgs)-1] {
		must(t, msg.Term())
	}
	must(t, drive.ErrorOf(js.Conn().Request(msgs[len(msgs)-1].Reply(), []byte("+TERM"), harness.Patience)))
}

func wantEveryJobOnce(t *testing.T, msgs []jetstream.Msg) {
	t.Helper()
	seen := map[string]bool{}
	for _, msg := range msgs {
		seen[string(msg.Data())] = true
	}
	if len(msgs) != rejected || len(seen) != rejected {
		t.Fatalf("%d messages hold %d of the %d jobs", len(msgs), len(seen), rejected)
	}
}

func awaitCounts(t *testing.T, js jetstream.JetStream, name string, ever, now uint64) {
	t.Helper()
	harness.Await(t, fmt.Sprintf("%s to hold %d of %d messages", name, now, ever), func() error {
		stream, err := js.Stream(t.Context(), name)
		if err == nil && (stream.CachedInfo().State.LastSeq != ever || stream.CachedInfo().State.Msgs != now) {
			err = fmt.Errorf("its state is %+v", stream.CachedInfo().State)
		}
		return err
	})
}

// awaitWaiting waits until an operator sees that many of a stream's letters wait, and why.
func awaitWaiting(t *testing.T, n *harness.Node, stream string, want int) {
	t.Helper()
	harness.Await(t, "the letters to show as waiting", func() error {
		var reply struct {
			Consumers []struct {
				Stream, Problem string
				Waiting         int
			}
		}
		if err := n.HTTP("GET", "/v1/dead-letters", &reply); err != nil {
			return err
		}
		for _, c := range reply.Consumers {
			if c.Stream == stream && c.Waiting == want && c.Problem != "" {
				return nil
			}
		}
		return fmt.Errorf("the list is %+v", reply)
	})
}

// An expired message waited behind a longer-lived one, which broke back-off queues.
// https://erblack.com/posts/rabbitmq-ttl.html
func TestAMessageExpiresBehindALongerLivedOne(t *testing.T) {
	js := start(t, oneNode).Nodes[0].JetStream()
	jobs := workQueue("JOBS", 1)
	jobs.AllowMsgTTL = true
	stream := create(t, js, jobs)
	create(t, js, workQueue("DEAD", 1))
	consumeWithDeadLetters(t, js, "JOBS", "DEAD") // and nobody pulls
	must(t, drive.ErrorOf(js.Publish(t.Context(), "JOBS.long", nil, jetstream.WithMsgTTL(time.Hour))))
	began := time.Now()
	must(t, drive.ErrorOf(js.Publish(t.Context(), "JOBS.short", nil, jetstream.WithMsgTTL(time.Second))))

	awaitCounts(t, js, "JOBS", 2, 1)
	if took := time.Since(began); took < time.Second || took > sized(harness.Patience, 2*time.Second) {
		t.Errorf("it left the count after %v", took)
	}
	awaitCounts(t, js, "DEAD", 1, 1)
	letter := drive.Fetch(t, drive.CreateWorker(t, js, "DEAD"), 1)[0]
	if letter.Subject() != "DEAD.JOBS.short" || letter.Headers().Get("Flotilla-Dead-Reason") != "expired" {
		t.Errorf("the letter is %s with %v", letter.Subject(), letter.Headers())
	}
	must(t, drive.ErrorOf(stream.GetMsg(t.Context(), 1)))
}

// A move to a dead-letter queue that failed lost the message, or else let messages pile up unseen.
// https://github.com/rabbitmq/rabbitmq-server/issues/3100
func TestAFailedMoveLosesNoDeadLetter(t *testing.T) {
	c := start(t, faults.Options{})
	js := c.Nodes[0].JetStream()
	killLeader := func(stream string) {
		drive.StepDown(c.Cluster, stream, c.Nodes[1])
		c.Nodes[1].Kill()
		c.Nodes[1].Restart()
	}
	moveWithoutAQuorum(t, c, js)
	moveToAFullQueue(t, c, js, killLeader)
	moveRoundALoop(t, js, killLeader)
}

func moveWithoutAQuorum(t *testing.T, c *faults.Cluster, js jetstream.JetStream) {
	home, leader, keeper := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	create(t, js, workQueue("JOBS", 3))
	create(t, js, workQueue("DEAD", 1))
	home.MustCall("POST", "/v1/streams/DEAD/move", map[string]any{"nodes": []string{keeper.Name}}, nil)
	worker := consumeWithDeadLetters(t, js, "JOBS", "DEAD")
	pourJobs(t, js, "JOBS.a")
	drive.StepDown(c.Cluster, "JOBS", leader)

	keeper.Kill()
	reject(t, js, drive.Fetch(t, worker, rejected))
	awaitWaiting(t, home, "JOBS", rejected)
	leader.Kill()
	leader.Restart()
	awaitWaiting(t, home, "JOBS", rejected)
	if info := drive.ConsumerInfo(t, worker); info.NumAckPending != rejected {
		t.Fatalf("%d are pending while they wait, want %d", info.NumAckPending, rejected)
	}

	c.Restart()
	awaitCounts(t, js, "JOBS", rejected, 0)
	awaitCounts(t, js, "DEAD", rejected, rejected)
	wantEveryJobOnce(t, drive.Fetch(t, drive.CreateWorker(t, js, "DEAD"), rejected))
}

func moveToAFullQueue(t *testing.T, c *faults.Cluster, js jetstream.JetStream, killLeader func(string)) {
	const room = 25
	small := workQueue("SMALL", 3)
	small.MaxMsgs, small.Discard = room, jetstream.DiscardNew
	create(t, js, small)
	create(t, js, workQueue("BUSY", 3))
	pourJobs(t, js, "BUSY.a")
	reject(t, js, drive.Fetch(t, consumeWithDeadLetters(t, js, "BUSY", "SMALL"), rejected))
	awaitWaiting(t, c.Nodes[0], "BUSY", rejected-room)
	killLeader("BUSY")
	// Leaders are evened out once the node is back, which would end a pull. One that was handed over stays.
	drive.StepDown(c.Cluster, "SMALL", c.Nodes[1])

	var letters []jetstream.Msg
	for reader := drive.CreateWorker(t, js, "SMALL"); len(letters) < rejected; {
		batch := drive.Fetch(t, reader, room)
		drive.Confirm(t, batch...)
		letters = append(letters, batch...)
	}
	wantEveryJobOnce(t, letters)
	awaitCounts(t, js, "BUSY", rejected, 0)
	awaitCounts(t, js, "SMALL", rejected, 0)
}

// moveRoundALoop has two queues give each other their dead letters, as one that retries does.
func moveRoundALoop(t *testing.T, js jetstream.JetStream, killLeader func(string)) {
	const rounds = 2
	work := workQueue("WORK", 3)
	work.Subjects = append(work.Subjects, "again.>")
	work.SubjectTransform = &jetstream.SubjectTransformConfig{Source: "again.RETRY.>", Destination: ">"}
	create(t, js, work)
	create(t, js, workQueue("RETRY", 3))
	workers := map[string]jetstream.Consumer{
		"WORK": consumeWithDeadLetters(t, js, "WORK", "RETRY"), "RETRY": consumeWithDeadLetters(t, js, "RETRY", "again"),
	}
	pourJobs(t, js, "WORK.a")
	for round := range rounds {
		for _, stream := range []string{"WORK", "RETRY"} {
			msgs := drive.Fetch(t, workers[stream], rejected)
			wantEveryJobOnce(t, msgs)
			if reject(t, js, msgs); round == 0 && stream == "RETRY" {
				killLeader(stream)
			}
		}
	}
	awaitCounts(t, js, "RETRY", rounds*rejected, 0)
	awaitCounts(t, js, "WORK", (rounds+1)*rejected, rejected)
	wantEveryJobOnce(t, drive.Fetch(t, workers["WORK"], rejected))
}

// A long job hit an ack timeout that could not be extended, and that closed its channel.
// https://github.com/rabbitmq/rabbitmq-server/issues/4029
func TestProgressKeepsALongJob(t *testing.T) {
	const ackWait = 2 * time.Second
	js := start(t, oneNode).Nodes[0].JetStream()
	consumer := consume(t, drive.CreateStream(t, js, "JOBS", 1), ackWait)
	drive.Publish(t, js, "JOBS", 1, 2)
	msgs := drive.Fetch(t, consumer, 2)
	drive.Confirm(t, msgs[1])
	open, err := consumer.Fetch(2, jetstream.FetchMaxWait(harness.Patience))
	must(t, err)

	var extended time.Time
	for until := time.Now().Add(sized(ackWait*5/4, 5*ackWait)); extended.Before(until); {
		extended = time.Now()
		must(t, msgs[0].InProgress())
		select {
		case <-open.Messages():
			t.Fatalf("the pull got a message or ended (error %v) while the job was extended", open.Error())
		case <-time.After(ackWait / 20):
		}
	}
	next := func(seq, deliveries uint64) {
		t.Helper()
		msg, ok := <-open.Messages()
		if !ok {
			t.Fatalf("the pull ended: %v", open.Error())
		}
		if meta := drive.Metadata(t, msg); meta.Sequence.Stream != seq || meta.NumDelivered != deliveries {
			t.Fatalf("got %+v, want delivery %d of message %d", meta, deliveries, seq)
		}
		drive.Confirm(t, msg)
	}
	if next(1, 2); time.Since(extended) < ackWait {
		t.Errorf("it came back %v after the last progress", time.Since(extended))
	}
	drive.Publish(t, js, "JOBS", 3, 3)
	next(3, 1)
}
