package wire

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// maxNameParts is one more than a batch entry's attribute has.
const maxNameParts = 7

// queryProtocol takes a form, in the URL or the body, and answers in XML.
type queryProtocol struct{}

func (queryProtocol) Parse(r *http.Request, body []byte) (string, func(any) error, error) {
	form := r.URL.RawQuery
	if r.Method == http.MethodPost {
		form += "&" + string(body)
	}
	root, err := parseForm(form)
	if err != nil {
		return "", nil, err
	}
	action := root.parts["Action"]
	if action == nil {
		return "", nil, MissingAction.Errorf("The request must contain the parameter Action.")
	}
	return action.value, func(shape any) error { return root.decodeStruct(reflect.ValueOf(shape).Elem()) }, nil
}

// parameter is a node of the tree that a form's dotted names spell.
type parameter struct {
	value string
	parts map[string]*parameter
}

// parseForm differs from url.ParseQuery in that a semicolon is a character like any other.
func parseForm(form string) (*parameter, error) {
	if strings.Count(form, "&") > maxParameters {
		return nil, errTooManyParameters
	}
	root := &parameter{}
	for pair := range strings.SplitSeq(form, "&") {
		rawName, rawValue, _ := strings.Cut(pair, "=")
		name, nameErr := url.QueryUnescape(rawName)
		value, valueErr := url.QueryUnescape(rawValue)
		if err := cmp.Or(nameErr, valueErr); err != nil {
			return nil, MalformedQueryString.Errorf("The parameter %.100q is not well encoded: %v.", rawName, err)
		}
		p := root
		for _, part := range strings.SplitN(name, ".", maxNameParts) {
			p = p.part(part)
		}
		p.value = value
	}
	return root, nil
}

// part adds one if there is none.
func (p *parameter) part(name string) *parameter {
	if p.parts == nil {
		p.parts = map[string]*parameter{}
	}
	if p.parts[name] == nil {
		p.parts[name] = &parameter{}
	}
	return p.parts[name]
}

// members returns a collection's in the order of their numbers. One that is alone needs no number.
func (p *parameter) members() []*parameter {
	numbered := map[int]*parameter{}
	for name, member := range p.parts {
		if n, err := strconv.Atoi(name); err == nil && strconv.Itoa(n) == name {
			numbered[n] = member
		}
	}
	var members []*parameter
	for _, n := range slices.Sorted(maps.Keys(numbered)) {
		members = append(members, numbered[n])
	}
	if len(members) == 0 && (p.value != "" || len(p.parts) > 0) { // an empty list comes as a bare name
		return []*parameter{p}
	}
	return members
}

func (p *parameter) decodeStruct(into reflect.Value) error {
	for _, f := range fieldsOf(into.Type()) {
		// Some clients give a collection the plural name that it has in JSON.
		if given := cmp.Or(p.parts[f.name], p.parts[f.goName]); given != nil {
			if err := given.decode(into.FieldByIndex(f.index), f); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *parameter) decode(into reflect.Value, f *field) error {
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return p.decode(into.Elem(), f)
	case reflect.Struct:
		return p.decodeStruct(into)
	case reflect.Map:
		return p.decodeMap(into, f)
	case reflect.Slice:
		return p.decodeSlice(into, f)
	case reflect.Int:
		n, err := strconv.Atoi(p.value)
		if err != nil {
			return Invalid(f.name, p.value, "It must be an integer")
		}
		into.SetInt(int64(n))
	default:
		into.SetString(p.value)
	}
	return nil
}

func (p *parameter) decodeSlice(into reflect.Value, f *field) error {
	if into.Type() == bytesType {
		binary, err := base64.StdEncoding.DecodeString(p.value)
		if err != nil {
			return InvalidParameterValue.Errorf("The parameter %s must be base64: %v.", f.name, err)
		}
		into.SetBytes(binary)
		return nil
	}
	members := p.members()
	into.Set(reflect.MakeSlice(into.Type(), len(members), len(members)))
	for i, member := range members {
		if err := member.decode(into.Index(i), f); err != nil {
			return err
		}
	}
	return nil
}

func (p *parameter) decodeMap(into reflect.Value, f *field) error {
	into.Set(reflect.MakeMap(into.Type()))
	for _, member := range p.members() {
		key, value := member.parts[f.key], reflect.New(into.Type().Elem()).Elem()
		if key == nil {
			return Missing(f.name + "." + f.key)
		}
		if into.MapIndex(reflect.ValueOf(key.value)).IsValid() {
			return Invalid(f.name+"."+f.key, key.value, "It is given twice")
		}
		if err := member.part("Value").decode(value, f); err != nil {
			return err
		}
		into.SetMapIndex(reflect.ValueOf(key.value), value)
	}
	return nil
}

// field is one of a shape's. Its tag is `query:"name"`, or for a map `query:"name,key"`.
type field struct {
	index        []int
	name, goName string
	key          string // what a map's keys are called
	optional     bool   // left out of a reply if zero
}

var (
	bytesType = reflect.TypeFor[[]byte]()
	// knownFields saves reading the tags for each request.
	knownFields sync.Map // reflect.Type to []*field
)

func fieldsOf(shape reflect.Type) []*field {
	if known, ok := knownFields.Load(shape); ok {
		return known.([]*field)
	}
	var fields []*field
	for _, f := range reflect.VisibleFields(shape) {
		if f.Anonymous {
			continue
		}
		name, key, _ := strings.Cut(f.Tag.Get("query"), ",")
		fields = append(fields, &field{
			index: f.Index, name: cmp.Or(name, f.Name), goName: f.Name, key: cmp.Or(key, "Name"),
			optional: strings.HasSuffix(f.Tag.Get("json"), ",omitempty"),
		})
	}
	knownFields.Store(shape, fields)
	return fields
}
