package jetstream

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotillamq/flotilla/api/nats/share"
	"github.com/flotillamq/flotilla/proto"
)

func (f *fake) PublishAll(_ context.Context, _ *proto.Assignment, run []proto.Publish, done func(proto.Receipt)) {
	f.published = append(f.published, run...)
	if done != nil {
		done(f.receipt)
	}
}

const commits = "\r\nNats-Batch-Commit: 1"

// batcher is a client of a stream that allows batches.
type batcher struct {
	*fake
	abandoned chan string // "<id> <reason>"
}

func newBatcher(t *testing.T) *batcher {
	b := &batcher{newFake(t), make(chan string, 2*sessionBatches)}
	b.streams[0].Config.AllowAtomic = true
	b.session.batches.abandoned = func(_, id, reason string) { b.abandoned <- id + " " + reason }
	return b
}

func (b *batcher) send(id string, seq int, more, body string) sent {
	b.t.Helper()
	return b.ask("a", fmt.Sprintf("Nats-Batch-Id: %s\r\nNats-Batch-Sequence: %d%s", id, seq, more), body)
}

// stage sends the first messages of a batch.
func (b *batcher) stage(id string, count int, body string) {
	b.t.Helper()
	for seq := 1; seq <= count; seq++ {
		if answer := b.send(id, seq, "", body); answer != (sent{}) {
			b.t.Fatalf("message %d of %s got %q", seq, id, answer)
		}
	}
}

func (b *batcher) wantRefusal(answer sent, number int) {
	b.t.Helper()
	if got := errorIn(b.t, answer); got.Number != number {
		b.t.Errorf("got %s, want error %d", answer.body, number)
	}
}

// wantNothingLeft checks that the stream got nothing, and all room was given back.
func (b *batcher) wantNothingLeft(abandoned ...string) {
	b.t.Helper()
	var got []string
	for len(b.abandoned) > 0 {
		got = append(got, <-b.abandoned)
	}
	if !slices.Equal(got, abandoned) {
		b.t.Errorf("abandoned %q, want %q", got, abandoned)
	}
	if st := &b.session.batches; len(b.published)+len(st.open)+st.bytes != 0 || st.node.pool.Free().Bytes != nodeBatchBytes {
		b.t.Errorf("%d stored, %d open, %d and %d bytes held", len(b.published), len(st.open), st.bytes, nodeBatchBytes-st.node.pool.Free().Bytes)
	}
}

func TestBatchReachesTheStreamOnlyWithItsCommit(t *testing.T) {
	b := newBatcher(t)
	b.receipt.Seq = 9
	// The connection's reader uses its buffer again.
	m := &proto.CoreMessage{Subject: "a", Header: []byte("NATS/1.0\r\nNats-Batch-Id: \"\r\nNats-Batch-Sequence: 1\r\nNats-Msg-Id: m\r\n\r\n"), Body: []byte("1")}
	b.session.Handle(m, b.Route(m.Subject))
	clear(m.Header)
	clear(m.Body)
	b.stage("other", 1, "x")
	if len(b.published) > 0 {
		t.Fatalf("stored %+v", b.published)
	}
	if got := b.send(`"`, 2, commits+"\r\nNats-Required-Api-Level: 2", "2").body; got != `{"stream":"S","seq":9,"batch":"\"","count":2}` {
		t.Errorf("got %s", got)
	}
	if p := b.published; len(p) != 2 || p[0].ID != "m" || string(p[0].Body)+string(p[1].Body) != "12" || strings.Contains(string(p[1].Header), "Level") {
		t.Errorf("stored %+v", p)
	}
	b.published = nil
	b.session.batches.close()
	b.wantNothingLeft("other incomplete")
}

func TestRefusalEndsTheBatch(t *testing.T) {
	for name, c := range map[string]struct {
		staged, seq, size int
		more              string
		number            int
		abandoned         []string
	}{
		"gap":        {2, 4, 0, "", 10176, []string{"id incomplete"}},
		"repeat":     {2, 1, 0, "", 10176, []string{"id incomplete"}},
		"no start":   {0, 2, 0, commits, 10176, nil},
		"too long":   {proto.MaxAtomicMessages, proto.MaxAtomicMessages + 1, 0, commits, 10199, []string{"id large"}},
		"too heavy":  {3, 4, proto.MaxAtomicBytes / 4, "", 10199, []string{"id large"}},
		"bad commit": {1, 2, 0, "\r\nNats-Batch-Commit: yes", 10200, nil},
		"eob":        {1, 2, 0, "\r\nNats-Batch-Commit: eob", 10200, []string{"id unsupported"}},
		"level":      {1, 2, 0, "\r\nNats-Required-Api-Level: 9", 10185, []string{"id unsupported"}},
		"last id":    {1, 2, 0, commits + "\r\nNats-Expected-Last-Msg-Id: m", 10177, nil},
		"bad header": {1, 2, 0, commits + "\r\nNats-Expected-Stream: T", 10060, nil},
	} {
		t.Run(name, func(t *testing.T) {
			b, body := newBatcher(t), strings.Repeat("x", c.size)
			b.stage("id", c.staged, body)
			b.wantRefusal(b.send("id", c.seq, c.more, body), c.number)
			b.wantNothingLeft(c.abandoned...)
		})
	}
}

func TestBatchDoesNotOutliveItsStream(t *testing.T) {
	b := newBatcher(t)
	b.stage("id", 1, "")
	b.streams[0].ID++
	b.wantRefusal(b.send("id", 2, commits, ""), 10176)
}

func TestBatchOfOneIsNoDuplicate(t *testing.T) {
	b := newBatcher(t)
	b.receipt = proto.Receipt{Seq: 1, Duplicate: true}
	b.wantRefusal(b.send("id", 1, commits, ""), 10201)
}

func TestSilentBatchIsAbandoned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBatcher(t)
		for seq := 1; seq <= 3; seq++ {
			if answer := b.send("id", seq, "", "x"); answer != (sent{}) {
				t.Fatalf("message %d got %q", seq, answer)
			}
			time.Sleep(batchSilence - time.Millisecond)
		}
		time.Sleep(time.Millisecond)
		synctest.Wait()
		b.wantRefusal(b.send("id", 4, commits, ""), 10176)
		b.wantNothingLeft("id timeout")
	})
}

func TestStagingIsBounded(t *testing.T) {
	for name, c := range map[string]struct{ fit, size, nodeRoom int }{
		"batches":       {sessionBatches, 0, nodeBatchBytes},
		"session bytes": {7, sessionBatchBytes / 8, nodeBatchBytes},
		"node bytes":    {2, 1 << 20, 3 << 20},
	} {
		t.Run(name, func(t *testing.T) {
			b, body := newBatcher(t), strings.Repeat("x", c.size)
			b.session.batches.node.pool = share.NewPool(share.Amount{Bytes: c.nodeRoom})
			for i := range c.fit {
				b.stage(strconv.Itoa(i), 1, body)
			}
			b.wantRefusal(b.send("late", 1, "", body), 10210)
			b.wantRefusal(b.send("0", 2, commits, ""), 0)
			b.stage("late", 1, body)
		})
	}
}
