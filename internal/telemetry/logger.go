// Package telemetry builds the process's logger, and adapts it to the libraries
// that log.
//
// Invariants:
//   - An event is one line, whatever text it holds, so that a name chosen by a
//     user cannot forge another event or drive the operator's terminal.
//   - The level belongs to the process, so changing it reaches every logger. A
//     logger's own level can only make it quieter.
//
// It is not for import outside Flotilla, and may change in any release.
package telemetry

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/rs/zerolog"
)

// Format is how events are written.
type Format string

// The formats.
const (
	FormatAuto    Format = "auto" // console on a terminal, else JSON
	FormatJSON    Format = "json"
	FormatConsole Format = "console"
)

// Elections take milliseconds, so zerolog's default of seconds is too coarse.
const timeLayout = "2006-01-02T15:04:05.000Z07:00"

// ParseFormat returns the format with that name.
func ParseFormat(name string) (Format, error) {
	switch f := Format(strings.ToLower(name)); f {
	case FormatAuto, FormatJSON, FormatConsole:
		return f, nil
	}
	return "", fmt.Errorf("%q is not one of auto, json and console", name)
}

// ParseLevel returns the level with that name.
func ParseLevel(name string) (zerolog.Level, error) {
	for level := zerolog.TraceLevel; level <= zerolog.ErrorLevel; level++ {
		if strings.EqualFold(name, level.String()) {
			return level, nil
		}
	}
	return zerolog.NoLevel, fmt.Errorf("%q is not one of trace, debug, info, warn and error", name)
}

// SetLevel sets the level of every logger in the process, at any time.
func SetLevel(level zerolog.Level) { zerolog.SetGlobalLevel(level) }

// NewLogger returns a logger that is safe for concurrent use, and hands out one
// whole event with each write.
func NewLogger(out io.Writer, format Format) zerolog.Logger {
	file, ok := out.(*os.File)
	terminal := ok && isatty.IsTerminal(file.Fd())
	out = zerolog.SyncWriter(out)
	if format == FormatConsole || format == FormatAuto && terminal {
		out = zerolog.ConsoleWriter{Out: out, NoColor: !terminal, TimeFormat: "15:04:05.000", FormatPrepare: quoteUnprintable}
	}
	return zerolog.New(out).Hook(zerolog.HookFunc(func(e *zerolog.Event, _ zerolog.Level, _ string) {
		e.Str(zerolog.TimestampFieldName, time.Now().UTC().Format(timeLayout))
	}))
}

// quoteUnprintable covers what the console writer leaves bare: it quotes the
// values of fields, but neither their names nor the message.
func quoteUnprintable(event map[string]any) error {
	if message, ok := event[zerolog.MessageFieldName].(string); ok && !printable(message) {
		event[zerolog.MessageFieldName] = strconv.Quote(message)
	}
	for name, value := range event {
		if !printable(name) {
			delete(event, name)
			event[strconv.Quote(name)] = value
		}
	}
	return nil
}

func printable(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) })
}
