package jsrules

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

func noMessage(string) *proto.Message { return nil }

func scheduleOf(pattern string) *proto.Publish {
	return publishWith("Nats-Schedule: " + pattern + "|Nats-Schedule-Target: s.target")
}

func TestFiringTimes(t *testing.T) {
	const day = 24 * time.Hour
	// The times count from noon. Paris moves its clocks forward on the Sunday.
	for pattern, want := range map[string]struct{ first, second time.Duration }{
		"@at 2030-03-29T13:00:00Z": {time.Hour, 0},
		"@at 2030-03-29T11:00:00Z": {-time.Hour, 0},
		"@at 9999-01-01T00:00:00Z": {horizon, 0},
		"@every 90s":               {90 * time.Second, 3 * time.Minute},
		"@hourly":                  {time.Hour, 2 * time.Hour},
		"@weekly":                  {36 * time.Hour, 36*time.Hour + 7*day},
		"*/20 * * * * *":           {20 * time.Second, 40 * time.Second},
		"0 0 12 * * mon,tue":       {3 * day, 4 * day},
		"0 0 12 * * *|Nats-Schedule-Time-Zone: Europe/Paris": {day - time.Hour, 2*day - 2*time.Hour},
	} {
		p := scheduleOf(pattern)
		if err := ReadHeader(p, permissive(), noon); err != nil || p.FireAt != noon.Add(want.first).UnixNano() {
			t.Errorf("%s: first fires at %v, %v", pattern, time.Unix(0, p.FireAt).UTC(), err)
		}
		if p.Rollup != proto.RollupSubject || string(natswire.Value(p.Header, RollupHeader)) != "sub" {
			t.Errorf("%s does not replace its subject's schedule: %q", pattern, p.Header)
		}
		_, next := Fire(&proto.Stored{Message: p.Message}, p.FireAt, p.FireAt+1e6, noMessage, permissive())
		if (next == 0) != (want.second == 0) || next != 0 && next != noon.Add(want.second).UnixNano() {
			t.Errorf("%s: next fires at %v", pattern, time.Unix(0, next).UTC())
		}
	}
}

func TestMissedFiringsAreSkipped(t *testing.T) {
	late := noon.Add(5 * time.Hour)
	for _, pattern := range []string{"@every 1h", "@hourly"} {
		_, next := Fire(&proto.Stored{Message: scheduleOf(pattern).Message}, noon.UnixNano(), late.UnixNano(), noMessage, permissive())
		if next != late.Add(time.Hour).UnixNano() {
			t.Errorf("%s: next fires at %v", pattern, time.Unix(0, next).UTC())
		}
	}
}

func TestBadSchedules(t *testing.T) {
	const zone = "|Nats-Schedule-Time-Zone: "
	for want, patterns := range map[*proto.Error][]string{
		ErrSchedulePattern: {
			"soon", "@at noon", "@every 999ms", "@every", "* * * * *", "60 * * * * *", "0 0 0 30 2 *", ", * * * * *", "TZ=UTC", "TZ=UTC * * * * * *",
			"@every 1s" + zone + "UTC", "@at 2030-03-29T13:00:00Z" + zone + "UTC",
		},
		ErrScheduleZone:   {"@daily" + zone + "Mars/Olympus", "@daily" + zone + "Local"},
		ErrScheduleTarget: {"@daily|Nats-Schedule-Target: s.own", "@daily|Nats-Schedule-Target: s.*", "@daily|Nats-Schedule-Target: elsewhere"},
		ErrScheduleSource: {"@daily|Nats-Schedule-Source: s.own", "@daily|Nats-Schedule-Source: s.target", "@daily|Nats-Schedule-Source: elsewhere"},
		ErrScheduleTTL:    {"@daily|Nats-Schedule-TTL: 1ms"},
		ErrScheduleRollup: {"@daily|Nats-Schedule-Rollup: all", "@daily|Nats-Rollup: all"},
	} {
		for _, pattern := range patterns {
			if err := ReadHeader(scheduleOf(pattern), permissive(), noon); !errors.Is(err, want) {
				t.Errorf("%q gave %v, want %v", pattern, err, want)
			}
		}
	}
	config := permissive()
	config.AllowTTL = false
	if err := ReadHeader(scheduleOf("@daily|Nats-Schedule-TTL: 5"), config, noon); proto.CodeOf(err) != proto.CodeTTLDisabled {
		t.Errorf("a TTL that is not allowed gave %v", err)
	}
}

func TestWhatIsFired(t *testing.T) {
	const spent = "|Nats-Msg-Id: a|Nats-Expected-Stream: S|Nats-TTL: 9|Nats-Rollup: sub|Nats-Msg-Deliver-After: 1s|Own: kept"
	config := permissive()
	config.Transform = &proto.Transform{Source: "s.*", Dest: "s.mapped.$1"}
	last := func(subject string) *proto.Message {
		return map[string]*proto.Message{"s.sensor": {Header: blockOf("Nats-Msg-Id: b|Unit: K"), Body: []byte("293")}}[subject]
	}
	fired := func(lines, body string) proto.Message {
		return proto.Message{Subject: "s.mapped.target", Header: blockOf(lines), Body: []byte(body)}
	}
	const hourly = "|Nats-Scheduler: s.own|Nats-Schedule-Next: 2030-03-29T13:00:00Z"
	expiring := fired("Own: kept"+hourly+"|Nats-TTL: 5|Nats-Rollup: sub", "own")
	expiring.TTL = 5 * time.Second
	for pattern, want := range map[string]*proto.Publish{
		"@at 2030-03-29T12:00:00Z":                               {Message: fired("Own: kept|Nats-Scheduler: s.own|Nats-Schedule-Next: purge", "own")},
		"@hourly|Nats-Schedule-TTL: 5|Nats-Schedule-Rollup: sub": {Message: expiring, Rollup: proto.RollupSubject},
		"@hourly|Nats-Schedule-Source: s.sensor":                 {Message: fired("Unit: K"+hourly, "293")},
		"@hourly|Nats-Schedule-Source: s.silent":                 {Message: fired("Own: kept"+hourly, "own")},
		"unreadable":                                             nil,
	} {
		schedule := scheduleOf(pattern + spent).Message
		schedule.Body = []byte("own")
		if got, _ := Fire(&proto.Stored{Message: schedule}, noon.UnixNano(), noon.UnixNano(), last, config); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", pattern, got, want)
		}
	}
}
