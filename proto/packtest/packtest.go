// Package packtest checks that a proto.Packable's list of fields is complete and in order.
//
// It is not for import outside Flotilla, and may change in any release.
package packtest

import (
	"reflect"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

// RoundTrip gives each field of an empty v a value, and fails the test unless all of them read back.
func RoundTrip(t *testing.T, v proto.Packable) {
	t.Helper()
	value := reflect.ValueOf(v).Elem()
	new(filler).fill(value)
	got, _ := reflect.New(value.Type()).Interface().(proto.Packable)
	if err := proto.Unpack(proto.Pack(nil, v), got); err != nil || !reflect.DeepEqual(got, v) {
		t.Errorf("%+v reads back as %+v, %v", v, got, err)
	}
}

// filler gives neighbouring fields different values.
type filler struct{ last uint8 }

func (f *filler) fill(v reflect.Value) {
	f.last = f.last%100 + 1
	switch kind := v.Kind(); {
	case v.CanInt():
		v.SetInt(int64(f.last))
	case v.CanUint():
		v.SetUint(uint64(f.last))
	case kind == reflect.Bool:
		v.SetBool(true)
	case kind == reflect.String:
		v.SetString(string(rune(f.last)))
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			f.fill(field)
		}
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.Zero(v.Type().Key()), reflect.Zero(v.Type().Elem()))
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		f.fillUnlessRare(v.Elem())
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		f.fillUnlessRare(v.Index(0))
	}
}

// fillUnlessRare leaves alone a struct that CBOR codes, which has no list to check.
func (f *filler) fillUnlessRare(v reflect.Value) {
	if _, packable := v.Addr().Interface().(proto.Packable); packable || v.Kind() != reflect.Struct {
		f.fill(v)
	}
}
