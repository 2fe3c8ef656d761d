package compat

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

const patience = harness.Patience

// app is one test's clients. Each role uses a different node, so that whichever
// node leads a stream, most requests cross the cluster.
type app struct {
	t *testing.T
	// name is the test's stream, and the first token of its subjects.
	name                    string
	admin, producer, worker jetstream.JetStream
	stream                  jetstream.Stream // as admin sees it, after createStream
}

func newApp(t *testing.T) *app {
	t.Helper()
	t.Parallel()
	on := func(node int) jetstream.JetStream { return harness.JetStream(t, connect(t, node)) }
	return &app{t: t, name: uniqueName(t), admin: on(0), producer: on(1), worker: on(2)}
}

// withStream is newApp and createStream.
func withStream(t *testing.T, config jetstream.StreamConfig) *app {
	t.Helper()
	a := newApp(t)
	a.createStream(config)
	return a
}

// uniqueName names the test, and differs between its runs under -count.
func uniqueName(t *testing.T) string {
	inbox := nats.NewInbox()
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return '_'
	}, strings.TrimPrefix(t.Name(), "Test")) + "_" + inbox[len(inbox)-6:]
}

func connect(t *testing.T, node int, options ...nats.Option) *nats.Conn {
	t.Helper()
	conn, err := nats.Connect(cluster.Nodes[node].URL(), append(options, nats.NoReconnect(), nats.Timeout(patience))...)
	check(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func differ[T any](got, want T) error {
	if !reflect.DeepEqual(got, want) {
		return fmt.Errorf("got %+v, want %+v", got, want)
	}
	return nil
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if err := differ(got, want); err != nil {
		t.Fatalf("%s: %v", what, err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

// wantAPIError checks a JetStream error's status and number, and returns its text.
func wantAPIError(t *testing.T, err error, status, number int) string {
	t.Helper()
	e, ok := errors.AsType[*jetstream.APIError](err)
	if !ok || e.Code != status || int(e.ErrorCode) != number {
		t.Fatalf("got %v, want error %d/%d", err, status, number)
	}
	return e.Description
}

func (a *app) subject(suffix string) string { return a.name + "." + suffix }

// streamConfig fills in the name and the subjects, and three replicas by default.
func (a *app) streamConfig(config jetstream.StreamConfig) jetstream.StreamConfig {
	config.Name, config.Subjects = a.name, []string{a.subject(">")}
	if config.Replicas == 0 {
		config.Replicas = 3
	}
	return config
}

func (a *app) createStream(config jetstream.StreamConfig) {
	a.t.Helper()
	var err error
	a.stream, err = a.admin.CreateStream(a.t.Context(), a.streamConfig(config))
	check(a.t, err)
	afterCreate()
}

// tryPublish sends a message whose body is its subject's suffix.
func (a *app) tryPublish(suffix string, options ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	return a.producer.Publish(a.t.Context(), a.subject(suffix), []byte(suffix), options...)
}

func (a *app) publish(suffixes ...string) {
	a.t.Helper()
	for _, suffix := range suffixes {
		_, err := a.tryPublish(suffix)
		check(a.t, err)
	}
}

// call makes a raw request of the JetStream API, and returns the error in its answer.
func (a *app) call(path, body string) error {
	a.t.Helper()
	m, err := a.admin.Conn().Request("$JS.API."+path, []byte(body), patience)
	check(a.t, err)
	var answer struct{ Error *jetstream.APIError }
	check(a.t, json.Unmarshal(m.Data, &answer))
	if answer.Error == nil {
		return nil
	}
	return answer.Error
}

// holds returns nil if the stream has exactly the messages with those sequences.
func (a *app) holds(want ...uint64) error {
	info, err := a.stream.Info(a.t.Context(), jetstream.WithDeletedDetails(true))
	if err != nil {
		return err
	}
	var got []uint64
	deleted := info.State.Deleted
	for seq := max(info.State.FirstSeq, 1); seq <= info.State.LastSeq; seq++ {
		if len(deleted) > 0 && deleted[0] == seq {
			deleted = deleted[1:]
		} else {
			got = append(got, seq)
		}
	}
	return errors.Join(differ(got, want), differ(info.State.Msgs, uint64(len(want))))
}

func (a *app) wantStored(seqs ...uint64) {
	a.t.Helper()
	atOnce(a.t, "the stored messages", func() error { return a.holds(seqs...) })
}

// consumer is created by the admin, and used by the worker.
type consumer struct {
	jetstream.Consumer
	app  *app
	name string
}

func (a *app) tryConsumer(config jetstream.ConsumerConfig) error {
	_, err := a.admin.CreateConsumer(a.t.Context(), a.name, config)
	return err
}

func (a *app) consumer(config jetstream.ConsumerConfig) *consumer {
	a.t.Helper()
	created, err := a.admin.CreateConsumer(a.t.Context(), a.name, config)
	check(a.t, err)
	afterCreate()
	name := created.CachedInfo().Name
	handle, err := a.worker.Consumer(a.t.Context(), a.name, name)
	check(a.t, err)
	return &consumer{handle, a, name}
}

// fetch waits for as many messages as are named, and checks their sequences.
func (c *consumer) fetch(want ...uint64) []jetstream.Msg {
	t := c.app.t
	t.Helper()
	batch, err := c.Fetch(len(want), jetstream.FetchMaxWait(patience))
	messages, got := collect(t, batch, err)
	equal(t, "fetched sequences", got, want)
	return messages
}

// wantNothing checks that a pull which waits that long gets no message.
func (c *consumer) wantNothing(wait time.Duration) {
	c.app.t.Helper()
	c.pull(fmt.Sprintf(`{"batch":1,"expires":%d}`, wait)).wantStatus("408 Request Timeout")
}

func collect(t *testing.T, batch jetstream.MessageBatch, err error) (messages []jetstream.Msg, seqs []uint64) {
	t.Helper()
	check(t, err)
	for m := range batch.Messages() {
		messages, seqs = append(messages, m), append(seqs, metadata(t, m).Sequence.Stream)
	}
	check(t, batch.Error())
	return messages, seqs
}

func metadata(t *testing.T, m jetstream.Msg) *jetstream.MsgMetadata {
	t.Helper()
	meta, err := m.Metadata()
	check(t, err)
	return meta
}

// answer sends a verdict, and waits for its confirmation.
func (c *consumer) answer(verdict string, messages ...jetstream.Msg) {
	c.app.t.Helper()
	for _, m := range messages {
		confirmation, err := c.app.worker.Conn().Request(m.Reply(), []byte(verdict), patience)
		check(c.app.t, err)
		equal(c.app.t, "the confirmation", string(confirmation.Data), "")
	}
}

// progress is the part of a consumer's information that tests compare.
type progress struct{ delivered, floor, unacked, pending int }

func (c *consumer) hasProgress(want progress) error {
	info, err := c.Info(c.app.t.Context())
	if err != nil {
		return err
	}
	return differ(progress{int(info.Delivered.Consumer), int(info.AckFloor.Consumer), info.NumAckPending, int(info.NumPending)}, want)
}

func (c *consumer) wantProgress(want progress) {
	c.app.t.Helper()
	atOnce(c.app.t, "the consumer's progress", func() error { return c.hasProgress(want) })
}

func (c *consumer) awaitWaiting(pulls int) {
	c.app.t.Helper()
	harness.Await(c.app.t, "the number of waiting pulls", func() error {
		info, err := c.Info(c.app.t.Context())
		if err != nil {
			return err
		}
		return differ(info.NumWaiting, pulls)
	})
}

// inbox is a subscription that shows statuses as they are.
type inbox struct {
	t        *testing.T
	sub      *nats.Subscription
	messages chan *nats.Msg
}

func subscribe(t *testing.T, conn *nats.Conn, subject string) *inbox {
	t.Helper()
	in := &inbox{t: t, messages: make(chan *nats.Msg, 1024)}
	var err error
	in.sub, err = conn.ChanSubscribe(subject, in.messages)
	check(t, err)
	return in
}

// ask sends a request that may have many answers.
func ask(t *testing.T, conn *nats.Conn, subject, body string) *inbox {
	t.Helper()
	in := subscribe(t, conn, nats.NewInbox())
	check(t, conn.PublishRequest(subject, in.sub.Subject, []byte(body)))
	return in
}

func (c *consumer) nextSubject() string {
	return "$JS.API.CONSUMER.MSG.NEXT." + c.app.name + "." + c.name
}

func (c *consumer) pull(body string) *inbox {
	c.app.t.Helper()
	return ask(c.app.t, c.app.worker.Conn(), c.nextSubject(), body)
}

func (in *inbox) next() *nats.Msg {
	in.t.Helper()
	select {
	case m := <-in.messages:
		return m
	case <-time.After(patience):
		in.t.Fatalf("gave up waiting for a message on %s", in.sub.Subject)
		return nil
	}
}

func (in *inbox) wantBody(want string) *nats.Msg {
	in.t.Helper()
	m := in.next()
	if string(m.Data) != want {
		in.t.Fatalf("got %q with header %v, want %q", m.Data, m.Header, want)
	}
	return m
}

func (in *inbox) wantStatus(want string) nats.Header {
	in.t.Helper()
	m := in.next()
	if got := strings.TrimSpace(m.Header.Get("Status") + " " + m.Header.Get("Description")); got != want {
		in.t.Fatalf("got status %q with body %.100q, want %q", got, m.Data, want)
	}
	return m.Header
}

// awaitInterest waits until the publisher's node knows of the subscriptions that
// the subscriber has made so far. Interest travels in order, so one more shows it.
func awaitInterest(t *testing.T, subscriber, publisher *nats.Conn) {
	t.Helper()
	marker, err := subscriber.Subscribe(nats.NewInbox(), func(m *nats.Msg) { _ = m.Respond(nil) })
	check(t, err)
	harness.Await(t, "interest to spread", func() error {
		_, err := publisher.Request(marker.Subject, nil, patience)
		return err
	})
}
