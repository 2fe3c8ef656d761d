package jsrules

import (
	"strings"
	"time"
	_ "time/tzdata" // a node without the system's zones must still fire every schedule

	"github.com/robfig/cron/v3"

	"github.com/flotillamq/flotilla/proto"
)

// The refusals of a timetable.
var (
	ErrSchedulePattern = badHeader(schedulePattern, `takes "@at <RFC 3339 time>", "@every <1s or more>", a name such as "@daily", `+
		`or six cron fields that some date fits; only the last two go with a time zone`)
	ErrScheduleZone = badHeader(scheduleZone, `takes the name of a time zone, such as "Europe/Paris"`)
)

// timetable says when a schedule fires. One of its fields is set.
type timetable struct {
	once     time.Time
	interval time.Duration
	calendar *cron.SpecSchedule
}

var cronParser = cron.NewParser(cron.Second | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

func parseTimetable(pattern, zone string) (t timetable, fault *proto.Error) {
	location, err := time.LoadLocation(zone)
	if err != nil || location == time.Local { // which would depend on the node that leads
		return t, ErrScheduleZone
	}
	var ok bool
	switch kind, argument, _ := strings.Cut(pattern, " "); kind {
	case "@at":
		t.once, err = time.Parse(time.RFC3339, argument)
		ok = err == nil && zone == ""
	case "@every":
		t.interval, err = time.ParseDuration(argument)
		ok = err == nil && zone == "" && t.interval >= time.Second
	default:
		t.calendar, ok = parseCalendar(pattern, location)
	}
	if !ok {
		return t, ErrSchedulePattern
	}
	return t, nil
}

func parseCalendar(pattern string, location *time.Location) (*cron.SpecSchedule, bool) {
	// The parser has its own syntax for a zone, "TZ=...", and panics on some of it.
	if strings.Contains(pattern, "=") {
		return nil, false
	}
	parsed, _ := cronParser.Parse(pattern)
	c, ok := parsed.(*cron.SpecSchedule)
	// A field of only commas fits nothing, which a search would take years of seconds to find out.
	if !ok || min(c.Second, c.Minute, c.Hour, c.Dom, c.Month, c.Dow) == 0 {
		return nil, false
	}
	c.Location = location
	return c, true
}

// repeat returns the firing that follows the one that was due, passing over those
// that are not after now. It is the zero time if there is none.
func (t timetable) repeat(due, now time.Time) time.Time {
	next := t.after(due)
	if !next.IsZero() && !next.After(now) {
		next = t.after(now)
	}
	return next.UTC()
}

func (t timetable) after(from time.Time) time.Time {
	switch {
	case t.calendar != nil:
		return t.calendar.Next(from)
	case t.interval > 0:
		return from.Round(time.Second).Add(t.interval)
	}
	return time.Time{}
}

func (t timetable) repeats() bool { return t.calendar != nil || t.interval > 0 }
