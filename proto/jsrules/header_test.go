package jsrules

import (
	"errors"
	"net/textproto"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// noon is a Friday.
var noon = time.Date(2030, time.March, 29, 12, 0, 0, 0, time.UTC)

func permissive() *proto.StreamConfig {
	return &proto.StreamConfig{Name: "S", Subjects: []string{"s.>"}, AllowRollup: true, AllowTTL: true, AllowSchedules: true, Counters: true}
}

// blockOf makes a header block of lines that are joined by "|".
func blockOf(lines string) []byte {
	return []byte("NATS/1.0\r\n" + strings.ReplaceAll(lines, "|", "\r\n") + "\r\n\r\n")
}

func publishWith(lines string) *proto.Publish {
	return &proto.Publish{Message: proto.Message{Subject: "s.own", Header: blockOf(lines)}}
}

// wantEffects compares all but the subject and the header.
func wantEffects(t *testing.T, lines string, got *proto.Publish, want proto.Publish) {
	t.Helper()
	if want.Subject, want.Header = got.Subject, got.Header; !reflect.DeepEqual(*got, want) {
		t.Errorf("%q:\n got %+v\nwant %+v", lines, *got, want)
	}
}

func TestReadHeader(t *testing.T) {
	type message = proto.Message
	for lines, want := range map[string]proto.Publish{
		"Nats-Msg-Id:|Nats-Msg-Id: a|Nats-Msg-Id: b|Nats-Expected-Stream: S":                   {Message: message{ID: "a"}},
		"Nats-Expected-Last-Msg-Id: z|Nats-Expected-Last-Sequence: 0":                          {ExpectLastID: "z", ExpectLastSeq: new(uint64(0))},
		expectedSubjectSeq + ": 4|" + expectedSubject + ": a.*":                                {ExpectSubjectSeq: new(uint64(4)), ExpectSubject: "a.*"},
		"Nats-Rollup:|nats-ttl: 1s|Nats-Other: x|KV-Operation: DEL|Nats-Trace-Dest: not valid": {},

		"Nats-Rollup: sub":           {Rollup: proto.RollupSubject},
		"Nats-Rollup: ALL":           {Rollup: proto.RollupAll},
		"Nats-TTL: 90":               {Message: message{TTL: 90 * time.Second}},
		"Nats-TTL: 2.9s":             {Message: message{TTL: 2 * time.Second}},
		"Nats-TTL: Never":            {Message: message{TTL: proto.Forever}},
		"Nats-TTL: 99999999999999":   {Message: message{TTL: horizon}},
		"KV-Operation: PURGE":        {Message: message{Marker: true}},
		"Nats-Marker-Reason: MaxAge": {Message: message{Marker: true}},
		"Nats-Incr: -12":             {Increment: "-12"},

		"Nats-Msg-Deliver-After: 1.5s":                      {Delay: 1500 * time.Millisecond},
		"Nats-Msg-Deliver-After: 0":                         {},
		"Nats-Msg-Deliver-After: 2030-03-29T14:00:00+01:00": {Message: message{NotBefore: noon.Add(time.Hour).UnixNano()}},
		"Nats-Msg-Deliver-After: 0001-01-01T00:00:00Z":      {Message: message{NotBefore: 1}},
		"Nats-Schedule-Next: purge|Nats-Scheduler: s.other": {Cancels: "s.other"},
	} {
		p := publishWith(lines)
		if err := ReadHeader(p, permissive(), noon); err != nil || string(p.Header) != string(blockOf(lines)) {
			t.Errorf("%q gave %v, and the header %q", lines, err, p.Header)
		}
		wantEffects(t, lines, p, want)
	}
}

func TestRefusalsNameTheHeader(t *testing.T) {
	for code, cases := range map[proto.Code][]string{
		proto.CodeBadRequest: {
			expectedStream + ": T", expectedLastSeq + ": -1", expectedSubject + ": a", expectedSubject + ": a..b|" + expectedSubjectSeq + ": 1",
			"Nats-Rollup: some", "Nats-TTL: 0", "Nats-TTL: 999ms", "Nats-TTL: -1", "Nats-TTL: soon", "Nats-Stream-Source: T 1",
			deliverAfter + ": -1s", deliverAfter + ": 30", deliverAfter + ": tomorrow", deliverAfter + ": 1000000h", deliverAfter + ": 9999-01-01T00:00:00Z",
		},
		proto.CodeIncrementInvalid: {
			"Nats-Incr: 1.5", "Nats-Incr: +", "Nats-Incr: " + strings.Repeat("9", 5000), "Nats-Incr: 1|Nats-Rollup: sub", "Nats-Incr: 1|Nats-Expected-Stream: S",
		},
		proto.CodeNotASchedule: {
			"Nats-Scheduler: s.other", "Nats-Schedule-Next: purge", "Nats-Schedule-Next: soon|Nats-Scheduler: s.other",
			"Nats-Scheduler: s.own|Nats-Schedule-Next: purge", "Nats-Scheduler: s.*|Nats-Schedule-Next: purge",
		},
		proto.CodeUnsupported: {"Nats-Trace-Dest: a"},
	} {
		for _, lines := range cases {
			name, _, _ := strings.Cut(lines, ":")
			if err := ReadHeader(publishWith(lines), permissive(), noon); proto.CodeOf(err) != code || !strings.Contains(err.Error(), name) {
				t.Errorf("%.80q gave %v, want %s", lines, err, code)
			}
		}
	}
	if err := ReadHeader(publishWith("A: "+strings.Repeat("x", maxHeaderBytes)), permissive(), noon); !errors.Is(err, ErrHeaderTooLarge) {
		t.Errorf("a huge header gave %v", err)
	}
}

func TestOnlyMalformedRequestsAreJudgedByTheConfiguration(t *testing.T) {
	for lines, want := range map[string]proto.Code{
		"Nats-TTL: x": proto.CodeTTLDisabled, "Nats-Rollup: x": proto.CodeRollupDenied, "Nats-Schedule: x": proto.CodeSchedulesDisabled,
		"Nats-Incr: 1|Nats-Rollup: sub": proto.CodeCountersDisabled, "Nats-TTL: 1|Nats-Rollup: sub": "", "Nats-Incr: 1": "",
	} {
		if err := ReadHeader(publishWith(lines), &proto.StreamConfig{}, noon); proto.CodeOf(err) != want {
			t.Errorf("%q gave %v, want %q", lines, err, want)
		}
	}
}

func TestStatusIsNotStored(t *testing.T) {
	p := &proto.Publish{Message: proto.Message{Header: []byte("NATS/1.0 404 No Messages\r\nNats-Msg-Id: a\r\n\r\n")}}
	if err := ReadHeader(p, permissive(), noon); err != nil || p.ID != "a" || string(p.Header) != string(blockOf("Nats-Msg-Id: a")) {
		t.Errorf("got %q, %v", p.Header, err)
	}
}

func TestRefuseTraceOnly(t *testing.T) {
	for lines, refused := range map[string]bool{"Nats-Trace-Only: True": true, "Nats-Trace-Only: false": false, "A: Nats-Trace-Only: 1": false} {
		if err := RefuseTraceOnly(blockOf(lines)); (err != nil) != refused {
			t.Errorf("%q gave %v", lines, err)
		}
	}
}

func TestTTLIsRaisedToTheMarkers(t *testing.T) {
	for _, c := range []struct {
		asked, shown  string
		maxPerSubject uint64
		want          time.Duration
	}{{"1s", "60", 0, time.Minute}, {"1s", "1s", 1, time.Second}, {"2m", "2m", 0, 2 * time.Minute}, {"never", "never", 0, proto.Forever}} {
		p := publishWith("Nats-TTL: " + c.asked)
		sent := p.Header
		err := ReadHeader(p, &proto.StreamConfig{MarkerTTL: time.Minute, MaxPerSubject: c.maxPerSubject}, noon)
		if err != nil || p.TTL != c.want || string(p.Header) != string(blockOf("Nats-TTL: "+c.shown)) {
			t.Errorf("%+v gave %v, %q, %v", c, p.TTL, p.Header, err)
		}
		if string(sent) != string(blockOf("Nats-TTL: "+c.asked)) {
			t.Errorf("the client's header became %q", sent)
		}
	}
}

func TestReadCopy(t *testing.T) {
	const all = "Nats-Msg-Id: a|Nats-TTL: 5|Nats-Rollup: sub|Nats-Incr: 2|KV-Operation: PURGE|Nats-Schedule: @at 2030-03-29T12:00:00Z|" +
		"Nats-Expected-Stream: T|Nats-Expected-Last-Sequence: 3|Nats-Msg-Deliver-After: 1h|Nats-Stream-Source: T 1|Nats-Scheduler: s.x|Nats-Schedule-Next: purge"
	for _, c := range []struct {
		lines  string
		config *proto.StreamConfig
		mirror bool
		want   proto.Publish
	}{
		{all, permissive(), false, proto.Publish{
			Message: proto.Message{ID: "a", TTL: 5 * time.Second, Marker: true, FireAt: noon.UnixNano()}, Rollup: proto.RollupSubject, Increment: "2",
		}},
		{all, permissive(), true, proto.Publish{Message: proto.Message{TTL: 5 * time.Second, Marker: true}, Rollup: proto.RollupSubject}},
		{all, &proto.StreamConfig{AllowRollup: true, DenyPurge: true}, false, proto.Publish{Message: proto.Message{ID: "a", Marker: true}}},
		{"Nats-TTL: x|Nats-Rollup: x|Nats-Incr: x|Nats-Schedule: x", permissive(), false, proto.Publish{}},
	} {
		p := publishWith(c.lines)
		p.NotBefore, c.want.NotBefore = 7, 7
		ReadCopy(p, c.config, c.mirror)
		wantEffects(t, c.lines, p, c.want)
	}
}

func TestEveryNameSurvivesHTTP(t *testing.T) {
	for _, name := range []string{
		msgID, expectedStream, expectedLastID, expectedLastSeq, expectedSubjectSeq, expectedSubject, ttl, kvOperation, deliverAfter, RollupHeader,
		incrementHeader, BatchIDHeader, schedulePattern, scheduleTarget, scheduleSource, scheduleTTL, scheduleRollup, scheduleZone, scheduleNext, scheduler,
	} {
		if got := Respell(textproto.CanonicalMIMEHeaderKey(name)); got != name {
			t.Errorf("%s became %s", name, got)
		}
	}
}

func FuzzReadHeader(f *testing.F) {
	f.Add("Nats-Msg-Id: a|Nats-Expected-Stream: S|Nats-Expected-Last-Sequence: 1|Nats-TTL: 1h|Nats-Msg-Deliver-After: 1s")
	f.Add("Nats-Expected-Last-Subject-Sequence: 0|Nats-Expected-Last-Subject-Sequence-Subject: a.*")
	f.Add("Nats-Schedule: 0 */5 1-3 ? jan mon|Nats-Schedule-Target: s.t|Nats-Schedule-Time-Zone: Asia/Tehran")
	f.Add("Nats-Schedule: @every 1m|Nats-Schedule-Target: s.t|Nats-Schedule-Source: s.s|Nats-Schedule-TTL: 5")
	f.Fuzz(func(t *testing.T, lines string) {
		ReadCopy(publishWith(lines), permissive(), false)
		p := publishWith(lines)
		if err := ReadHeader(p, permissive(), noon); err != nil {
			if proto.CodeOf(err) == proto.CodeInternal {
				t.Errorf("got %v", err)
			}
			return
		}
		if p.ExpectSubject != "" && p.ExpectSubjectSeq == nil || p.TTL < proto.Forever || p.Delay < 0 || p.NotBefore < 0 || p.FireAt < 0 {
			t.Errorf("got %+v", p)
		}
		if p.FireAt == 0 {
			return
		}
		fired, next := Fire(&proto.Stored{Message: p.Message}, p.FireAt, p.FireAt, noMessage, permissive())
		if fired == nil || fired.FireAt != 0 || next != 0 && next <= p.FireAt {
			t.Errorf("the firing at %d gave %+v, and %d", p.FireAt, fired, next)
		}
	})
}
