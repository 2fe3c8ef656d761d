package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/internal/natsimport"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/harness"
)

const password = "s3cret-word"

// The cases share one nats-server. Clients without a name get its account "shared".
func TestAnImport(t *testing.T) {
	server := harness.Start(t, harness.Options{System: harness.NATS, Size: 1, Prepare: func(n *harness.Node) {
		n.Conf = fmt.Sprintf(`no_auth_user: guest
			accounts { private { jetstream: enabled, users: [{user: ann, password: %q}, {user: bob, password: %[1]q, permissions: {publish: "other"}}] }
			           empty { jetstream: enabled, users: [{user: eve, password: %[1]q}] }
			           shared { jetstream: enabled, users: [{user: guest}] } }`, password)
	}}).Nodes[0]
	old, conn := server.JetStream(), cluster.Connect()
	t.Cleanup(conn.Close)
	runCase := func(name string, body func(*move)) {
		t.Run(name, func(t *testing.T) { body(&move{T: t, server: server, old: old, new: harness.JetStream(t, conn)}) })
	}
	runCase("SurvivesTheKillOfALeaderAndOfItself", survivesKills) // alone, since it kills a shared node

	// They mostly wait, so all run at once, which t.Parallel would not allow on few cores.
	var cases sync.WaitGroup
	for name, body := range map[string]func(*move){
		"KeepsMessagesAndPositions":          keepsMessagesAndPositions,
		"KeepsCountersAndLatestValues":       keepsCountersAndLatestValues,
		"BringsNoFinishedWorkBack":           bringsNoFinishedWorkBack,
		"LeavesStreamsCopying":               leavesStreamsCopying,
		"LeavesStreamsExpiringAndFiring":     leavesStreamsExpiringAndFiring,
		"FirstNamesWhatCannotCome":           firstNamesWhatCannotCome,
		"NoticesThatAnOriginalHasGone":       noticesThatAnOriginalHasGone,
		"TakesSecretsOnlyFromTheEnvironment": takesSecretsOnlyFromTheEnvironment,
	} {
		cases.Go(func() { runCase(name, body) })
	}
	cases.Wait()
}

// move is some streams of a nats-server that are to come to the shared cluster.
type move struct {
	*testing.T
	server   *harness.Node
	old, new jetstream.JetStream
	streams  []string
}

// command imports the streams that the case has made so far.
func (m *move) command() string {
	return "import nats --quiet-for 1ms --from " + m.server.URL() + " --stream " + strings.Join(m.streams, ",")
}

// own sees to it that a stream is imported, and that the test leaves no copy behind.
func (m *move) own(stream string) {
	m.streams = append(m.streams, stream)
	m.Cleanup(func() {
		if err := m.new.DeleteStream(context.Background(), stream); !errors.Is(err, jetstream.ErrStreamNotFound) {
			m.check(err)
		}
	})
}

// must unwraps a call's result: must(js.Stream(ctx, name))(t).
func must[V any](value V, err error) func(harness.T) V {
	return func(t harness.T) V {
		t.Helper()
		if err != nil {
			t.Fatalf("%v", err)
		}
		return value
	}
}

func (m *move) check(err error) {
	m.Helper()
	must(0, err)(m)
}

