package state_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
	"github.com/flotillamq/flotilla/store"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

const (
	epoch    = int64(1_700_000_000 * time.Second) // when every test's stream begins
	storeDir = "stream"
)

// failer is what *testing.T and *rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func equal[T any](t failer, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %s\nwant %s", what, show(got), show(want))
	}
}

// show follows pointers, where fmt gives addresses.
func show(v any) string {
	if text, err := json.Marshal(v); err == nil && string(text) != "{}" {
		return string(text)
	}
	return fmt.Sprintf("%+v", v)
}

func list[T comparable](t failer, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func wantCode(t failer, got *proto.Error, want proto.Code) {
	t.Helper()
	if proto.CodeOf(got.Err()) != want {
		t.Fatalf("got error %#v, want code %q", got, want)
	}
}

// replica is a machine on a real store.
type replica struct {
	*state.Machine
	t     failer
	fs    *faultfs.FS
	store *store.Store
}

func newReplica(t failer, segmentBytes int64) *replica {
	r := &replica{t: t, fs: faultfs.New(1)}
	var err error
	r.store, err = store.Create(store.Options{FS: r.fs, Dir: storeDir, SegmentBytes: segmentBytes})
	check(t, err)
	r.Machine, err = state.Load(r.store, nil)
	check(t, err)
	return r
}

// try applies an entry as it would come out of the log.
func (r *replica) try(e *proto.Entry) (state.Outcome, error) {
	var logged proto.Entry
	check(r.t, proto.Unpack(proto.Pack(nil, e), &logged))
	return r.Apply(&logged)
}

func (r *replica) mustApply(e *proto.Entry) state.Outcome {
	r.t.Helper()
	outcome, err := r.try(e)
	check(r.t, err)
	return outcome
}

// beginCheckpoint returns the part of a checkpoint that later entries may overtake.
func (r *replica) beginCheckpoint(index uint64) (finish func()) {
	checkpoint, saved := r.store.BeginCheckpoint(store.Position{Index: index}), r.Save()
	return func() {
		check(r.t, checkpoint.Write(saved.Encode()))
		checkpoint.Finish()
	}
}

// crash cuts the power, loads the last checkpoint and returns its index.
func (r *replica) crash(segmentBytes int64) (index uint64) {
	r.fs = r.fs.PowerCut()
	check(r.t, r.store.Close())
	messages, at, saved, err := store.Open(store.Options{FS: r.fs, Dir: storeDir, SegmentBytes: segmentBytes})
	check(r.t, err)
	r.store = messages
	r.Machine, err = state.Load(messages, saved)
	check(r.t, err)
	return at.Index
}

// cutDuring has the next crash find the disk as it was that many writes into work.
func (r *replica) cutDuring(writes int, work func()) {
	fs := r.fs
	fs.SetHook(func(faultfs.Op) error {
		if writes--; writes == -1 {
			r.fs = fs.PowerCut()
		}
		return nil
	})
	work()
	fs.SetHook(nil)
}

func (r *replica) restart() {
	r.beginCheckpoint(1)()
	r.crash(0)
}

func (r *replica) digest() string {
	digest, err := r.Digest()
	check(r.t, err)
	return digest
}

// plan takes up to most deliveries from a cursor, and changes nothing.
func (r *replica) plan(consumer string, most int) (deliveries []proto.Delivery, plan proto.Deliver) {
	cursor := r.Cursor(consumer)
	for range most {
		d, ok, err := cursor.Peek()
		if check(r.t, err); !ok {
			break
		}
		cursor.Take(&d)
		deliveries = append(deliveries, d)
	}
	return deliveries, cursor.Plan()
}

// stream drives a replica as its leader, its gateway and the meta group would.
type stream struct {
	*replica
	assignment proto.Assignment
	clock      int64
	batches    uint64
	outcome    state.Outcome // of the last entry
	log        []proto.Entry
}

func newStream(t testing.TB, config proto.StreamConfig) *stream {
	config.Name, config.Replicas, config.Retention = "S", 1, cmp.Or(config.Retention, proto.RetainLimits)
	s := &stream{replica: newReplica(t, 0), clock: epoch}
	t.Cleanup(func() { s.store.Close() })
	s.assignment = proto.Assignment{Config: config, Revision: 1, Consumers: map[string]*proto.ConsumerAssignment{}}
	s.catchUp()
	return s
}

func (s *stream) commit(e proto.Entry) state.Outcome {
	s.t.Helper()
	e.Version, e.Time = s.Version(), s.clock
	s.outcome, s.log = s.mustApply(&e), append(s.log, e)
	return s.outcome
}

// pass commits an empty entry that much later.
func (s *stream) pass(d time.Duration) {
	s.t.Helper()
	s.clock += int64(d)
	s.commit(proto.Entry{})
}

func (s *stream) catchUp() { s.commit(proto.Entry{Define: s.Changes(&s.assignment)}) }

func (s *stream) update(change func(*proto.StreamConfig)) {
	change(&s.assignment.Config)
	check(s.t, s.assignment.Config.Validate())
	s.assignment.Revision++
	s.catchUp()
}

// assign and unassign change the assignment alone, until the next catchUp.
func (s *stream) assign(c proto.ConsumerConfig) {
	s.assignment.Revision++
	c.Durable = true
	a := &proto.ConsumerAssignment{ID: s.assignment.Revision, Revision: s.assignment.Revision, Config: filled(c), Created: s.clock}
	if old := s.assignment.Consumers[c.Name]; old != nil {
		a.ID, a.Created = old.ID, old.Created
	}
	s.assignment.Consumers = maps.Clone(s.assignment.Consumers)
	s.assignment.Consumers[c.Name] = a
}

func (s *stream) unassign(name string) {
	s.assignment.Revision++
	delete(s.assignment.Consumers, name)
}

func (s *stream) durable(c proto.ConsumerConfig) {
	s.assign(c)
	s.catchUp()
}

func (s *stream) dropDurable(name string) {
	s.unassign(name)
	s.catchUp()
}

func (s *stream) ephemeral(c proto.ConsumerConfig) *proto.BatchResult {
	return s.command(proto.Command{PutEphemeral: &proto.PutConsumer{Config: filled(c)}})
}

func filled(c proto.ConsumerConfig) proto.ConsumerConfig {
	c.Start, c.Ack = cmp.Or(c.Start, proto.StartAll), cmp.Or(c.Ack, proto.AckExplicit)
	return c
}

func filtered(name string, patterns ...string) proto.ConsumerConfig {
	return proto.ConsumerConfig{Name: name, Filters: patterns}
}

// numbered makes b the gateway's next batch.
func (s *stream) numbered(b proto.Batch) []proto.Batch {
	s.batches++
	b.Session, b.Number, b.Confirmed = "gateway", s.batches, s.batches-1
	return []proto.Batch{b}
}

func (s *stream) write(b proto.Batch) *proto.BatchResult {
	s.t.Helper()
	result := s.commit(proto.Entry{Batches: s.numbered(b)}).Results[0]
	check(s.t, result.Refusal.Err())
	return result.Batch
}

func (s *stream) command(c proto.Command) *proto.BatchResult {
	return s.write(proto.Batch{Command: &c})
}

func (s *stream) remove(seq uint64) {
	s.t.Helper()
	wantCode(s.t, s.tryRemove(seq), "")
}

func (s *stream) tryRemove(seq uint64) *proto.Error {
	return s.command(proto.Command{Remove: &proto.Remove{Seq: seq}}).Err
}

func (s *stream) purge(p proto.Purge) *proto.BatchResult { return s.command(proto.Command{Purge: &p}) }

func on(subject string) proto.Publish { return proto.Publish{Message: proto.Message{Subject: subject}} }

func withBody(subject, body string) proto.Publish {
	return proto.Publish{Message: proto.Message{Subject: subject, Body: []byte(body)}}
}

func withID(id string) proto.Publish {
	return proto.Publish{Message: proto.Message{Subject: "a", ID: id}}
}

func coloured(colour string) []byte { return []byte("NATS/1.0\r\nColour: " + colour + "\r\n\r\n") }

func colourOf(header []byte) string {
	_, colour, _ := strings.Cut(string(header), "Colour: ")
	return strings.TrimSpace(colour)
}

func run(publishes ...proto.Publish) (encoded []byte) {
	for _, p := range publishes {
		encoded = p.AppendTo(encoded)
	}
	return encoded
}

func (s *stream) send(p proto.Publish) proto.Receipt {
	s.t.Helper()
	return s.write(proto.Batch{Publishes: run(p)}).Receipts[0]
}

// publish stores an empty message under each subject, in one batch.
func (s *stream) publish(subjects ...string) {
	s.t.Helper()
	var publishes []proto.Publish
	for _, subject := range subjects {
		publishes = append(publishes, on(subject))
	}
	s.sendAll(publishes...)
}

// sendAll stores the publishes, in one batch.
func (s *stream) sendAll(publishes ...proto.Publish) {
	s.t.Helper()
	for _, receipt := range s.write(proto.Batch{Publishes: run(publishes...)}).Receipts {
		check(s.t, receipt.Err.Err())
	}
}

// pull plans up to most deliveries, and commits them in the very next entry.
func (s *stream) pull(consumer string, most int) []proto.Delivery {
	s.t.Helper()
	deliveries, plan := s.plan(consumer, most)
	if len(plan.Seqs) > 0 {
		s.commit(proto.Entry{Deliveries: []proto.Deliver{plan}})
	}
	return deliveries
}

// wantPull takes all that the consumer has to give.
func (s *stream) wantPull(consumer string, want ...uint64) {
	s.t.Helper()
	list(s.t, "deliveries to "+consumer, seqsOf(s.pull(consumer, len(want)+10)), want...)
}

func seqsOf(deliveries []proto.Delivery) (seqs []uint64) {
	for _, d := range deliveries {
		seqs = append(seqs, d.Seq)
	}
	return seqs
}

// mail returns the first page of the outbox.
func (r *replica) mail() *proto.Mail {
	mail, err := r.Mail(1)
	check(r.t, err)
	return mail
}

func (s *stream) judge(consumer string, kind proto.AckKind, seqs ...uint64) {
	var acks []proto.Ack
	for _, seq := range seqs {
		acks = append(acks, proto.Ack{Consumer: consumer, Seq: seq, Kind: kind})
	}
	s.write(proto.Batch{Acks: acks})
}

func (s *stream) ack(consumer string, seqs ...uint64) { s.judge(consumer, proto.Acknowledge, seqs...) }

func (s *stream) nakAfter(consumer string, seq uint64, delay time.Duration) {
	s.write(proto.Batch{Acks: []proto.Ack{{Consumer: consumer, Seq: seq, Kind: proto.Nak, Delay: int64(delay)}}})
}

func (s *stream) state() proto.StreamState { return s.Info(proto.InfoOptions{}).State }

func (s *stream) wantMessages(want ...uint64) {
	s.t.Helper()
	var got []uint64
	for ref := range s.store.Scan(0, nil) {
		got = append(got, ref.Seq)
	}
	list(s.t, "messages", got, want...)
}

func (s *stream) wantCounts(consumer string, undelivered uint64, unacknowledged int) {
	s.t.Helper()
	info := s.ConsumerInfo(consumer)
	equal(s.t, "undelivered", info.Pending, undelivered)
	equal(s.t, "unacknowledged", info.AckPending, unacknowledged)
}

func (s *stream) wantFloor(consumer string, consumerSeq, streamSeq uint64) {
	s.t.Helper()
	floor := s.ConsumerInfo(consumer).AckFloor
	list(s.t, "ack floor", []uint64{floor.Consumer, floor.Stream}, consumerSeq, streamSeq)
}

func (s *stream) wantDueIn(want time.Duration) {
	s.t.Helper()
	due, ok := s.NextDue()
	if got := time.Duration(due - s.clock); !ok || got != want {
		s.t.Fatalf("next due in %v (%t), want %v", got, ok, want)
	}
}

func (s *stream) wantNothingDue() {
	s.t.Helper()
	if due, ok := s.NextDue(); ok {
		s.t.Fatalf("something is due in %v", time.Duration(due-s.clock))
	}
}
