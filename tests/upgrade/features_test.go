package upgrade

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

var farFuture = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

// featureSet names the streams that hold timers, letters, counters and copies.
type featureSet struct{ Jobs, Dead, Mirror, Counts, Sums string }

func (s featureSet) has(stream string) bool {
	return slices.Contains([]string{s.Jobs, s.Dead, s.Mirror, s.Counts, s.Sums}, stream)
}

// fillFeatures pads each stream's last message by that much, which may earn it a checkpoint.
func (f *filler) fillFeatures(prefix string, padding int) {
	set := featureSet{prefix + "_JOBS", prefix + "_DEAD", prefix + "_MIRROR", prefix + "_COUNTS", prefix + "_SUMS"}
	f.features = append(f.features, set)
	f.create(jetstream.StreamConfig{Name: set.Dead, Subjects: []string{set.Dead + ".>"}, MaxMsgs: 1, Discard: jetstream.DiscardNew})
	f.create(jetstream.StreamConfig{Name: set.Mirror, Mirror: &jetstream.StreamSource{Name: set.Jobs}, AllowMsgTTL: true})
	f.create(jetstream.StreamConfig{Name: set.Counts, AllowMsgCounter: true})
	f.create(jetstream.StreamConfig{Name: set.Sums, AllowMsgCounter: true, Sources: []*jetstream.StreamSource{{Name: set.Counts}}})
	jobs := f.create(jetstream.StreamConfig{
		Name: set.Jobs, Subjects: []string{set.Jobs + ".>"}, FirstSeq: 11, Compression: jetstream.S2Compression,
		AllowMsgTTL: true, AllowRollup: true, AllowMsgSchedules: true, AllowAtomicPublish: true, SubjectDeleteMarkerTTL: forever,
		SubjectTransform: &jetstream.SubjectTransformConfig{Source: set.Jobs + ".old.*", Destination: set.Jobs + ".$1"},
		RePublish:        &jetstream.RePublish{Source: set.Jobs + ".>", Destination: "republished.>"},
	})
	f.addTimers(set.Jobs)
	f.addIdleConsumers(jobs)
	f.strandALetter(jobs, set, padding)
	send(f.t, f.js, set.Counts, "", "Nats-Incr", "40", "Padding", strings.Repeat(".", padding))
	awaitLast(f.t, f.js, set.Sums, `{"val":"40"}`)
	send(f.t, f.js, set.Jobs+".last", strings.Repeat(".", padding))
	awaitLast(f.t, f.js, set.Mirror, strings.Repeat(".", padding))
}

func (f *filler) create(config jetstream.StreamConfig) jetstream.Stream {
	config.Replicas = f.replicas
	stream, err := f.js.CreateStream(f.t.Context(), config)
	must(f.t, err)
	return stream
}

func (f *filler) addTimers(jobs string) {
	send(f.t, f.js, jobs+".job.delayed", "delayed", "Nats-Msg-Deliver-After", (forever / 100 * 49).String()) // within the 100 years allowed
	send(f.t, f.js, jobs+".old.lasting", "lasting", "Nats-TTL", forever.String())
	send(f.t, f.js, jobs+".immortal", "immortal", "Nats-TTL", "never")
	send(f.t, f.js, jobs+".schedule", "scheduled", "Nats-Schedule", "@at "+farFuture.Format(time.RFC3339), "Nats-Schedule-Target", jobs+".fired")
}

func (f *filler) addIdleConsumers(stream jetstream.Stream) {
	f.consumer(stream, jetstream.ConsumerConfig{
		Durable: "paused", PauseUntil: &farFuture, HeadersOnly: true, SampleFrequency: "50%", ReplayPolicy: jetstream.ReplayOriginalPolicy,
		PriorityPolicy: jetstream.PriorityPolicyPinned, PriorityGroups: []string{"g"},
	})
	_, err := stream.CreatePushConsumer(f.t.Context(), jetstream.ConsumerConfig{
		Durable: "pushed", DeliverSubject: "nobody", DeliverGroup: "q", FlowControl: true, IdleHeartbeat: time.Minute, RateLimit: 1 << 20,
	})
	must(f.t, err)
}

