package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/internal/load"
	"github.com/flotillamq/flotilla/tests/harness"
)

// flooder publishes to one stream and never waits for an answer. Each message
// has a mark that no other has, at the start of its body and in its reply subject.
type flooder struct {
	conn    *nats.Conn
	ledger  *ledger
	inbox   string
	payload []byte
	marks   uint64 // its first, less one

	sent     uint64
	unheard  int
	answered atomic.Uint64
}

func newFlooder(t *trial, n *harness.Node, l *ledger, index int) *flooder {
	p := &flooder{conn: n.Connect(), ledger: l, inbox: nats.NewInbox() + ".", payload: bytes.Clone(load.Payload(messageSize)), marks: uint64(index) << 40}
	answers, err := p.conn.Subscribe(p.inbox+"*", func(m *nats.Msg) {
		mark, _ := strconv.ParseUint(strings.TrimPrefix(m.Subject, p.inbox), 10, 64) // zero would fail the audit
		l.record(mark, m.Data)
		p.answered.Add(1)
	})
	t.Must(err, "subscribe")
	t.Must(answers.SetPendingLimits(-1, -1), "lift the client's limits")
	return p
}

func (p *flooder) publish() error {
	p.sent++
	mark := p.marks + p.sent
	binary.BigEndian.PutUint64(p.payload, mark)
	return p.conn.PublishRequest(p.ledger.stream, p.inbox+strconv.FormatUint(mark, 10), p.payload)
}

func (p *flooder) publishToNobody() error {
	p.unheard++
	return p.conn.Publish("nobody", p.payload)
}

// ledger is what one stream has told its publishers.
type ledger struct {
	stream string

	mu            sync.Mutex
	marks         []uint64 // by sequence; zero where none was acknowledged
	acked, failed int
	reused        int // acknowledgements of a sequence that another message had
	firstFailure  string
}

func (l *ledger) record(mark uint64, answer []byte) {
	var ack jetstream.PubAck
	err := json.Unmarshal(answer, &ack)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil || ack.Sequence == 0 {
		if l.failed++; l.failed == 1 {
			l.firstFailure = string(answer)
		}
		return
	}
	for uint64(len(l.marks)) <= ack.Sequence {
		l.marks = append(l.marks, 0)
	}
	if l.marks[ack.Sequence] != 0 {
		l.reused++
	}
	l.marks[ack.Sequence] = mark
	l.acked++
}

// audit fails the run unless every acknowledgement has a sequence of its own in
// the stream, each retained message is the one acknowledged, and the replicas agree.
func (l *ledger) audit(t *trial, n *harness.Node) {
	if l.failed > 0 {
		t.Logf("%s failed %d publishes, the first with %q", l.stream, l.failed, l.firstFailure)
	}
	js := n.JetStream()
	defer js.Conn().Close()
	stream, err := js.Stream(t.Ctx, l.stream)
	t.Must(err, "get stream info")
	state := stream.CachedInfo().State
	if last := int(state.LastSeq); l.acked == 0 || l.reused > 0 || last < len(l.marks)-1 || last > l.acked+l.failed {
		t.Fatalf("%s ends at %d, after %d failures and %d acknowledgements up to %d, of which %d reused a sequence",
			l.stream, last, l.failed, l.acked, len(l.marks)-1, l.reused)
	}
	t.Must(l.compare(t, stream, state), "read back "+l.stream)
	if v := n.Verify(l.stream); !v.Consistent || len(v.Replicas) != replicas {
		t.Fatalf("the replicas of %s differ: %+v", l.stream, v)
	}
}

func (l *ledger) compare(t *trial, stream jetstream.Stream, state jetstream.StreamState) error {
	consumer, err := stream.CreateConsumer(t.Ctx, jetstream.ConsumerConfig{AckPolicy: jetstream.AckNonePolicy})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	for seq := state.FirstSeq; seq < uint64(len(l.marks)); seq++ {
		m, err := messages.Next(jetstream.NextMaxWait(harness.Patience))
		if err != nil {
			return err
		}
		if mark := binary.BigEndian.Uint64(m.Data()); l.marks[seq] != 0 && mark != l.marks[seq] {
			return fmt.Errorf("message %d has the mark %d, but was acknowledged to %d", seq, mark, l.marks[seq])
		}
	}
	return nil
}
