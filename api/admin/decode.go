package admin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

const (
	maxJSONBytes = 1 << 20
	// maxObjects bounds a list of them: decoded, each takes many times its text.
	maxObjects = 4096
)

func (c *call) readBody(limit int64) ([]byte, error) {
	if c.r.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	return c.meter.ReadAll(c.w, c.r, limit, tooLarge)
}

func tooLarge(limit int64) error {
	return proto.Errorf(schema.CodeRequestTooLarge, "the body cannot exceed %d bytes", limit)
}

// decode reads a JSON object into a struct. An empty body, like null, leaves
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
	if body[0] != '{' {
		return badRequest("the body must be a JSON object")
	}
	return decodeObject(body, reflect.ValueOf(into).Elem(), "")
}

// decodeObject takes a valid object. The prefix leads to it, for errors.
func decodeObject(text []byte, into reflect.Value, prefix string) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	_, _ = decoder.Token() // the opening brace
	fields, seen := fieldsOf(into), map[string]bool{}
	for decoder.More() {
		key, _ := decoder.Token() // in a valid object, always a string
		name := key.(string)
		field, known := fields[name]
		switch {
		case !known:
			return badRequest("unknown field %.100q", prefix+name)
		case seen[name]:
			return badRequest("field %q is given twice", prefix+name)
		}
		var value json.RawMessage
		_ = decoder.Decode(&value) // it is valid
		if err := decodeValue(value, field, prefix+name); err != nil {
			return err
		}
		seen[name] = true
	}
	return nil
}

// decodeValue goes as deep as the type has objects, whatever the text has.
func decodeValue(text json.RawMessage, into reflect.Value, path string) error {
	var items []json.RawMessage
	switch t := into.Type(); {
	case t.Kind() == reflect.Pointer && string(text) != "null":
		into.Set(reflect.New(t.Elem()))
		return decodeValue(text, into.Elem(), path)
	case isObject(t) && text[0] == '{':
		return decodeObject(text, into, path+".")
	case t.Kind() == reflect.Slice && isObject(t.Elem()) && text[0] == '[' && json.Unmarshal(text, &items) == nil:
		if len(items) > maxObjects {
			return badRequest("field %q cannot have more than %d items", path, maxObjects)
		}
		into.Set(reflect.MakeSlice(t, len(items), len(items)))
		for i, item := range items {
			if err := decodeValue(item, into.Index(i), fmt.Sprintf("%s[%d]", path, i)); err != nil {
				return err
			}
		}
	case json.Unmarshal(text, into.Addr().Interface()) != nil:
		return badRequest("field %q must be %s", path, expected(t))
	}
	return nil
}

func isObject(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t != reflect.TypeFor[time.Time]()
}

// overlay gives each field of a struct the value of the patch's field of that name,
// unless that is nil. A field that is no pointer is a patch itself.
func overlay[T any](into *T, patch any) {
	overlayValue(reflect.ValueOf(into).Elem(), reflect.ValueOf(patch))
}

func overlayValue(into, patch reflect.Value) {
	for field, value := range patch.Fields() {
		switch target := into.FieldByName(field.Name); {
		case value.Kind() == reflect.Struct:
			overlayValue(target, value)
		case !value.IsNil():
			target.Set(value.Elem())
		}
	}
}

func fieldsOf(structure reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for field, value := range structure.Fields() {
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
	case reflect.Struct:
		return "an object"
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
