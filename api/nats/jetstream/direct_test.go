package jetstream

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// Scan finds nothing.
func (f *fake) Scan(context.Context, string, proto.Scan) (*proto.Run, error) {
	return new(proto.Run), f.err
}

// pager has five messages of 100 bytes, and gives them two at a time.
type pager struct {
	*fake
	scans    []proto.Scan
	failFrom uint64
}

func newPager(t *testing.T) *pager {
	p := &pager{fake: newFake(t)}
	p.session.tenant = p
	return p
}

func (p *pager) Scan(_ context.Context, _ string, scan proto.Scan) (*proto.Run, error) {
	if p.scans = append(p.scans, scan); p.failFrom > 0 && scan.From >= p.failFrom {
		return nil, proto.Errorf(proto.CodeUnavailable, "no quorum")
	}
	run := new(proto.Run)
	if scan.LastPerSubject {
		run.UpTo = 5
	}
	for seq := max(scan.From, 1); seq <= 5 && len(run.Messages) < min(2, scan.Limit) && 100*len(run.Messages) < scan.MaxBytes; seq++ {
		run.Messages = append(run.Messages, proto.Stored{Seq: seq, Message: proto.Message{Subject: "a", Body: make([]byte, 99)}})
		run.Pending = 5 - seq
	}
	return run, nil
}

// answers gives each message as "<previous>-<sequence>+<pending>", and the rest by first line.
func (p *pager) answers() (got []string) {
	p.session.Wait()
	for len(p.sent) > 0 {
		header := []byte(p.next().header)
		line, _, _ := strings.Cut(strings.TrimPrefix(string(header), "NATS/1.0"), "\r\n")
		if previous := natswire.Value(header, "Nats-Last-Sequence"); previous != nil {
			line += fmt.Sprintf(" %s-%s+%s", previous, natswire.Value(header, "Nats-Sequence"), natswire.Value(header, "Nats-Num-Pending"))
		}
		got = append(got, strings.TrimSpace(line))
	}
	if held := p.held.Load(); held != 0 {
		p.t.Errorf("%d bytes are still held", held)
	}
	return got
}

func (p *pager) get(body string) { p.handle(apiPrefix+"DIRECT.GET.S", "", body) }

func TestRunIsReadInPages(t *testing.T) {
	for body, want := range map[string][]string{
		`{"seq":1,"batch":9}`:                 {"0-1+4", "1-2+3", "2-3+2", "3-4+1", "4-5+0", "204 EOB 5-+0"},
		`{"seq":2,"batch":3}`:                 {"0-2+3", "2-3+2", "3-4+1", "204 EOB 4-+1"},
		`{"seq":1,"batch":9,"max_bytes":201}`: {"0-1+4", "1-2+3", "2-3+2", "204 EOB 3-+2"},
		`{"seq":6,"batch":9}`:                 {"404 Message Not Found"},
		`{"seq":3,"multi_last":["a"]}`:        {"0-3+2", "3-4+1", "4-5+0", "204 EOB 5-+0"},
	} {
		p := newPager(t)
		p.get(body)
		if got := p.answers(); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
}

func TestLaterPagesKeepTheCeiling(t *testing.T) {
	p := newPager(t)
	p.get(`{"multi_last":["a"],"up_to_time":"2030-01-01T00:00:00Z"}`)
	p.answers()
	if first, second := p.scans[0], p.scans[1]; first.UpToTime == 0 || second.UpToTime != 0 || second.UpTo != 5 || second.From != 3 {
		t.Errorf("got %+v", p.scans)
	}
}

func TestBrokenRunDoesNotLookWhole(t *testing.T) {
	p := newPager(t)
	p.failFrom = 3
	p.get(`{"seq":1,"batch":9}`)
	if got := p.answers(); !slices.Equal(got, []string{"0-1+4", "1-2+3", "no responders: no quorum"}) {
		t.Errorf("got %q", got)
	}
}

func TestRunWaitsForItsClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPager(t)
		open := p.block()
		p.get(`{"seq":1,"batch":9}`)
		synctest.Wait()
		if len(p.scans) != 1 || len(p.sent) != 0 || p.held.Load() < 200 {
			t.Errorf("%d pages were read, %d messages sent and %d bytes held", len(p.scans), len(p.sent), p.held.Load())
		}
		open()
		if got := p.answers(); len(got) != 6 {
			t.Errorf("got %q", got)
		}
	})
}

func TestRunStopsWithoutAListener(t *testing.T) {
	p := newPager(t)
	p.session.Handle(&proto.CoreMessage{Subject: apiPrefix + "DIRECT.GET.S", Reply: "gone", Body: []byte(`{"seq":1,"batch":9}`)}, nil)
	if p.answers(); len(p.scans) != 1 {
		t.Errorf("%d pages were read", len(p.scans))
	}
}

func TestBadDirectGetsNameTheField(t *testing.T) {
	const when = `"2030-01-01T00:00:00Z"`
	for body, field := range map[string]string{
		`{"last_by_subj":"a","batch":2}`:                               "batch",
		`{"seq":1,"start_time":` + when + `}`:                          "start_time",
		`{"next_by_subj":"a","multi_last":["a"]}`:                      "multi_last",
		`{"multi_last":["a"],"up_to_seq":1,"up_to_time":` + when + `}`: "up_to_time",
		`{"seq":1,"batch":-1}`:                                         "batch",
		`{"multi_last":["a..b"]}`:                                      "multi_last",
		`{"multi_last":[""]}`:                                          "multi_last",
	} {
		got := newFake(t).ask(apiPrefix+"DIRECT.GET.S", "", body).header
		if !strings.HasPrefix(got, "NATS/1.0 408 Bad Request") || !strings.Contains(got, field) {
			t.Errorf("%s: got %q", body, got)
		}
	}
}
