package jetstream

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

func (f *fake) StreamInfo(context.Context, string, proto.InfoOptions) (*proto.StreamInfo, error) {
	return &proto.StreamInfo{Config: f.streams[0].Config, State: proto.StreamState{Consumers: 1}}, nil
}

func (f *fake) UpdateStream(_ context.Context, config proto.StreamConfig) (*proto.StreamInfo, error) {
	return &proto.StreamInfo{Config: config}, f.err
}

func (f *fake) Backup(_ context.Context, _ string, w io.Writer) error {
	if _, err := io.WriteString(w, f.archive); err != nil {
		return err
	}
	return f.err
}

func (f *fake) Restore(_ context.Context, r io.Reader, _ proto.RestoreOptions) (*proto.Restored, error) {
	if f.err != nil {
		return nil, f.err
	}
	archive, err := io.ReadAll(r)
	if err == nil {
		f.archive = string(archive)
	}
	return &proto.Restored{}, err
}

func inFakeTime(t *testing.T, test func(*testing.T, *fake)) {
	synctest.Test(t, func(t *testing.T) { test(t, newFake(t)) })
}

func (f *fake) wantUnread(count int) {
	f.t.Helper()
	synctest.Wait()
	if len(f.sent) != count {
		f.t.Fatalf("%d messages were sent, want %d", len(f.sent), count)
	}
}

func (f *fake) askForBackup(fields string) apiError {
	return errorIn(f.t, f.ask(apiPrefix+"STREAM.SNAPSHOT.S", "", `{"deliver_subject":"to"`+fields+`}`))
}

func (f *fake) askForRestore() (subject string) {
	return decodeAs[restoreOpened](f.t, f.ask(apiPrefix+"STREAM.RESTORE.T", "", `{"config":{"max_msgs":7}}`).body).DeliverSubject
}

func TestBackupKeepsToItsWindow(t *testing.T) {
	inFakeTime(t, func(t *testing.T, f *fake) {
		f.archive = strings.Repeat("abc", 1000)
		f.askForBackup(`,"chunk_size":1024,"window_size":2048`)
		f.session.Subscribed("*")
		f.wantUnread(0)
		f.session.Subscribed("to")
		f.wantUnread(2)
		first, second := f.next(), f.next()
		f.handle(first.reply, "", "")
		if got := first.body + second.body + f.next().body; got != f.archive || len(first.body) != 1024 {
			t.Errorf("got %d bytes, the first %d together", len(got), len(first.body))
		}
		if got := f.next(); got != (sent{header: "NATS/1.0 204\r\n\r\n"}) {
			t.Errorf("it ended with %q", got)
		}
	})
}

func TestFailedBackupDoesNotLookFinished(t *testing.T) {
	for want, cause := range map[string]error{
		"500 snapshot failed: bad block":              proto.Errorf(proto.CodeDamaged, "bad block"),
		"400 snapshot failed: the client did nothing": nil,
	} {
		inFakeTime(t, func(t *testing.T, f *fake) {
			f.archive, f.err = strings.Repeat("x", 2000), cause
			f.askForBackup(`,"chunk_size":1,"window_size":1`)
			f.session.Subscribed("to")
			if first := f.next(); cause != nil {
				f.handle(first.reply, "", "")
			}
			last := f.next()
			for last.body != "" {
				last = f.next()
			}
			if !strings.Contains(last.header, want) {
				t.Errorf("got %q, want %q", last, want)
			}
		})
	}
}

func TestBackupCannotLeaveConsumersOut(t *testing.T) {
	if got := newFake(t).askForBackup(`,"no_consumers":true`); !strings.Contains(got.Description, "no_consumers") {
		t.Errorf("got %+v", got)
	}
}

func TestTransfersAreBounded(t *testing.T) {
	inFakeTime(t, func(t *testing.T, f *fake) {
		for range nodeTransfers {
			f.askForRestore()
		}
		if got := f.askForBackup(""); got.Status != 429 {
			t.Fatalf("one more gave %+v", got)
		}
		time.Sleep(transferPatience)
		synctest.Wait()
		if got := f.askForBackup(""); got.Status != 0 {
			t.Fatalf("after the silent ones had ended: %+v", got)
		}
	})
}

func TestRestoreTakesChunksAndTheRequestedConfiguration(t *testing.T) {
	f := newFake(t)
	subject := f.askForRestore()
	for _, chunk := range []string{"ab", "c"} {
		if got := f.ask(subject, "", chunk); got != (sent{}) {
			t.Fatalf("a chunk got %q", got)
		}
	}
	got := decodeAs[streamResponse](t, f.ask(subject, "", "").body)
	if f.archive != "abc" || got.Config.MaxMsgs != 7 || !strings.HasSuffix(got.Type, "stream_create_response") {
		t.Errorf("restored %q, and answered %+v", f.archive, got)
	}
	if f.handle(subject, "", "d") {
		t.Error("took a chunk after the end")
	}
}

func TestRestoreThatFailsEarlyAnswersTheNextChunk(t *testing.T) {
	f := newFake(t)
	f.err = proto.Errorf(proto.CodeBadArchive, "no archive")
	if got := errorIn(t, f.ask(f.askForRestore(), "", "x")); got.Number != 10062 {
		t.Errorf("got %+v", got)
	}
}

func TestRestoreEndsWithItsConnection(t *testing.T) {
	inFakeTime(t, func(t *testing.T, f *fake) {
		f.ask(f.askForRestore(), "", "half")
		start := time.Now()
		f.session.disconnect()
		f.session.Wait()
		if f.archive != "" || time.Since(start) > 0 {
			t.Errorf("restored %q after %v", f.archive, time.Since(start))
		}
	})
}