func (m *move) equal(what string, got, want any) {
	m.Helper()
	if !reflect.DeepEqual(got, want) {
		m.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// create makes a stream on NATS.
func (m *move) create(config jetstream.StreamConfig) jetstream.Stream {
	m.Helper()
	m.own(config.Name)
	return must(m.old.CreateStream(m.Context(), config))(m)
}

func (m *move) publish(js jetstream.JetStream, subject string, count int) {
	m.Helper()
	for i := range count {
		must(js.Publish(m.Context(), subject, fmt.Append(nil, "body ", i)))(m)
	}
}

func (m *move) consumer(s jetstream.Stream, config jetstream.ConsumerConfig) jetstream.Consumer {
	m.Helper()
	return must(s.CreateConsumer(m.Context(), config))(m)
}

// take fetches so many messages, and acknowledges those at the given sequences.
func (m *move) take(c jetstream.Consumer, count int, acked ...uint64) (seqs []uint64) {
	m.Helper()
	for message := range must(c.Fetch(count, jetstream.FetchMaxWait(harness.Patience)))(m).Messages() {
		seq := must(message.Metadata())(m).Sequence.Stream
		if seqs = append(seqs, seq); slices.Contains(acked, seq) {
			m.check(message.DoubleAck(m.Context()))
		}
	}
	return seqs
}

// wantWork checks all that an imported consumer has to deliver.
func (m *move) wantWork(stream, consumer string, seqs ...uint64) {
	m.Helper()
	c := must(m.new.Consumer(m.Context(), stream, consumer))(m)
	m.equal("pending for "+consumer, c.CachedInfo().NumPending, uint64(len(seqs)))
	if len(seqs) > 0 {
		m.equal("deliveries to "+consumer, m.take(c, len(seqs)), seqs)
	}
}

// contents is all that a client can read of a stream, as the server spells it.
type contents struct {
	State    jetstream.StreamState
	Messages []string
}

func (m *move) contents(js jetstream.JetStream, stream string) (c contents) {
	m.Helper()
	c.State = must(js.Stream(m.Context(), stream))(m).CachedInfo().State
	c.State.Consumers = 0
	if c.State.Msgs == 0 {
		c.State.FirstTime, c.State.LastTime = time.Time{}, time.Time{}
	}
	for seq := uint64(1); ; seq++ {
		request := fmt.Appendf(nil, `{"seq":%d,"next_by_subj":">"}`, seq)
		var reply struct{ Message map[string]any }
		m.check(json.Unmarshal(must(js.Conn().Request("$JS.API.STREAM.MSG.GET."+stream, request, harness.Patience))(m).Data, &reply))
		if reply.Message == nil {
			return c
		}
		c.Messages, seq = append(c.Messages, fmt.Sprint(reply.Message)), uint64(reply.Message["seq"].(float64))
	}
}

func (m *move) wantCopies(streams ...string) {
	m.Helper()
	for _, stream := range streams {
		got, want := m.contents(m.new, stream), m.contents(m.old, stream)
		m.equal("state of "+stream, got.State, want.State)
		if !slices.Equal(got.Messages, want.Messages) {
			m.Fatalf("messages of %s:\n got %.3000s\nwant %.3000s", stream, fmt.Sprint(got.Messages), fmt.Sprint(want.Messages))
		}
	}
}

func (m *move) awaitMessages(js jetstream.JetStream, stream string, count uint64) {
	m.Helper()
	harness.Await(m, fmt.Sprint(count, " messages in ", stream), func() error {
		if got := must(js.Stream(m.Context(), stream))(m).CachedInfo().State.Msgs; got != count {
			return fmt.Errorf("it has %d", got)
		}
		return nil
	})
}

func keepsMessagesAndPositions(m *move) {
	t, ctx := m.T, m.Context()
	config := jetstream.StreamConfig{
		Name: "I_LOG", Subjects: []string{"ilog.>"}, FirstSeq: 101, Compression: jetstream.S2Compression, MaxAge: time.Hour,
		Metadata: map[string]string{"team": "a"}, Duplicates: 10 * time.Minute,
	}
	log := m.create(config)
	m.publish(m.old, "ilog.a", 5)
	late := m.consumer(log, jetstream.ConsumerConfig{Durable: "late", DeliverPolicy: jetstream.DeliverNewPolicy})
	must(m.old.PublishMsg(ctx, &nats.Msg{Subject: "ilog.b", Data: []byte{0, 255}, Header: nats.Header{
		"Nats-Msg-Id": {"once"}, "Nats-Expected-Last-Sequence": {"105"}, "Nats-Msg-Deliver-After": {"1h"}, "x": {"1", "2"},
	}}))(t)
	m.publish(m.old, "ilog.a", 3)
	for _, seq := range []uint64{101, 103, 109} {
		m.check(log.DeleteMsg(ctx, seq))
	}
	m.take(late, 1)
	m.take(m.consumer(log, jetstream.ConsumerConfig{Durable: "settled"}), 3, 102, 104, 105)
	m.take(m.consumer(log, jetstream.ConsumerConfig{Durable: "busy", FilterSubject: "ilog.a"}), 3, 102, 105)
	m.take(m.consumer(log, jetstream.ConsumerConfig{Durable: "careless", AckPolicy: jetstream.AckNonePolicy}), 5)
	m.consumer(log, jetstream.ConsumerConfig{Durable: "ahead", DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: 111})
	m.consumer(log, jetstream.ConsumerConfig{Name: "passing", InactiveThreshold: time.Hour})
	m.create(jetstream.StreamConfig{Name: "I_EMPTY"})
	purged := m.create(jetstream.StreamConfig{Name: "I_PURGED"})
	m.publish(m.old, "I_PURGED", 3)
	m.check(purged.Purge(ctx))
	before := m.contents(m.old, "I_LOG")

	succeeds(t, m.command()+" --dry-run", "I_LOG 6 5 absent 0 1", "Nothing was copied")
	fails(t, "stream info I_LOG", "not found")
	succeeds(t, m.command()+" --replicas 3", "I_LOG 6 5 open 6 3", "Imported 3 streams, 6 messages.",
		"consumer passing is not durable", "consumer busy has unacknowledged deliveries")
	m.wantCopies("I_LOG", "I_EMPTY", "I_PURGED")
	m.equal("the original", m.contents(m.old, "I_LOG"), before)
	m.equal("consumers of the original", must(log.Info(ctx))(t).State.Consumers, 6)

	config.Replicas = 3
	must(m.new.CreateStream(ctx, config))(t) // as a client does when it starts
	m.equal("a repeat", *must(m.new.Publish(ctx, "ilog.b", nil, jetstream.WithMsgID("once")))(t), jetstream.PubAck{Stream: "I_LOG", Sequence: 106, Duplicate: true})
	m.publish(m.new, "ilog.a", 2)
	m.wantWork("I_LOG", "late", 106, 107, 108, 110, 111)
	m.wantWork("I_LOG", "settled", 106, 107, 108, 110, 111)
	m.wantWork("I_LOG", "busy", 104, 105, 107, 108, 110, 111)
	m.wantWork("I_LOG", "careless", 108, 110, 111)
	m.wantWork("I_LOG", "ahead", 111)

	succeeds(t, m.command(), "I_LOG: it is already open here")
	for range 3 { // the original falls short of the copy, draws level, and passes it
		m.publish(m.old, "ilog.a", 1)
		if report := fails(t, m.command(), "nothing was copied"); !strings.Contains(report, "the original has taken messages since") {
			t.Errorf("it reported:\n%s", report)
		}
	}
}

func keepsCountersAndLatestValues(m *move) {
	t, ctx := m.T, m.Context()
	add := func(js jetstream.JetStream, amount string) string {
		return must(js.PublishMsg(ctx, &nats.Msg{Subject: "I_COUNT", Header: nats.Header{"Nats-Incr": {amount}}}))(t).Value
	}
	m.create(jetstream.StreamConfig{Name: "I_COUNT", AllowMsgCounter: true})
	add(m.old, "+5")
	add(m.old, "-2")
	values := m.create(jetstream.StreamConfig{Name: "I_VALUES", Subjects: []string{"ivalue.*"}})
	latest := jetstream.ConsumerConfig{Durable: "early", DeliverPolicy: jetstream.DeliverLastPerSubjectPolicy, FilterSubject: "ivalue.*"}
	m.publish(m.old, "ivalue.a", 2)
	m.consumer(values, latest)
	m.publish(m.old, "ivalue.b", 3)
	latest.Durable = "unread"
	m.consumer(values, latest)

	succeeds(t, m.command(), "consumer early gets every message from its position on")
	m.wantCopies("I_COUNT")
	m.equal("the total", add(m.new, "+10"), "13")
	m.wantWork("I_VALUES", "unread", 2, 5)
	m.wantWork("I_VALUES", "early", 2, 3, 4, 5)
}

func bringsNoFinishedWorkBack(m *move) {
	t, ctx := m.T, m.Context()
	queue := m.create(jetstream.StreamConfig{Name: "I_QUEUE", Retention: jetstream.WorkQueuePolicy, MaxMsgs: 6})
	news := m.create(jetstream.StreamConfig{Name: "I_NEWS", Retention: jetstream.InterestPolicy})
	worker := m.consumer(queue, jetstream.ConsumerConfig{Durable: "worker"})
	fast := m.consumer(news, jetstream.ConsumerConfig{Durable: "fast"})
	slow := m.consumer(news, jetstream.ConsumerConfig{Durable: "slow"})
	m.own("KV_moved")
	bucket := must(m.old.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "moved", History: 2}))(t)
	m.publish(m.old, "I_QUEUE", 6)
	m.publish(m.old, "I_NEWS", 4)
	must(bucket.PutString(ctx, "kept", "1"))(t)
	must(bucket.PutString(ctx, "secret", "1"))(t)

	for _, s := range decode[natsimport.Report](t, m.command()+" --keep-closed").Streams {
		m.equal("copy of "+s.Name, s.Copy, proto.ImportState{Stage: proto.CopyClosed, Replicas: 1, Messages: s.Messages, LastSeq: s.Messages})
	}
	fails(t, "pub I_QUEUE early", "no stream")
	fails(t, "consumer add I_NEWS early", "not completely restored")

	m.take(worker, 5, 1, 3, 4)
	m.publish(m.old, "I_QUEUE", 3)
	m.take(fast, 3, 1, 2, 3)
	m.take(slow, 1, 1)
	m.awaitMessages(m.old, "I_NEWS", 3)
	m.check(bucket.Purge(ctx, "secret"))
	must(m.old.UpdateStream(ctx, jetstream.StreamConfig{Name: "I_NEWS", Retention: jetstream.InterestPolicy, Description: "changed"}))(t)

	succeeds(t, m.command(), "Imported 3 streams")
	m.wantCopies("I_QUEUE", "I_NEWS", "KV_moved")
	m.wantWork("I_QUEUE", "worker", 2, 5, 6, 7, 8, 9)
	m.wantWork("I_NEWS", "fast", 4)
	m.wantWork("I_NEWS", "slow", 2, 3, 4)
	succeeds(t, "stream info I_NEWS", "changed")
	bucket = must(m.new.KeyValue(ctx, "moved"))(t)
	must(bucket.Update(ctx, "kept", []byte("2"), 1))(t)
	if _, err := bucket.Get(ctx, "secret"); !errors.Is(err, jetstream.ErrKeyNotFound) {
		t.Errorf("a purged key gave %v", err)
	}
}

