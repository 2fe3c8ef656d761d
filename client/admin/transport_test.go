package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestTheNextServerIsTriedOnlyWhenThatCannotActTwice(t *testing.T) {
	type outcomes [3]error // by effect
	for name, c := range map[string]struct {
		first string
		want  outcomes
	}{
		"no connection": {unreachable(t), outcomes{}},
		"unavailable":   {serve(t, refuse(503, "unavailable")), outcomes{}},
		"hangs up":      {serve(t, hangUp), outcomes{actsEachTime: ErrOutcomeUnknown}},
		"unknown":       {serve(t, refuse(504, "outcome_unknown")), outcomes{actsEachTime: ErrOutcomeUnknown}},
		"proxy":         {serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(502) }), outcomes{actsEachTime: ErrOutcomeUnknown}},
		"half a reply":  {serve(t, breakOff), outcomes{actsEachTime: ErrOutcomeUnknown}},
		"refuses":       {serve(t, refuse(409, "unsafe")), outcomes{ErrRefused, ErrRefused, ErrRefused}},
		"another's 404": {serve(t, http.NotFound), outcomes{ErrRefused, ErrRefused, ErrRefused}},
		"not JSON":      {serve(t, reply("<html>")), outcomes{ErrOutcomeUnknown, ErrOutcomeUnknown, ErrRefused}},
	} {
		for e, want := range c.want {
			var reached atomic.Bool
			second := serve(t, func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				reached.Store(string(body) == `"body"`)
				fmt.Fprint(w, "{}")
			})
			what := fmt.Sprintf("%s, effect %d", name, e)
			wantOutcome(t, what, open(t, c.first, second).do(t.Context(), post(effect(e), "body", "x")), want)
			if reached.Load() != (want == nil) {
				t.Errorf("%s: reached the second server: %v", what, reached.Load())
			}
		}
	}
}

func TestALostAnswerOutweighsWhatLaterServersSay(t *testing.T) {
	for name, c := range map[string]struct {
		second string
		read   error
	}{
		"refuses":       {serve(t, refuse(404, CodeNodeNotFound)), ErrRefused},
		"unavailable":   {serve(t, refuse(503, CodeUnavailable)), ErrUnavailable},
		"unknown":       {serve(t, refuse(504, "outcome_unknown")), ErrUnavailable},
		"no connection": {unreachable(t), ErrUnavailable},
	} {
		first := serve(t, hangUp)
		wantOutcome(t, name+", a change", open(t, first, c.second).RemoveNode(t.Context(), "a"), ErrOutcomeUnknown)
		_, err := open(t, first, c.second).Node(t.Context(), "a")
		if wantOutcome(t, name+", a read", err, c.read); ErrorCode(err) == CodeUnreachable {
			t.Errorf("%s: a server was reached, but the error is %v", name, err)
		}
	}
}

func TestEveryUnreachableServerIsNamed(t *testing.T) {
	a, b := unreachable(t), unreachable(t)
	err := open(t, a, b).DeleteStream(t.Context(), "S")
	wantOutcome(t, "delete", err, ErrUnavailable)
	if ErrorCode(err) != CodeUnreachable || !strings.Contains(err.Error(), a) || !strings.Contains(err.Error(), b) {
		t.Errorf("got %v, of code %q", err, ErrorCode(err))
	}
}

func TestAServerThatFailedIsAskedLast(t *testing.T) {
	var asked atomic.Int32
	c := open(t, serve(t, func(w http.ResponseWriter, r *http.Request) { asked.Add(1); hangUp(w, r) }), serve(t, reply("{}")))
	for _, want := range []error{ErrOutcomeUnknown, nil, nil} {
		wantOutcome(t, "delete", c.DeleteStream(t.Context(), "S"), want)
	}
	if asked.Load() != 1 {
		t.Errorf("the broken server was asked %d times", asked.Load())
	}
}

func TestASilentServerTimesOut(t *testing.T) {
	silent := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	_, err := openWith(t, Config{Servers: []string{silent}, Timeout: 20 * time.Millisecond}).Cluster(t.Context())
	wantOutcome(t, "read", err, ErrUnavailable)
	if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "timed out after 20ms") {
		t.Errorf("got %v", err)
	}
}

func TestLongWorkOutlastsTheTimeout(t *testing.T) {
	c := openWith(t, Config{Servers: []string{serve(t, reply("{}"))}, Timeout: time.Nanosecond})
	ctx := t.Context()
	for name, err := range map[string]error{
		"remove":    c.RemoveNode(ctx, "a"),
		"rebalance": errorOf(c.Rebalance(ctx, RebalanceOptions{})),
		"move":      errorOf(c.MoveStream(ctx, "S", []string{"a"}, ChangeOptions{})),
		"verify":    errorOf(c.VerifyStream(ctx, "S")),
		"recover":   errorOf(c.RecoverStream(ctx, "S", RecoverStreamOptions{})),
		"restore":   errorOf(c.Restore(ctx, strings.NewReader("x"), RestoreOptions{})),
		"pull":      errorOf(c.Pull(ctx, "S", "C", PullOptions{Wait: Duration(time.Minute)})),
	} {
		wantOutcome(t, name, err, nil)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestACancelledChangeIsInDoubtOnlyIfItWasSent(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c := open(t,
		serve(t, func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() }),
		serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a cancelled request was sent") }))
	for _, want := range []error{ErrOutcomeUnknown, ErrUnavailable} {
		err := c.RemoveNode(ctx, "a")
		if wantOutcome(t, "remove", err, want); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
}

func TestTheWrongPortIsExplained(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(conn, "INFO {}\r\n")
			conn.Close()
		}
	})
	if _, err := open(t, server).Cluster(t.Context()); !strings.Contains(fmt.Sprint(err), "the NATS port") {
		t.Errorf("got %v", err)
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("followed") })
	server := serve(t, http.RedirectHandler(other, http.StatusTemporaryRedirect).ServeHTTP)
	wantOutcome(t, "read", errorOf(open(t, server).Cluster(t.Context())), ErrRefused)
}

func TestABackupThatBreaksOffFailsAndTheNextGoesElsewhere(t *testing.T) {
	c := open(t, serve(t, breakOff), serve(t, reply("whole")))
	for _, want := range []error{ErrUnavailable, nil} {
		archive, err := c.BackupCluster(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(archive)
		if wantOutcome(t, "read", errors.Join(err, archive.Close()), want); want == nil && string(got) != "whole" {
			t.Errorf("read %q", got)
		}
	}
}

func TestARestoreStartsAfreshAtTheNextServer(t *testing.T) {
	c := open(t, serve(t, refuse(503, "busy")), serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, `{"streams":[{"name":%q,"tenant":%q}]}`, body, r.URL.RawQuery)
	}))
	got, err := c.Restore(t.Context(), strings.NewReader("archive"), RestoreOptions{Replicas: 1, Stream: "S"})
	if err != nil || got.Streams[0] != (RestoredStream{Name: "archive", Tenant: "replicas=1&stream=S"}) {
		t.Errorf("got %+v, %v", got, err)
	}
}
