package jetstream

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
)

const (
	// Decoded JSON can take many times the memory of its text.
	maxJSONBytes = 1 << 20
	maxJSONDepth = 32
)

// decode reads a request's JSON strictly. An empty body leaves v as it is.
func decode(body []byte, v any) error {
	body = bytes.TrimSpace(body)
	if len(body) == 0 {
		return nil
	}
	if err := checkJSONBounds(body); err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(v); err != nil {
		return errInvalidJSON.saying("invalid JSON: %.200s", err)
	}
	if decoder.InputOffset() != int64(len(body)) {
		return errInvalidJSON.saying("invalid JSON: data follows the request")
	}
	return nil
}

// checkEmpty is decode for a request that takes no arguments.
func checkEmpty(body []byte) error {
	if decode(body, &struct{}{}) != nil {
		return errNotEmpty
	}
	return nil
}

// hasSeparator picks out the one kind of bad name that JetStream has numbers for.
func hasSeparator(name string) bool { return strings.ContainsAny(name, `/\`) }

// checkJSONBounds refuses text that is too long or too deep. It leaves the syntax
// to the decoder.
func checkJSONBounds(text []byte) error {
	if len(text) > maxJSONBytes {
		return errInvalidJSON.saying("invalid JSON: a request cannot exceed %d bytes", maxJSONBytes)
	}
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			if depth++; depth > maxJSONDepth {
				return errInvalidJSON.saying("invalid JSON: a request cannot nest more than %d deep", maxJSONDepth)
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return nil
}

// refuseUnbuilt takes a struct of the JSON fields that ask for features which
// Flotilla lacks, each of type any, and refuses the first that is set. The tag
// "off" lists the strings that also mean unset, and "feature" names the feature
// where the field's name does not.
func refuseUnbuilt(fields any) error {
	v := reflect.ValueOf(fields)
	for i := range v.NumField() {
		value := v.Field(i).Interface()
		if isUnset(value) {
			continue
		}
		tag := v.Type().Field(i).Tag
		if text, ok := value.(string); ok && slices.Contains(strings.Split(tag.Get("off"), ","), text) {
			continue
		}
		name, _, _ := strings.Cut(tag.Get("json"), ",")
		if feature := tag.Get("feature"); feature != "" {
			return unsupported("%s (%s)", name, feature)
		}
		return unsupported("%s", name)
	}
	return nil
}

// isUnset reports whether a decoded JSON value is a zero value, or holds only those.
func isUnset(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		for _, member := range v {
			if !isUnset(member) {
				return false
			}
		}
		return true
	case []any:
		return len(v) == 0
	}
	return value == nil || value == false || value == 0.0 || value == ""
}

// choose translates the value of an enumerated field, which may be absent.
func choose[T any](field, value, absent string, choices map[string]T) (T, error) {
	choice, ok := choices[cmp.Or(value, absent)]
	if !ok {
		return choice, errInvalidJSON.saying("invalid JSON: %s cannot be %.40q", field, value)
	}
	return choice, nil
}

// nameOf undoes choose.
func nameOf[T comparable](choice T, choices map[string]T) string {
	for name, c := range choices {
		if c == choice {
			return name
		}
	}
	return ""
}

// convertAll translates a list. An empty one becomes nil.
func convertAll[From, To any](list []From, convert func(From) To) []To {
	var out []To
	for _, element := range list {
		out = append(out, convert(element))
	}
	return out
}

// JetStream writes "no limit" as -1, and the engine as 0.

func toLimit(n int64) uint64 { return uint64(max(n, 0)) }

func fromLimit[T int | uint64](n T) int64 { return cmp.Or(int64(n), -1) }

// clampedNanos maps a time outside the engine's range to the nearest within it.
func clampedNanos(t *time.Time) int64 {
	switch {
	case t == nil || t.Before(time.Unix(0, 0)):
		return 0
	case t.After(time.Unix(0, math.MaxInt64)):
		return math.MaxInt64
	}
	return t.UnixNano()
}

func optionalTime(nanos int64) *time.Time {
	if nanos == 0 {
		return nil
	}
	return new(timestamp(nanos))
}

// timestamp is in UTC, the only zone that every client reads. Zero is no time.
func timestamp(nanos int64) time.Time {
	if nanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanos).UTC()
}