func leavesStreamsCopying(m *move) {
	t, ctx := m.T, m.Context()
	m.create(jetstream.StreamConfig{Name: "I_HEAD", Subjects: []string{"ihead.*"}})
	m.publish(m.old, "ihead.a", 3)
	m.create(jetstream.StreamConfig{Name: "I_MIRROR", Mirror: &jetstream.StreamSource{Name: "I_HEAD"}})
	jobs := m.create(jetstream.StreamConfig{Name: "I_JOBS", Retention: jetstream.WorkQueuePolicy, Sources: []*jetstream.StreamSource{
		{Name: "I_HEAD", SubjectTransforms: []jetstream.SubjectTransformConfig{{Source: "ihead.*", Destination: "job.{{wildcard(1)}}"}}},
	}})
	m.take(m.consumer(jobs, jetstream.ConsumerConfig{Durable: "worker"}), 3, 2, 3)
	m.awaitMessages(m.old, "I_MIRROR", 3)
	sealed := m.create(jetstream.StreamConfig{Name: "I_SEALED"}).CachedInfo().Config
	m.publish(m.old, "I_SEALED", 2)
	sealed.Sealed = true
	must(m.old.UpdateStream(ctx, sealed))(t)

	succeeds(t, m.command())
	m.wantCopies("I_HEAD", "I_MIRROR", "I_JOBS", "I_SEALED")
	fails(t, "pub I_SEALED late", "sealed")
	m.publish(m.new, "ihead.b", 1)
	m.awaitMessages(m.new, "I_MIRROR", 4)
	worker := must(m.new.Consumer(ctx, "I_JOBS", "worker"))(t)
	m.equal("jobs", m.take(worker, 2), []uint64{1, 4})
	m.equal("the new job", must(must(m.new.Stream(ctx, "I_JOBS"))(t).GetMsg(ctx, 4))(t).Subject, "job.b")
}

