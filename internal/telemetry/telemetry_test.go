package telemetry

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/rs/zerolog"
)

func setLevel(t *testing.T, level zerolog.Level) {
	before := zerolog.GlobalLevel()
	t.Cleanup(func() { SetLevel(before) })
	SetLevel(level)
}

// takeEvent returns the only event in out, without its time.
func takeEvent(t *testing.T, out *bytes.Buffer) map[string]any {
	t.Helper()
	var event map[string]any
	if err := json.Unmarshal(out.Bytes(), &event); err != nil {
		t.Fatalf("%q: %v", out, err)
	}
	stamp, _ := event["time"].(string)
	if _, err := time.Parse(timeLayout, stamp); err != nil {
		t.Fatalf("%q: %v", out, err)
	}
	delete(event, "time")
	out.Reset()
	return event
}

func TestTextCannotForgeALine(t *testing.T) {
	const text = "x\n12:00:00.000 ERR forged\r\x1b[2J"
	for _, format := range []Format{FormatJSON, FormatConsole} {
		var out bytes.Buffer
		logger := NewLogger(&out, format)
		logger.Info().Str("value", text).Str(text, "name").Strs("list", []string{text}).Err(errors.New(text)).Msg(text)
		line := strings.TrimSuffix(out.String(), "\n")
		if !printable(line) || strings.Count(line, "forged") != 5 {
			t.Errorf("%s: wrote %q", format, line)
		}
	}
}

func TestAutoIsJSONAwayFromATerminal(t *testing.T) {
	var out bytes.Buffer
	logger := NewLogger(&out, FormatAuto)
	logger.Warn().Msg("hello")
	if got, want := takeEvent(t, &out), (map[string]any{"level": "warn", "message": "hello"}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestParsing(t *testing.T) {
	if level, err := ParseLevel("DEBUG"); err != nil || level != zerolog.DebugLevel {
		t.Errorf("DEBUG: %v, %v", level, err)
	}
	if format, err := ParseFormat("JSON"); err != nil || format != FormatJSON {
		t.Errorf("JSON: %v, %v", format, err)
	}
	for _, bad := range []string{"", "1", "fatal", "loud"} {
		if _, err := ParseLevel(bad); err == nil {
			t.Errorf("%q passed as a level", bad)
		}
		if _, err := ParseFormat(bad); err == nil {
			t.Errorf("%q passed as a format", bad)
		}
	}
}

func TestHCLogFields(t *testing.T) {
	var out bytes.Buffer
	logger := HCLog(NewLogger(&out, FormatJSON)).Named("raft").Named("fsm").With("term", uint64(7))
	rpc := &raft.AppendEntriesRequest{Entries: []*raft.Log{{Data: []byte("body")}}}
	logger.Error("failed", "error", errors.New("no"), "time", time.Second,
		"received", hclog.Fmt("%d / %d", 1, 2), "command", hclog.Fmt("%#v", rpc), "odd")
	want := map[string]any{
		"level": "error", "message": "failed", "logger": "raft.fsm", "term": 7.0, "error": "no", "time_": "1s",
		"received": "1 / 2", "command": "*raft.AppendEntriesRequest", hclog.MissingKey: "odd",
	}
	if got := takeEvent(t, &out); !maps.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}

	logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}).Print("plain")
	if got := takeEvent(t, &out); got["level"] != "warn" || got["message"] != "plain" {
		t.Errorf("standard logger wrote %v", got)
	}
}

func TestHCLogObeysTheQuieterLevel(t *testing.T) {
	for _, c := range []struct {
		own, process zerolog.Level
		want         hclog.Level
	}{
		{zerolog.TraceLevel, zerolog.TraceLevel, hclog.Trace},
		{zerolog.TraceLevel, zerolog.InfoLevel, hclog.Info},
		{zerolog.ErrorLevel, zerolog.DebugLevel, hclog.Error},
		{zerolog.Disabled, zerolog.DebugLevel, hclog.Off},
	} {
		var out bytes.Buffer
		logger := HCLog(NewLogger(&out, FormatJSON).Level(c.own)).With("a", 1)
		setLevel(t, c.process)
		for level := hclog.Trace; level < hclog.Off; level++ {
			logger.Log(level, "event")
		}
		if got, lines := logger.GetLevel(), strings.Count(out.String(), "\n"); got != c.want || lines != int(hclog.Off-c.want) {
			t.Errorf("own %v, process %v: level %v and %d lines, want %v", c.own, c.process, got, lines, c.want)
		}
	}
}

func TestHCLogFormatsNothingWhenDisabled(t *testing.T) {
	setLevel(t, zerolog.InfoLevel)
	logger := HCLog(NewLogger(new(bytes.Buffer), FormatJSON))
	args := []any{"servers", hclog.Fmt("%+v", []string{"a", "b"})}
	if n := testing.AllocsPerRun(10, func() { logger.Debug("event", args...) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
