package telemetry

import (
	"fmt"
	"io"
	"log"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"github.com/rs/zerolog"
)

// HCLog adapts a logger for hashicorp/raft. It costs one small allocation, and
// formats nothing at a disabled level. To quieten the library, pass a logger
// with a higher level.
func HCLog(logger zerolog.Logger) hclog.Logger {
	return newAdapter(logger, logger.GetLevel(), "", nil)
}

type adapter struct {
	logger  zerolog.Logger // lets everything through: level does the filtering
	level   atomic.Int32   // a zerolog.Level
	name    string
	implied []any
}

func newAdapter(logger zerolog.Logger, level zerolog.Level, name string, implied []any) *adapter {
	a := &adapter{logger: logger.Level(zerolog.TraceLevel), name: name, implied: implied}
	a.level.Store(int32(level))
	return a
}

func (a *adapter) Log(level hclog.Level, msg string, args ...any) {
	if !a.enabled(level) {
		return
	}
	event := a.logger.WithLevel(toZerolog(level))
	if a.name != "" {
		event.Str("logger", a.name)
	}
	addPairs(event, a.implied)
	addPairs(event, args)
	event.Msg(msg)
}

func (a *adapter) Trace(msg string, args ...any) { a.Log(hclog.Trace, msg, args...) }
func (a *adapter) Debug(msg string, args ...any) { a.Log(hclog.Debug, msg, args...) }
func (a *adapter) Info(msg string, args ...any)  { a.Log(hclog.Info, msg, args...) }
func (a *adapter) Warn(msg string, args ...any)  { a.Log(hclog.Warn, msg, args...) }
func (a *adapter) Error(msg string, args ...any) { a.Log(hclog.Error, msg, args...) }

func (a *adapter) IsTrace() bool { return a.enabled(hclog.Trace) }
func (a *adapter) IsDebug() bool { return a.enabled(hclog.Debug) }
func (a *adapter) IsInfo() bool  { return a.enabled(hclog.Info) }
func (a *adapter) IsWarn() bool  { return a.enabled(hclog.Warn) }
func (a *adapter) IsError() bool { return a.enabled(hclog.Error) }

func (a *adapter) ownLevel() zerolog.Level { return zerolog.Level(a.level.Load()) }

func (a *adapter) enabled(level hclog.Level) bool {
	return toZerolog(level) >= max(a.ownLevel(), zerolog.GlobalLevel())
}

func (a *adapter) SetLevel(level hclog.Level) { a.level.Store(int32(toZerolog(level))) }

func (a *adapter) GetLevel() hclog.Level {
	level := hclog.Trace
	for level < hclog.Off && !a.enabled(level) {
		level++
	}
	return level
}

func (a *adapter) ImpliedArgs() []any { return a.implied }

func (a *adapter) With(args ...any) hclog.Logger {
	return newAdapter(a.logger, a.ownLevel(), a.name, slices.Concat(a.implied, args))
}

func (a *adapter) Name() string { return a.name }

func (a *adapter) Named(name string) hclog.Logger {
	if a.name != "" {
		name = a.name + "." + name
	}
	return a.ResetNamed(name)
}

func (a *adapter) ResetNamed(name string) hclog.Logger {
	return newAdapter(a.logger, a.ownLevel(), name, a.implied)
}

func (a *adapter) StandardLogger(options *hclog.StandardLoggerOptions) *log.Logger {
	return log.New(a.StandardWriter(options), "", 0)
}

// StandardWriter logs each write at the forced level, or else at info.
func (a *adapter) StandardWriter(options *hclog.StandardLoggerOptions) io.Writer {
	w := lineWriter{logger: a}
	if options != nil {
		w.level = options.ForceLevel
	}
	return w
}

type lineWriter struct {
	logger hclog.Logger
	level  hclog.Level
}

func (w lineWriter) Write(line []byte) (int, error) {
	w.logger.Log(w.level, strings.TrimSpace(string(line)))
	return len(line), nil
}

func toZerolog(level hclog.Level) zerolog.Level {
	switch level {
	case hclog.Trace:
		return zerolog.TraceLevel
	case hclog.Debug:
		return zerolog.DebugLevel
	case hclog.Warn:
		return zerolog.WarnLevel
	case hclog.Error:
		return zerolog.ErrorLevel
	case hclog.Off:
		return zerolog.Disabled
	}
	return zerolog.InfoLevel
}

func addPairs(event *zerolog.Event, args []any) {
	for pair := range slices.Chunk(args, 2) {
		if len(pair) == 1 {
			addField(event, hclog.MissingKey, pair[0])
		} else {
			addField(event, fmt.Sprint(pair[0]), pair[1])
		}
	}
}

func addField(event *zerolog.Event, key string, value any) {
	switch key {
	case zerolog.TimestampFieldName, zerolog.LevelFieldName, zerolog.MessageFieldName:
		key += "_" // raft calls a duration "time", which would hide the event's own
	}
	switch v := value.(type) {
	case hclog.Format:
		event.Str(key, expand(v))
	case bool, int, int64, uint64:
		event.Interface(key, v)
	default:
		event.Str(key, fmt.Sprint(v))
	}
}

func expand(f hclog.Format) string {
	if len(f) == 0 {
		return ""
	}
	// Raft dumps an RPC that it did not expect, and with it its entries, which
	// hold message bodies. The type says enough.
	return fmt.Sprintf(strings.ReplaceAll(fmt.Sprint(f[0]), "%#v", "%T"), f[1:]...)
}