// Whichever side these fall due on, the copy ends up with the fired message alone.
func leavesStreamsExpiringAndFiring(m *move) {
	t, ctx := m.T, m.Context()
	m.create(jetstream.StreamConfig{Name: "I_TIMED", Subjects: []string{"itimed.*"}, AllowMsgTTL: true, AllowMsgSchedules: true})
	must(m.old.Publish(ctx, "itimed.brief", nil, jetstream.WithMsgTTL(2*time.Second)))(t)
	must(m.old.PublishMsg(ctx, &nats.Msg{Subject: "itimed.schedule", Header: nats.Header{
		"Nats-Schedule": {"@at " + time.Now().Add(2*time.Second).Format(time.RFC3339Nano)}, "Nats-Schedule-Target": {"itimed.fired"},
	}}))(t)
	succeeds(t, m.command())
	timed := must(m.new.Stream(ctx, "I_TIMED"))(t)
	harness.Await(t, "the schedule", func() error {
		_, err := timed.GetLastMsgForSubject(ctx, "itimed.fired")
		return err
	})
	m.awaitMessages(m.new, "I_TIMED", 1)
}

func firstNamesWhatCannotCome(m *move) {
	t := m.T
	m.create(jetstream.StreamConfig{Name: "I_FINE"})
	m.create(jetstream.StreamConfig{Name: "I_FAR", Mirror: &jetstream.StreamSource{Name: "X", External: &jetstream.ExternalStream{APIPrefix: "$JS.far.API"}}})
	m.create(jetstream.StreamConfig{Name: "I_TAGGED", Placement: &jetstream.Placement{Tags: []string{"ssd"}}})
	m.create(jetstream.StreamConfig{Name: "I_RIVAL", Subjects: []string{"itaken.a"}})
	m.create(jetstream.StreamConfig{Name: "I_TAKEN"})
	m.publish(m.old, "I_TAKEN", 1)
	succeeds(t, "stream add I_TAKEN --subjects itaken.*")
	m.publish(m.new, "itaken.a", 2)
	odd := m.create(jetstream.StreamConfig{Name: "I_ODD"})
	m.consumer(odd, jetstream.ConsumerConfig{Durable: "odd", Metadata: map[string]string{"flotilla.colour": "red"}})

	report := fails(t, m.command(), "nothing was copied")
	for stream, cause := range map[string]string{
		"I_FAR": "external", "I_TAGGED": "ssd", "I_RIVAL": "overlaps", "I_TAKEN": "never overwrites", "I_ODD": "consumer odd: .*flotilla.colour",
	} {
		if !regexp.MustCompile(stream + " cannot be imported: .*" + cause).MatchString(report) {
			t.Errorf("%s is not refused for %q:\n%s", stream, cause, report)
		}
	}
	fails(t, "stream info I_FINE", "not found")
	fails(t, m.command()+" --stream I_NONE", `no stream "I_NONE"`)
	succeeds(t, m.command()+" --ignore-placement --exclude I_FAR,I_RIVAL,I_TAKEN,I_ODD", "Imported 2 streams")
}

