package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/flotillamq/flotilla/api/admin/schema"
	"github.com/flotillamq/flotilla/proto"
)

const maxJSONBytes = 1 << 20

func (c *call) readBody(limit int64) ([]byte, error) {
	tooLarge := proto.Errorf(schema.CodeRequestTooLarge, "the body cannot exceed %d bytes", limit)
	if c.r.ContentLength > limit {
		return nil, tooLarge
	}
	c.meter.body = http.MaxBytesReader(c.w, c.r.Body, limit)
	body, err := io.ReadAll(&c.meter)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	}
	if errors.Is(err, errTooMuchBuffered) {
		return nil, err
	}
	if err != nil {
		return nil, badRequest("the body could not be read: %v", err)
	}
	return body, nil
}

// decode reads a JSON object into a flat struct. An empty body, like null, leaves
// it as it is. It goes field by field, because encoding/json lets a field repeat,
// ignores the case of names, and does not say which duration or time was wrong.
func decode(body []byte, into any) error {
	body = bytes.TrimSpace(body)
	if len(body) == 0 || string(body) == "null" {
		return nil
	}
	if !utf8.Valid(body) {
		return badRequest("the body is not valid UTF-8")
	}
	if err := json.Unmarshal(body, new(json.RawMessage)); err != nil {
		return badRequest("the body is not valid JSON: %v", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return badRequest("the body must be a JSON object")
	}
	fields, seen := fieldsOf(into), map[string]bool{}
	for decoder.More() {
		key, _ := decoder.Token() // in a valid object, always a string
		name := key.(string)
		field, known := fields[name]
		switch {
		case !known:
			return badRequest("unknown field %.100q", name)
		case seen[name]:
			return badRequest("field %q is given twice", name)
		case decoder.Decode(field.Addr().Interface()) != nil:
			return badRequest("field %q must be %s", name, expected(field.Type()))
		}
		seen[name] = true
	}
	return nil
}

func fieldsOf(structure any) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for field, value := range reflect.ValueOf(structure).Elem().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		fields[name] = value
	}
	return fields
}

func expected(t reflect.Type) string {
	switch t {
	case reflect.TypeFor[schema.Duration]():
		return `a duration such as "30s"`
	case reflect.TypeFor[time.Time]():
		return `an RFC 3339 time such as "2030-01-02T15:04:05Z"`
	}
	switch t.Kind() {
	case reflect.Pointer:
		return expected(t.Elem())
	case reflect.Slice:
		return "a list, each item " + expected(t.Elem())
	case reflect.Bool:
		return "true or false"
	case reflect.Int:
		return "a whole number"
	case reflect.Uint64:
		return "a whole number that is not negative"
	default:
		return "a string"
	}
}
