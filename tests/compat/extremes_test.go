package compat

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// These values pass every check of syntax, and travel as far as a stream's log.

func TestBytesThatAreNotUTF8(t *testing.T) {
	onlyFlotilla(t)
	const odd = "\xff\xfe"
	a := withStream(t, jetstream.StreamConfig{AllowDirect: true})
	conn := a.worker.Conn()
	c := a.consumer(jetstream.ConsumerConfig{Durable: "c"})
	_, err := a.tryPublish(odd, jetstream.WithMsgID(odd))
	check(t, err)
	_, err = a.tryPublish("a", jetstream.WithExpectLastMsgID("other"))
	wantAPIError(t, err, 400, 10070)

	ask(t, conn, "$JS.ACK."+a.name+"."+odd+".1.1.1.1.0", "").wantStatus("503")
	ask(t, conn, c.nextSubject()+odd, "").wantStatus("503")
	ask(t, conn, "$JS.API.DIRECT.GET."+a.name+"."+a.subject(odd), "").wantBody(odd)
	wantAPIError(t, a.call("CONSUMER.INFO."+a.name+"."+odd, ""), 404, 10014)
	wantAPIError(t, a.call("CONSUMER.CREATE."+a.name+"."+odd, fmt.Sprintf(`{"stream_name":%q,"config":{}}`, a.name)), 500, 10012)
	wantAPIError(t, a.call("STREAM.CREATE."+odd, "{}"), 500, 10052)
	check(t, a.call("STREAM.INFO."+a.name, `{"subjects_filter":">"}`))
	equal(t, "subject", c.fetch(1)[0].Subject(), a.subject(odd))
}

func TestLargestNumbers(t *testing.T) {
	onlyFlotilla(t)
	const most, forever = math.MaxInt64, time.Duration(math.MaxInt64)
	a := withStream(t, jetstream.StreamConfig{MaxAge: forever, Duplicates: forever, MaxMsgs: most, MaxBytes: most, MaxMsgsPerSubject: most})
	for range 2 {
		_, err := a.tryPublish("a", jetstream.WithMsgID("id"))
		check(t, err)
	}
	offset := fmt.Sprintf(`{"offset":%d`, most)
	check(t, a.call("STREAM.LIST", offset+"}"))
	check(t, a.call("STREAM.INFO."+a.name, offset+`,"subjects_filter":">"}`))
	check(t, a.stream.Purge(t.Context(), jetstream.WithPurgeKeep(math.MaxUint64)))
	_, err := a.stream.GetMsg(t.Context(), math.MaxUint64, jetstream.WithGetMsgSubject(">"))
	wantError(t, err, jetstream.ErrMsgNotFound)

	c := a.consumer(jetstream.ConsumerConfig{Name: "c", AckWait: forever, InactiveThreshold: forever, MaxDeliver: most, MaxAckPending: most})
	check(t, a.call("CONSUMER.LIST."+a.name, offset+"}"))
	waiting := c.pull(fmt.Sprintf(`{"batch":%d,"max_bytes":%[1]d,"expires":%[1]d,"idle_heartbeat":%d}`, most, most/2))
	m := waiting.wantBody("a")
	ask(t, a.worker.Conn(), m.Reply, fmt.Sprintf(`-NAK {"delay":%d}`, most)).wantBody("")
	ask(t, a.worker.Conn(), fmt.Sprintf("$JS.ACK.%s.c.1.%d.1.1.0", a.name, uint64(math.MaxUint64)), "").wantBody("")
	c.wantNothing(moment)
	a.publish("b")
	waiting.wantBody("b")
	a.wantStored(1, 2)

	distant := time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	a.consumer(jetstream.ConsumerConfig{Durable: "time", DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &distant}).wantNothing(moment)
	a.consumer(jetstream.ConsumerConfig{Durable: "seq", DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: math.MaxUint64}).wantNothing(moment)
}