func noticesThatAnOriginalHasGone(m *move) {
	t := m.T
	m.create(jetstream.StreamConfig{Name: "I_AGAIN"})
	m.create(jetstream.StreamConfig{Name: "I_GONE"})
	m.publish(m.old, "I_AGAIN", 2)
	succeeds(t, m.command()+" --keep-closed")
	m.check(errors.Join(m.old.DeleteStream(t.Context(), "I_AGAIN"), m.old.DeleteStream(t.Context(), "I_GONE")))
	m.streams = nil
	m.create(jetstream.StreamConfig{Name: "I_AGAIN"})
	m.publish(m.old, "I_AGAIN", 3)
	fails(t, m.command(), "delete the unfinished copies of I_AGAIN")
	succeeds(t, m.command()+" --yes", `"flotilla stream rm I_GONE" removes it`)
	m.wantCopies("I_AGAIN")
}

func takesSecretsOnlyFromTheEnvironment(m *move) {
	t, server := m.T, m.server
	must(harness.JetStream(t, server.Connect(nats.UserInfo("ann", password))).CreateStream(t.Context(), jetstream.StreamConfig{Name: "I_PRIVATE"}))(t)
	inURL := "nats://ann:" + password + "@" + server.NATSAddr
	for _, c := range []struct{ flags, env, want string }{
		{"--from " + server.URL(), "NATS_USER=ann NATS_PASSWORD=" + password, "I_PRIVATE"},
		{"", "NATS_URL=" + inURL, "I_PRIVATE"},
		{"--from " + server.URL(), "NATS_USER=eve NATS_PASSWORD=" + password, "no streams"},
		{"--from " + server.URL(), "NATS_USER=ann NATS_PASSWORD=x" + password, "Authorization Violation"},
		{"--timeout 1s --from " + server.URL(), "NATS_USER=bob NATS_PASSWORD=" + password, "Permissions Violation"},
		{"--domain far --from " + server.URL(), "", "the domain is wrong"},
		{"--from " + inURL, "", "cannot hold credentials"},
		{"", "NATS_URL=" + inURL + ":x", "malformed"},
		{"", "", "--from or NATS_URL"},
	} {
		_, stdout, stderr := run(t, "import nats --dry-run "+c.flags, strings.Fields(c.env)...)
		if out := stdout + stderr; !strings.Contains(out, c.want) || strings.Contains(out, password) {
			t.Errorf("%q with %q: want %q and no password, got:\n%s", c.flags, c.env, c.want, out)
		}
	}
}

