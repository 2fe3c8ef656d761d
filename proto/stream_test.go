package proto

import (
	"strings"
	"testing"
	"time"
)

func streamWith(change func(*StreamConfig)) *StreamConfig {
	c := &StreamConfig{Name: "S", Subjects: []string{"a.*", "b.>"}, Retention: RetainLimits, Replicas: 3}
	change(c)
	return c
}

func unchanged[T any](*T) {}

func TestValidName(t *testing.T) {
	for want, names := range map[bool][]string{
		true:  {"ORDERS", "a-b_c:$1", "zürich", strings.Repeat("x", MaxNameBytes)},
		false: {"", "a.b", "a*", ">", "a/b", `a\b`, "a b", "a\u00a0b", "a\x00", "\xff", strings.Repeat("x", MaxNameBytes+1)},
	} {
		for _, name := range names {
			if ValidName(name) != want {
				t.Errorf("%q: want %v", name, want)
			}
		}
	}
}

func TestValidateStream(t *testing.T) {
	for _, c := range []struct {
		change func(*StreamConfig)
		says   string // empty when valid
	}{
		{unchanged[StreamConfig], ""},
		{func(c *StreamConfig) { c.Replicas, c.Subjects = MaxReplicas, nil }, ""},
		{func(c *StreamConfig) { c.DuplicateWindow = time.Hour }, ""},
		{func(c *StreamConfig) { c.DuplicateWindow, c.MaxAge = time.Hour, time.Hour }, ""},
		{func(c *StreamConfig) { c.DiscardNewPerSubject, c.DiscardNew, c.MaxPerSubject = true, true, 1 }, ""},
		{func(c *StreamConfig) { c.Name = "a.b" }, `name "a.b"`},
		{func(c *StreamConfig) { c.Retention = "" }, "retention"},
		{func(c *StreamConfig) { c.Replicas = 0 }, "replicas"},
		{func(c *StreamConfig) { c.Replicas = MaxReplicas + 1 }, "replicas"},
		{func(c *StreamConfig) { c.MaxAge = -1 }, "negative"},
		{func(c *StreamConfig) { c.DuplicateWindow = -1 }, "negative"},
		{func(c *StreamConfig) { c.MaxConsumers = -1 }, "negative"},
		{func(c *StreamConfig) { c.DuplicateWindow, c.MaxAge = time.Hour+1, time.Hour }, "longer than max age"},
		{func(c *StreamConfig) { c.DiscardNewPerSubject, c.DiscardNew = true, true }, "discard new per subject"},
		{func(c *StreamConfig) { c.DiscardNewPerSubject, c.MaxPerSubject = true, 1 }, "discard new per subject"},
		{func(c *StreamConfig) { c.Subjects[1] = ">.a" }, `subject ">.a" is not valid`},
		{func(c *StreamConfig) { c.Subjects[1] = "\xff" }, "is not valid"},
		{func(c *StreamConfig) { c.Subjects[1] = "*.b" }, `"a.*" overlaps with "*.b"`},
		{func(c *StreamConfig) { c.Subjects[1] = "a.*" }, "overlaps"},
	} {
		config := streamWith(c.change)
		err := config.Validate()
		if c.says == "" && err != nil || c.says != "" && (CodeOf(err) != CodeStreamConfig || !strings.Contains(err.Error(), c.says)) {
			t.Errorf("%+v: got %v, want %q", config, err, c.says)
		}
	}
}

// The error is stored, so every replica must name the same pair.
func TestAnOverlapIsReportedAlikeEveryTime(t *testing.T) {
	config := streamWith(func(c *StreamConfig) { c.Subjects = strings.Fields("a b c d e f g h *") })
	for range 20 {
		wantEqual(t, config.Validate().Error(), `subject "a" overlaps with "*"`)
	}
}

func TestValidateUpdate(t *testing.T) {
	for name, c := range map[string]struct {
		change        func(*StreamConfig)
		forward, back Code
	}{
		"limits":      {func(c *StreamConfig) { c.MaxBytes, c.Subjects = 1, []string{"c"} }, "", ""},
		"interest":    {func(c *StreamConfig) { c.Retention = RetainInterest }, "", ""},
		"work queue":  {func(c *StreamConfig) { c.Retention = RetainWorkQueue }, CodeStreamConfig, CodeStreamConfig},
		"storage":     {func(c *StreamConfig) { c.Memory = true }, CodeStreamConfig, CodeStreamConfig},
		"deny delete": {func(c *StreamConfig) { c.DenyDelete = true }, "", CodeStreamConfig},
		"deny purge":  {func(c *StreamConfig) { c.DenyPurge = true }, "", CodeStreamConfig},
		"replicas":    {func(c *StreamConfig) { c.Replicas = 1 }, "", ""},
		"tags":        {func(c *StreamConfig) { c.Tags = []string{"a:b"} }, "", ""},
		"tag as key":  {func(c *StreamConfig) { c.SpreadBy = "az:1" }, CodeStreamConfig, ""},
		"tag clash":   {func(c *StreamConfig) { c.Tags, c.ExcludedTags = []string{"a:b"}, []string{"a:b"} }, CodeStreamConfig, ""},
		"invalid":     {func(c *StreamConfig) { c.MaxAge = -1 }, CodeStreamConfig, ""},
	} {
		plain, changed := streamWith(unchanged), streamWith(c.change)
		forward, back := CodeOf(changed.ValidateUpdate(plain)), CodeOf(plain.ValidateUpdate(changed))
		if forward != c.forward || back != c.back || changed.Equal(plain) {
			t.Errorf("%s: got %q and back %q, want %q and %q", name, forward, back, c.forward, c.back)
		}
	}
}

func TestSamePlacement(t *testing.T) {
	for i, change := range []func(*StreamConfig){
		func(c *StreamConfig) { c.Replicas = 1 },
		func(c *StreamConfig) { c.Tags = []string{"a:b"} },
		func(c *StreamConfig) { c.ExcludedTags = []string{"a:b"} },
		func(c *StreamConfig) { c.SpreadBy = "az" },
		func(c *StreamConfig) { c.Cluster = "east" },
	} {
		if streamWith(change).SamePlacement(streamWith(unchanged)) {
			t.Errorf("change %d went unnoticed", i)
		}
	}
	wantEqual(t, streamWith(func(c *StreamConfig) { c.MaxBytes = 1 }).SamePlacement(streamWith(unchanged)), true)
}

func TestEmptyEqualsAbsent(t *testing.T) {
	empty := streamWith(func(c *StreamConfig) { c.Tags, c.Metadata = []string{}, map[string]string{} })
	wantEqual(t, empty.Equal(streamWith(unchanged)), true)
}

// What a message is charged decides what Apply discards, so it is permanent too.
func TestCharge(t *testing.T) {
	wantEqual(t, (&StreamConfig{}).Charge(2, 100, 1), uint64(164))
	wantEqual(t, (&StreamConfig{Memory: true}).Charge(2, 100, 1), uint64(132))
}
