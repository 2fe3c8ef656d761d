package jsrules

import (
	"net/textproto"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

func read(lines ...string) (proto.Publish, error) {
	var p proto.Publish
	p.Header = []byte("NATS/1.0\r\n" + strings.Join(lines, "\r\n") + "\r\n\r\n")
	err := ReadHeader(&p, &proto.StreamConfig{Name: "S"}, time.Now())
	p.Header = nil
	return p, err
}

func TestReadHeader(t *testing.T) {
	got, err := read(msgID+": a", msgID+": b", expectedStream+": S", expectedLastID+": z", expectedLastSeq+": 0", expectedLastSeq+": 9",
		expectedSubjectSeq+": 4", expectedSubject+": a.*", "Nats-Rollup:", "nats-ttl: 1s", "Nats-Other: x")
	want := proto.Publish{
		Message: proto.Message{ID: "a"}, ExpectLastID: "z", ExpectLastSeq: new(uint64(0)), ExpectSubjectSeq: new(uint64(4)), ExpectSubject: "a.*",
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestRefusalsNameTheHeader(t *testing.T) {
	for line, code := range map[string]proto.Code{
		expectedStream + ": T": proto.CodeBadRequest, expectedLastSeq + ": -1": proto.CodeBadRequest, expectedSubject + ": a": proto.CodeBadRequest,
		expectedSubject + ": a..b\r\n" + expectedSubjectSeq + ": 1": proto.CodeBadRequest,
		"Nats-Trace-Dest: a": proto.CodeUnsupported,
	} {
		name, _, _ := strings.Cut(line, ":")
		if _, err := read(line); proto.CodeOf(err) != code || !strings.Contains(err.Error(), name) {
			t.Errorf("%q gave %v, want %s", line, err, code)
		}
	}
	if _, err := read("A: " + strings.Repeat("x", maxHeaderBytes)); proto.CodeOf(err) != proto.CodeMessageTooLarge {
		t.Errorf("a huge header gave %v", err)
	}
}

func TestEveryNameSurvivesHTTP(t *testing.T) {
	for _, name := range []string{msgID, expectedStream, expectedLastID, expectedLastSeq, expectedSubjectSeq, expectedSubject, ttl} {
		if got := Respell(textproto.CanonicalMIMEHeaderKey(name)); got != name {
			t.Errorf("%s became %s", name, got)
		}
	}
}

func TestCheckSubjects(t *testing.T) {
	for pattern, allowed := range map[string]bool{"a.>": true, "$JS.EVENT.>": true, "$SYS.ACCOUNT.x": true, ">": false, "*.API": false, "$SYS.x": false} {
		if err := CheckSubjects([]string{pattern}, false); (err == nil) != allowed {
			t.Errorf("%s gave %v", pattern, err)
		}
		if err := CheckSubjects([]string{pattern}, true); err != nil {
			t.Errorf("%s without acks gave %v", pattern, err)
		}
	}
}

func TestDefaultDuplicateWindow(t *testing.T) {
	for maxAge, want := range map[time.Duration]time.Duration{0: 2 * time.Minute, time.Second: time.Second, time.Hour: 2 * time.Minute} {
		if got := DefaultDuplicateWindow(maxAge); got != want {
			t.Errorf("max age %v gave %v, want %v", maxAge, got, want)
		}
	}
}

func FuzzReadHeader(f *testing.F) {
	f.Add("Nats-Msg-Id: a\r\nNats-Expected-Stream: S\r\nNats-Expected-Last-Sequence: 1")
	f.Add("Nats-Expected-Last-Subject-Sequence: 0\r\nNats-Expected-Last-Subject-Sequence-Subject: a.*")
	f.Add("Nats-Batch-Id: 1")
	f.Fuzz(func(t *testing.T, fields string) {
		p, err := read(fields)
		if proto.CodeOf(err) == proto.CodeInternal || err == nil && p.ExpectSubject != "" && p.ExpectSubjectSeq == nil {
			t.Errorf("got %+v and %v", p, err)
		}
	})
}