func survivesKills(m *move) {
	t := m.T
	const messages, firstLoad = 40, 4 // after a probe, a plan and a begin
	m.create(jetstream.StreamConfig{Name: "I_LARGE"})
	for i := range messages {
		must(m.old.Publish(t.Context(), "I_LARGE", fmt.Append(make([]byte, 100<<10), i)))(t)
	}

	// The command goes through a proxy, which holds each load until the test has had its turn.
	var requests atomic.Int64
	var target atomic.Pointer[harness.Node]
	target.Store(cluster.Nodes[0])
	held, release := make(chan struct{}), make(chan struct{})
	forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: target.Load().HTTPAddr}) }}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n := requests.Add(1); n == firstLoad+1 || n == firstLoad+3 {
			select {
			case held <- struct{}{}:
				<-release
			case <-release:
			}
		}
		forward.ServeHTTP(w, r)
	}))
	defer proxy.Close()
	defer close(release)
	first := exec.CommandContext(t.Context(), binary, append(strings.Fields(m.command()), "--replicas", "3", "--server", proxy.URL)...)
	m.check(first.Start())
	ended := make(chan error, 1)
	go func() { ended <- first.Wait() }()
	awaitHeld := func() {
		select {
		case <-held:
		case err := <-ended:
			t.Fatalf("the import ended early: %v", err)
		}
	}

	awaitHeld()
	leader := cluster.AwaitLeader("I_LARGE")
	target.Store(cluster.Live(leader)[0])
	leader.Kill()
	defer cluster.Restart()
	release <- struct{}{}
	awaitHeld()
	m.check(first.Process.Kill())
	if <-ended == nil {
		t.Fatal("the import finished in spite of the kill")
	}

	partial := decode[natsimport.Report](t, m.command()+" --dry-run").Streams[0].Copy
	if partial.Stage != proto.CopyClosed || partial.Messages == 0 || partial.Messages == messages {
		t.Fatalf("the kill left %+v", partial)
	}
	succeeds(t, m.command(), "I_LARGE 40 0 open 40 3")
	m.wantCopies("I_LARGE")
}
