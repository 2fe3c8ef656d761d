package compat

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/harness"
)

// readDirect gives each message of a direct get as "<previous>-<sequence>+<pending>",
// and then its status. In body, "%" stands for the stream's name.
func (a *app) readDirect(body string) string {
	a.t.Helper()
	in := ask(a.t, a.worker.Conn(), "$JS.API.DIRECT.GET."+a.name, strings.ReplaceAll(body, "%", a.name))
	for got := ""; ; {
		h := in.next().Header
		place := fmt.Sprintf("%s-%s+%s", h.Get("Nats-Last-Sequence"), h.Get("Nats-Sequence"), h.Get("Nats-Num-Pending"))
		switch h.Get("Status") {
		case "":
			got += place + " "
		case "204":
			return strings.TrimSpace(got + "EOB " + place + " " + h.Get("Nats-UpTo-Sequence"))
		default:
			return got + h.Get("Status") + " " + h.Get("Description")
		}
	}
}

// timeOf is when a message was stored, in JSON.
func (a *app) timeOf(seq uint64, later time.Duration) string {
	a.t.Helper()
	m, err := a.stream.GetMsg(a.t.Context(), seq)
	check(a.t, err)
	return strconv.Quote(m.Time.Add(later).Format(time.RFC3339Nano))
}

// directStream has one replica, since those of nats-server may answer from behind.
func directStream(t *testing.T) *app {
	return withStream(t, jetstream.StreamConfig{AllowDirect: true, Replicas: 1})
}

func TestDirectGetOfMany(t *testing.T) {
	a := directStream(t)
	a.publish("a", "b", "gone", "a", "c", "b")
	check(t, a.stream.DeleteMsg(t.Context(), 3))
	size := len(a.subject("a")) + 1
	for body, want := range map[string]string{
		`{"seq":1,"batch":3}`:                                     "0-1+4 1-2+3 2-4+2 EOB 4-+2",
		`{"seq":3,"batch":9}`:                                     "0-4+2 4-5+1 5-6+0 EOB 6-+0",
		`{"seq":7,"batch":9}`:                                     "404 Message Not Found",
		`{"next_by_subj":"%.b","batch":9}`:                        "0-2+1 2-6+0 EOB 6-+0",
		fmt.Sprintf(`{"seq":1,"batch":9,"max_bytes":%d}`, size+1): "0-1+4 1-2+3 EOB 2-+3",
		`{"start_time":` + a.timeOf(5, 0) + `,"batch":9}`:         "0-5+1 5-6+0 EOB 6-+0",
		`{"start_time":"1960-01-01T00:00:00Z","batch":1}`:         "0-1+4 EOB 1-+4",

		`{"multi_last":["%.>"]}`:                                     "0-4+2 4-5+1 5-6+0 EOB 6-+0 6",
		`{"multi_last":["%.a","%.b","%.none"],"batch":1}`:            "0-4+1 EOB 4-+1 6",
		`{"multi_last":["%.>"],"seq":5}`:                             "0-5+1 5-6+0 EOB 6-+0 6",
		`{"multi_last":["%.>"],"seq":7}`:                             "EOB 0-+0 6",
		`{"multi_last":["%.>"],"up_to_seq":4}`:                       "0-2+1 2-4+0 EOB 4-+0 4",
		`{"multi_last":["%.>"],"up_to_time":` + a.timeOf(5, 0) + `}`: "0-2+1 2-4+0 EOB 4-+0 4",
		`{"multi_last":["%.>"],"up_to_time":` + a.timeOf(1, 0) + `}`: "404 No Results",
		`{"multi_last":["%.none"]}`:                                  "404 No Results",
	} {
		if got := a.readDirect(body); got != want {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
}

func TestDirectGetAtItsBounds(t *testing.T) {
	a := directStream(t)
	const count = proto.MaxScanSubjects + 1
	for i := range count {
		_, err := a.producer.PublishAsync(a.subject(strconv.Itoa(i)), make([]byte, 5<<10)) // more than a page in all
		check(t, err)
	}
	harness.Await(t, "the answers", func() error { return differ(a.producer.PublishAsyncPending(), 0) })
	equal(t, "too many subjects", a.readDirect(`{"multi_last":["%.>"]}`), "413 Too Many Results")

	check(t, a.stream.DeleteMsg(t.Context(), count))
	var want string
	for seq := 1; seq < count; seq++ {
		want += fmt.Sprintf("%d-%d+%d ", seq-1, seq, count-1-seq)
	}
	equal(t, "the batch", a.readDirect(`{"seq":1,"batch":2000}`), want+"EOB 1024-+0")
	equal(t, "the last of each", a.readDirect(`{"multi_last":["%.>"]}`), want+"EOB 1024-+0 1025")
}

func TestGetByTime(t *testing.T) {
	a := directStream(t)
	a.publish("a", "b", "c")
	for body, want := range map[string]string{
		`{"start_time":` + a.timeOf(1, 1) + `}`:                                         "b",
		`{"start_time":` + a.timeOf(2, 0) + `,"no_hdr":true}`:                           "b",
		`{"start_time":` + a.timeOf(1, 0) + `,"next_by_subj":"` + a.subject("c") + `"}`: "c",
	} {
		m := ask(t, a.worker.Conn(), "$JS.API.DIRECT.GET."+a.name, body).wantBody(want)
		equal(t, "has a header", len(m.Header) > 0, !strings.Contains(body, "no_hdr"))
		var answer struct{ Message struct{ Data []byte } }
		check(t, json.Unmarshal(ask(t, a.worker.Conn(), "$JS.API.STREAM.MSG.GET."+a.name, body).next().Data, &answer))
		equal(t, body, string(answer.Message.Data), want)
	}
	wantAPIError(t, a.call("STREAM.MSG.GET."+a.name, `{"start_time":`+a.timeOf(3, 1)+`}`), 404, 10037)
	wantAPIError(t, a.call("STREAM.MSG.GET."+a.name, `{"seq":1,"batch":2}`), 400, 10003)
}