// strandALetter has four jobs share a key. The first fills the dead-letter stream, so
// the second stays in the outbox. The third is out, and the fourth waits behind it.
func (f *filler) strandALetter(stream jetstream.Stream, set featureSet, padding int) {
	worker := f.consumer(stream, jetstream.ConsumerConfig{
		Durable: "worker", FilterSubject: set.Jobs + ".job.*", Metadata: map[string]string{"flotilla.order_by": "subject", "flotilla.dead_letter": set.Dead},
	})
	bodies := []string{"arrived" + strings.Repeat(".", padding), "stranded", "out", "in line"}
	for _, body := range bodies {
		send(f.t, f.js, set.Jobs+".job.key", body)
	}
	for range 2 {
		_, err := f.js.Conn().Request(drive.Fetch(f.t, worker, 1)[0].Reply(), []byte("+TERM"), harness.Patience)
		must(f.t, err)
		awaitLast(f.t, f.js, set.Dead, bodies[0])
	}
	out := drive.Fetch(f.t, worker, 1)[0]
	f.held = append(f.held, heldDelivery{out.Reply(), drive.Metadata(f.t, out)})
	wantNothing(f.t, worker)
	awaitUnacknowledged(f.t, worker, 2)
}

// wantFeaturesGoOn follows the acknowledgement of the held deliveries.
func wantFeaturesGoOn(t *testing.T, js jetstream.JetStream, set featureSet) {
	t.Helper()
	worker, err := js.Consumer(t.Context(), set.Jobs, "worker")
	must(t, err)
	next := drive.Fetch(t, worker, 1)[0]
	if drive.Confirm(t, next); string(next.Data()) != "in line" {
		t.Fatalf("the next job of %s is %q", set.Jobs, next.Data())
	}
	wantNothing(t, worker)

	dead, err := js.Stream(t.Context(), set.Dead)
	must(t, err)
	must(t, dead.Purge(t.Context()))
	awaitLast(t, js, set.Dead, "stranded")
	awaitUnacknowledged(t, worker, 0)

	send(t, js, set.Counts, "", "Nats-Incr", "2")
	awaitLast(t, js, set.Sums, `{"val":"42"}`)
	send(t, js, set.Jobs+".later", "later")
	awaitLast(t, js, set.Mirror, "later")
}

// send takes the names and values of headers in turn.
func send(t *testing.T, js jetstream.JetStream, subject, body string, header ...string) {
	t.Helper()
	message := nats.NewMsg(subject)
	message.Data = []byte(body)
	for field := range slices.Chunk(header, 2) {
		message.Header.Set(field[0], field[1])
	}
	_, err := js.PublishMsg(t.Context(), message)
	must(t, err)
}

func awaitLast(t *testing.T, js jetstream.JetStream, name, body string) {
	t.Helper()
	stream, err := js.Stream(t.Context(), name)
	must(t, err)
	harness.Await(t, "the last message of "+name, func() error {
		last, err := stream.GetLastMsgForSubject(t.Context(), ">")
		if err == nil && string(last.Data) != body {
			err = fmt.Errorf("it is %.40q, want %.40q", last.Data, body)
		}
		return err
	})
}

func awaitUnacknowledged(t *testing.T, consumer jetstream.Consumer, want int) {
	t.Helper()
	harness.Await(t, "the dead letters to leave", func() error {
		info, err := consumer.Info(t.Context())
		if err == nil && info.NumAckPending != want {
			err = fmt.Errorf("%d messages are unacknowledged, want %d", info.NumAckPending, want)
		}
		return err
	})
}

func wantNothing(t *testing.T, consumer jetstream.Consumer) {
	t.Helper()
	batch, err := consumer.FetchNoWait(1)
	must(t, err)
	if message, delivered := <-batch.Messages(); delivered {
		t.Fatalf("%q was delivered", message.Data())
	}
	must(t, batch.Error())
}
